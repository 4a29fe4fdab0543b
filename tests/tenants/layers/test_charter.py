"""A new tenant is offered a charter, and nothing is kept for it."""

from tests.support.terminal import cli


def test_the_starter_charter_is_memory_only_once_a_keeper_keeps_their_version(acme, tmp_path):
    dana, file = acme.person("dana"), tmp_path / "charter.md"
    file.write_text(cli(dana, "charter").said() + "- Write in British English.\n", encoding="utf-8-sig")
    assert "No charter has been kept." in acme.agent("lee").call("bootpack")
    assert dana.get("/pending")["notes"] == [] and dana.get("/charter")["places"][0] == "dev/decisions"

    place = ("charter", "-p", "dev", "-s", "decisions", "--file", file)
    assert cli(acme.person("ivy"), *place).said().startswith("Staged")
    assert cli(dana, *place).said().startswith("Kept.")
    assert "## Charter\n\n### How our agents work" in (pack := acme.agent("lee").call("bootpack"))
    assert file.read_text(encoding="utf-8-sig") in pack
    assert (
        dana.get("/charter")["chartered"] == ["dev"] and acme.person("sam").get("/charter")["chartered"] == []
    )
