import shutil

import pytest

from tenants.notes import tombstone
from tenants.schema import notes
from tests.support import histories, residue
from tests.support.gateways import until
from tests.support.histories import back_up, export_ledger
from tests.support.terminal import cli, write_files


def erase(acme, note, *words):
    return cli(acme.person("pat"), "erase", note, "--reason", "Ticket 4411", "--yes", "--json", *words).json()


def restore(acme, *words):
    return cli(acme.installation, "restore", *words, "--yes", "--json").json()["tenants"][0]


def fsck(acme, *words):
    return cli(acme.installation, "fsck", "--tenant", acme.id, *words)


def require_sound(acme, folder):
    fsck(acme).said()
    shutil.rmtree(folder / "now", ignore_errors=True)
    export_ledger(acme, folder / "now")
    cli({}, "verify", folder / "now").said()


def in_every_state(acme, word, folder):
    dana, lee = acme.agent("dana"), acme.person("lee")

    def stage(what, **more):
        fields = {"summary": word, "tags": [word], "project": f"acme/{word}"} | more
        source = {"source": f"call with {word}", "author": word, "model": word, "run": word}
        return dana.stage(f"{word} {what}", f"The {what} of {word} is secret.", source, **fields)["staged"]

    old = lee.yes(stage("address"))["id"]
    ids = [old, lee.yes(stage("new address", supersedes=old))["id"], stage("salary")]
    ids += [stage("illness", taint=[word]), lee.no(stage("debt"), f"Not {word}'s debt.")["id"]]
    imported = write_files(folder / "docs", {f"{word}.md": f"# {word} file\n\nAll about {word}."})
    cli(lee, "import", imported, "-p", "dev", "-s", "knowledge", "--keep").said()
    ids += [each["id"] for each in lee.get("/notes")["notes"] if each["title"] == f"{word} file"]
    lee.post("/outcomes", rid=lee.post("/search", query=word)["rid"], verdict="approved")
    acme.agent("ivy").found(word, kind="command")
    assert len(ids) == 6
    return ids


def test_an_erased_word_is_nowhere_even_after_repair_and_restore(acme, word, tmp_path):
    ids, bystander = in_every_state(acme, word, tmp_path), acme.agent("dana").remember("Ferries", "At nine.")
    files = {path: data for path, data in acme.files().items() if word in path}
    hashes = acme.installation.sql(
        f"SELECT salt, fingerprint, import_key FROM notes WHERE tenant_id = '{acme.id}' AND body ~ 'zq'"
    )
    secrets = [word, *(value for row in hashes for value in row if value)]
    first, data = next(iter(files.items()))
    name = first.rpartition("/")[2]
    copies = (f"_set_aside/ab12/{name}", f".trash/{name}", f"dev/.{name}.swp", "_set_aside/cd34/renamed.md")
    write_files(acme.folder, dict.fromkeys(copies, data))
    older = back_up(acme, tmp_path / "older")["path"]
    before = residue.places(acme, tmp_path, word)
    assert residue.tables_in(before) >= {"notes", "ledger_texts", "unanswered"}

    answers = [erase(acme, each) for each in ids]
    assert [each["was"] for each in answers] == ["archived", "kept", "staged", "held", "dropped", "kept"]
    assert word not in str(answers)
    assert acme.agent("dana").found(word) == []
    assert residue.places(acme, tmp_path, *secrets) == set()
    require_sound(acme, tmp_path)

    write_files(acme.folder, files | {"dev/knowledge/copy.md": data})
    assert fsck(acme).code == 1
    assert fsck(acme, "--repair").said().count("its note was erased") == len(files) + 1
    assert residue.places(acme, tmp_path, *secrets) == set()

    # From the ledger that it replaces.
    assert restore(acme, older)["erased"] == len(ids)
    assert residue.places(acme, tmp_path, *secrets) == set()
    require_sound(acme, tmp_path)

    # With the database lost and an old volume, from a newer export alone.
    shutil.copytree(tmp_path / "now", tmp_path / "newer")
    histories.wipe(acme)
    write_files(acme.folder, files)
    blind = restore(acme, older, "--dry-run")
    assert "erased since comes back" in blind["warnings"][0]
    assert restore(acme, older, "--ledger", tmp_path / "newer")["warnings"] == []
    assert residue.places(acme, tmp_path, *secrets) == set()
    require_sound(acme, tmp_path)
    assert acme.agent("dana").found("ferries") == [bystander]


def test_no_question_vanishes_from_behind_a_wall_to_tell_of_an_erased_notes_words(acme, word):
    doomed = acme.agent("dana").stage(word, f"All about {word}.")["staged"]
    for asker in ("sam", "ivy", "max"):
        assert acme.agent(asker).found(word) == []

    erase(acme, doomed)

    left = acme.person("max").post("/reports")["unanswered"]
    assert [(each["query"], each["partitions"]) for each in left] == [(word, ["ops", "shared"])]


@pytest.mark.long
def test_an_erasure_outlasts_a_restore_from_before_the_note(acme, word, tmp_path):
    dana = acme.agent("dana")
    dana.remember()
    without = back_up(acme, tmp_path / "first")["path"]
    note = dana.remember(word, word)
    holding = back_up(acme, tmp_path / "second")["path"]
    erase(acme, note)

    for archive in (without, holding):
        restore(acme, archive)
        assert residue.places(acme, tmp_path, word) == set()
        fsck(acme).said()


def test_a_rebuild_takes_in_no_file_of_an_erased_note(acme, word, tmp_path):
    dana = acme.agent("dana")
    parent = dana.stage(word, word, {"source": "https://pages.example/"})["staged"]
    dana.stage("Child", "Built on it.", {"source": "x", "parents": [parent]})
    old = write_files(tmp_path / acme.id, acme.files())
    erase(acme, parent)
    export_ledger(acme, tmp_path / "ledger")
    histories.wipe(acme)

    assert restore(acme, old, "--ledger", tmp_path / "ledger")["lost"] == []
    acme.configure()
    assert residue.places(acme, tmp_path, word) == set()
    fsck(acme).said()
    lee = acme.person("lee")
    until(lambda: lee.http.get("/status").is_success)
    assert (lee.get(f"/notes/{parent}")["status"], lee.get(f"/notes/{parent}")["taint"]) == (
        "erased",
        ["web"],
    )


def test_it_lists_what_may_repeat_the_note_and_what_it_cannot_reach(acme, tmp_path):
    dana, lee, body = acme.agent("dana"), acme.person("lee"), "The harbour master lives at 4 Quay Street."
    first = dana.remember("Master", "The harbour master lives in town.")
    note = lee.yes(dana.stage("Master", body, supersedes=first)["staged"])["id"]
    child = acme.agent("max").stage(
        "Post", "Send it there.", {"source": "x", "parents": [note]}, partition="ops"
    )
    copy = acme.agent("sam").stage("Who", f"{body} Really.", partition="ops")["staged"]
    dana.remember("Ferries", "They sail at nine.")
    dana.found("harbour master")
    cli(lee, "export", "--out", tmp_path / "memory").said()

    preview = erase(acme, note, "--dry-run")
    assert lee.get(f"/notes/{note}")["status"] == "kept"
    said = cli(acme.person("pat"), "erase", note, "--reason", "Ticket 4411", "--yes").said()
    assert {each["handle"]: each["relation"] for each in preview["may_repeat"]["notes"]} == {
        first[-8:]: "version",
        child["staged"][-8:]: "descendant",
        copy[-8:]: "similar",
    }
    kinds = [each["kind"] for each in preview["out_of_reach"]]
    assert kinds == ["backups", "postgres", "outside", "exports", "seats"]
    assert first[-8:] in said and "VACUUM" in said and "master" not in said.lower()
    cli(lee, "export", "--out", tmp_path / "memory").said()
    assert [path.name for path in (tmp_path / "memory").rglob("*master*")] == []


def test_all_that_meets_an_erased_note_copes_and_its_taint_lives_on(acme):
    dana, lee = acme.agent("dana"), acme.person("lee")
    note = lee.yes(dana.stage("Tides", "At noon.", {"source": "https://tides.example/"})["staged"])["id"]
    rid, handle = dana.call("retrieve", query="tides")["rid"], note[-8:]
    edit = dana.stage("Later", "At one.", supersedes=note)["staged"]
    erase(acme, note)

    assert dana.call("retrieve", query="noon")["withdrawn"]["notes"] == [handle]
    for number, parent in enumerate((note, rid)):
        child = dana.stage(f"Child {number}", "Sail early.", {"source": "x", "parents": [parent]})
        assert (child["status"], child["taint"]) == ("held", "web")
    assert "was erased" in dana.refusal("read", note=note)
    assert "tides" not in str(dana.call("bootpack")).lower() and "(erased)" not in str(dana.call("bootpack"))
    steps = lee.get(f"/notes/{note}/history")["steps"]
    assert [(step["action"], step["who"]) for step in steps][-1] == ("note.erased", "pat")
    assert len(lee.get(f"/notes/{note}/trace")["descendants"]) == 3
    for verb in ("keep", "drop", "flag", "lift"):
        assert lee.http.post(f"/notes/{note}/{verb}").status_code == 409
    lee.yes(edit)
    cli(lee, "rollback", edit, "--yes").said()
    assert lee.get(f"/notes/{note}")["status"] == "erased"
    for who, command in (
        (acme.person("ana"), "receipts"),
        (acme.person("ana"), "verify --live"),
        (lee, "trust show dana/test-client"),
    ):
        cli(who, *command.split()).said()
    fsck(acme).said()


def test_it_needs_a_reason_and_a_yes_and_is_recorded_once(acme):
    note, pat = acme.agent("dana").remember(), acme.person("pat")
    assert "--reason" in cli(pat, "erase", note, "--yes").refusal()
    assert "--yes" in cli(pat, "erase", note, "--reason", "Why").refusal()
    assert "no note" in cli(pat, "erase", "00000000", "--reason", "Why", "--yes").refusal()
    assert acme.ledger(action="note.erased") == []

    assert [erase(acme, note)["was"] for _ in range(2)] == ["kept", "erased"]
    (line,) = cli(acme.person("ana"), "erasures", "--json").json()
    assert (line["of"], line["by"], line["reason"]) == (note[-8:], "pat", "Ticket 4411")


@pytest.mark.parametrize("change", ["body = 'Back again'", "state = 'kept'"])
def test_fsck_finds_text_put_back_into_an_erased_row(acme, change):
    handle = erase(acme, acme.agent("dana").remember())["handle"]
    acme.installation.sql(f"UPDATE notes SET {change} WHERE tenant_id = '{acme.id}'")
    checked = fsck(acme)
    assert checked.code == 1 and handle in checked.out


def test_every_column_of_a_note_is_blanked_or_known_to_stay():
    assert sorted([*tombstone.BLANK, *tombstone.REWORDED, *tombstone.STAYS]) == sorted(notes.c.keys())


@pytest.mark.long
def test_a_purge_needs_closed_walls_and_leaves_a_ledger_that_verifies(acme, word, tmp_path):
    acme.agent(word, ["backend"]).remember(word, word)
    keys, pat = histories.live_through_everything(acme), acme.person("pat")
    write_files(acme.folder, {"_set_aside/x/stray.txt": word})
    older = back_up(acme, tmp_path / "older")["path"]
    words = ("--reason", "The contract has ended", "--yes")
    assert "backend" in cli(pat, "tenant", "purge", acme.id, *words).refusal()
    assert pat.http.post("/purge", json={"confirm": acme.id, "reason": "x"}).status_code == 409
    acme.configure(teams={})
    assert "named another" in cli(pat, "tenant", "purge", "other", *words).refusal()

    assert cli(pat, "tenant", "purge", acme.id, *words, "--json").json()["done"]
    until(lambda: histories.status_with(acme, keys[0]) == 401)
    for archive in (None, older):
        if archive:
            restore(acme, archive)
        assert residue.places(acme, tmp_path, word) == set() and acme.files() == {}
        for table in ("handoffs", "receipts", "vectors", "near_bands", "keys"):
            assert histories.rows(acme.installation, acme.id, table) == []
        assert {row["terms"] for row in histories.rows(acme.installation, acme.id, "search_rows")} == {None}
        require_sound(acme, tmp_path)
