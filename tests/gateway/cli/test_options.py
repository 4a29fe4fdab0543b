import pytest

from tests.support.terminal import cli


@pytest.mark.parametrize(
    "call",
    [
        "yes --all --partition",
        "pending -p",
        "search ferries --scope",
        "export --out . -p",
        "dream -p",
        "key create laptop --read",
        "fsck --repair --tenant",
        "reindex --drop-others --tenant",
    ],
)
@pytest.mark.parametrize("blank", ["", " "])
def test_an_unset_variable_never_widens_a_command_to_everything(call, blank):
    assert "is empty" in cli({}, *call.split(), blank).refusal()


def test_partitions_are_named_alike_to_every_command(acme, tmp_path):
    kim = acme.person("kim", ["backend", "sre"])
    kept = acme.agent().remember("Ferries", "Ferries sail daily.")

    exported = cli(kim, "export", "--out", tmp_path, "-p", "dev, shared", "--json").json()
    assert exported["partitions"] == ["dev", "shared"]
    assert cli(kim, "search", "ferries", "-p", "dev,shared", "--json").json()["scope"] == ["dev", "shared"]
    planned = cli(kim, "rollback", "--seat", "dana", "--since", "1h", "-p", "dev", "--dry-run", "--json")
    assert [note["id"] for note in planned.json()["withdraw"]] == [kept]
