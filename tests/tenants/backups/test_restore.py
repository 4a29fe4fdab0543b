import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tenants.backups import tables
from tenants.schema import metadata
from tests.support import histories, postgres, trust
from tests.support.clients import note
from tests.support.gateways import until
from tests.support.histories import back_up, export_ledger, rows, status_with
from tests.support.rollbacks import roll_back
from tests.support.terminal import at_terminal, cli

# A restore adds its own entry and checkpoint, and a new version of the walls.
GROWING = {"tenants", "ledger_heads", "ledger_entries", "checkpoints"}
SAME = [name for name, table in metadata.tables.items() if "tenant_id" in table.c]
SAME = sorted(set(SAME) - GROWING - tables.PASSING)


def restore(where, *words):
    return cli(where.installation, "restore", *words, "--yes", "--json").json()["tenants"][0]


def verify(*words):
    return cli({}, "verify", *words)


@pytest.mark.long
def test_a_tenant_comes_back_the_same_in_another_installation(saved, there, tmp_path):
    acme = saved.acme
    before = {name: rows(acme.installation, acme.id, name) for name in SAME}
    made = back_up(acme, tmp_path)
    done = restore(there, made["path"], "--digest", made["digest"])

    assert {name: rows(there.installation, acme.id, name) for name in SAME} == before
    assert there.files() == acme.files()
    assert histories.searches(there) == saved.found
    assert done["root"] == saved.root and "its keys (1) work" in done["warnings"][0]
    (entry,) = there.ledger(action="tenant.restored")
    assert (entry["data"]["root"], entry["data"]["digest"]) == (saved.root, made["digest"])
    assert entry["seq"] == entry["data"]["size"] == done["entries"]
    assert [status_with(there, key) for key in saved.keys] == [200, 401]
    cli(there.installation, "fsck", "--tenant", acme.id).said()

    export_ledger(there, tmp_path / "later")
    keys = (tmp_path / "later/verifier.key").read_text().splitlines()
    assert keys[1:] == (saved.ledger / "verifier.key").read_text().splitlines() != keys[:1]
    assert "extends" in verify(tmp_path / "later", "--since", saved.ledger / "checkpoint").said()


@pytest.mark.long
def test_a_database_that_was_dropped_comes_back_whole(saved, installation, database_server, tmp_path):
    cli(installation, "restore", saved.path).said()
    installation.apply({"id": "north"})
    installation.sql(
        "INSERT INTO oauth_clients VALUES ('cli', 'A client', '{}', NULL, false, true, now() + '1 day')",
        "INSERT INTO last_words VALUES ('refused', NULL, 1)",
        "INSERT INTO sign_ins VALUES ('s', 'issuer', 'dana', 'default', 'sealed', NULL, 0, now())",
    )
    kept = [f"SELECT t::text FROM {name} t ORDER BY 1" for name in (*SAME, "oauth_clients", "last_words")]
    before = [installation.sql(query) for query in kept]
    made = cli(installation, "backup", "--out", tmp_path / "backups", "--json").json()
    postgres.drop_database(database_server, installation.database)
    postgres.create_database(database_server, installation.database)
    shutil.rmtree(installation.volume)

    done = cli(installation, "restore", made["path"], "--json").json()["tenants"]
    assert [(t["tenant"], t["root"]) for t in done] == [(t["tenant"], t["root"]) for t in made["tenants"]]
    assert [installation.sql(query) for query in kept] == before and len(done) == 2
    assert installation.sql("SELECT id FROM sign_ins") == []
    cli(installation, "fsck").said()

    shutil.rmtree(installation.volume)
    cli(installation, "fsck", "--repair").said()
    folder = installation.volume / saved.acme.id
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.md")}
    assert files == saved.acme.files()


@pytest.mark.long
def test_going_back_undoes_later_notes_but_no_revocation_and_shows_on_the_ledger(acme, tmp_path):
    dana, lee, pat = acme.agent("dana"), acme.person("lee"), acme.person("pat")
    old, waiting = dana.remember("Ferries", "At nine."), dana.stage()["staged"]
    keys = [pat.post("/keys", name=name, workload=True, read=["dev"]) for name in ("stays", "leaks")]
    export_ledger(acme, tmp_path / "before")
    made, files = back_up(acme, tmp_path), acme.files()

    new = dana.remember("Ferries", "At ten.", supersedes=old)
    lee.yes(waiting)
    sam, kim = acme.person("sam"), acme.person("kim")
    sam.get("/status"), kim.get("/status")
    pat.http.delete(f"/keys/{keys[1]['key']['id']}").raise_for_status()
    for who in ("dana", "kim"):
        pat.http.put(f"/suspensions/{who}").raise_for_status()
    acme.configure(teams=acme.config["teams"] | {"interns": {"groups": ["interns"]}})
    later, newer = export_ledger(acme, tmp_path / "later"), acme.files()[f"dev/knowledge/{new}.md"]

    assert "give --yes" in cli(acme.installation, "restore", made["path"]).err
    operator = SimpleNamespace(env=acme.installation.settings)
    code, screen = at_terminal(operator, "restore", made["path"], typed="n\n")
    assert code == 1 and "In place of 3 notes" in screen
    cli(acme.installation, "restore", made["path"], "--dry-run").said()
    assert acme.ledger(action="tenant.restored") == []

    done = restore(acme, made["path"])
    assert [hit["id"] for hit in lee.post("/search", query="ferries")["results"]] == [old]
    (aside,) = (path for path in acme.files() if path.startswith("_set_aside/"))
    assert acme.files() == files | {aside: newer}
    assert "rules are undone (1)" in done["warnings"][0]
    assert [status_with(acme, key["token"]) for key in keys] == [200, 401]
    assert [status_with(acme, acme.token(who)) for who in ("dana", "kim", "lee")] == [403, 403, 200]
    pat.http.delete("/suspensions/kim").raise_for_status()

    # The replica had met this person under an id that the restore took away.
    staged = sam.post("/notes", note=note(partition="ops"), provenance={"source": "x"})["staged"]
    assert acme.ledger(note=staged)[0]["names"]["person"] == "sam"
    (entry,) = acme.ledger(action="tenant.restored")
    assert entry["data"]["replaced_root"] == later["root"]
    assert entry["data"]["undone"] == later["entries"] - done["entries"]
    export_ledger(acme, tmp_path / "after")
    verify(tmp_path / "after", "--since", tmp_path / "before/checkpoint").said()
    assert verify(tmp_path / "after", "--since", tmp_path / "later/checkpoint").code == 1
    cli(acme.installation, "fsck", "--tenant", acme.id).said()

    for words, statuses in (
        (["--ledger", tmp_path / "later"], [200, 401, 403]),
        (["--revoke-keys"], [401, 401, 200]),
    ):
        histories.wipe(acme)
        warnings = " ".join(restore(acme, made["path"], *words)["warnings"])
        tokens = (keys[0]["token"], keys[1]["token"], acme.token("dana"))
        until(lambda: [status_with(acme, token) for token in tokens] == statuses)  # noqa: B023
        assert ("unknown here" if "--ledger" in words else "Give a newer ledger export") in warnings


def test_memory_that_comes_back_against_a_later_word_is_named(acme, tmp_path):
    dana = acme.agent("dana")
    wrong, misfiled = dana.remember("Ferries", "At nine."), dana.remember("Pay", "Rises come in May.")
    sound = dana.remember("Tides", "High at noon.")
    export_ledger(acme, tmp_path / "ledger")
    made = back_up(acme, tmp_path)
    dana.remember("Ferries", "At ten.", supersedes=wrong)
    roll_back(acme.person("lee"), note=dana.remember("Tides", "There are none.", supersedes=sound))
    acme.person("max").post("/moves", notes=[misfiled], partition="shared", store="tickets")

    withdrawn, moved, _ = restore(acme, made["path"], "--dry-run")["warnings"]
    assert f"Memory again: {wrong[-8:]}." in withdrawn and f"readers: {misfiled[-8:]}." in moved

    # With no newer ledger, a rebuild has only the file to tell it so.
    acme.files()
    copy = shutil.copytree(acme.folder, tmp_path / "copy" / acme.id)
    histories.wipe(acme)
    assert withdrawn in restore(acme, copy, "--ledger", tmp_path / "ledger", "--dry-run")["warnings"]


def test_a_freeze_outlasts_a_restore_unless_it_was_lifted(acme, tmp_path):
    dana = acme.agent("dana")
    dana.remember()
    made = back_up(acme, tmp_path)
    lee, max_ = acme.agent("lee"), acme.agent("max")
    lee.stage(), max_.stage()
    for who in ("dana", "lee", "max"):
        trust.report(acme.person("pat"), "violation", "stage", f"{who}/test-client", reason="It lied.")
    trust.reinstate(acme.person("pat"), "stage", "max")
    restore(acme, made["path"])
    assert "is frozen" in dana.stage_refusal() and "is frozen" in lee.stage_refusal()
    max_.stage()
    cli(acme.installation, "fsck", "--tenant", acme.id).said()


@pytest.mark.long
def test_a_restore_under_load_fails_no_other_tenant_and_leaves_nothing_half_done(company, tmp_path):
    acme, other = company(), company()
    acme.agent("dana").remember()
    made, over = back_up(acme, tmp_path), threading.Event()

    def work(person):
        seen = set()
        while not over.is_set():
            staged = person.http.post("/notes", json={"note": note(), "provenance": {"source": "x"}})
            seen.add(staged.status_code)
            if staged.is_success:
                seen.add(person.http.post(f"/notes/{staged.json()['staged']}/keep", json={}).status_code)
            over.wait(0.02)
        return {code for code in seen if code >= 300}

    with ThreadPoolExecutor(3) as threads:
        workers = [
            threads.submit(work, p) for p in (acme.person("lee"), acme.person("max"), other.person("lee"))
        ]
        try:
            until(lambda: len(rows(acme.installation, acme.id, "notes")) > 3)
            done = acme.installation.operate("restore", made["path"], "--yes")
        finally:
            over.set()
    assert done.returncode == 0, done.stderr
    assert workers[0].result() | workers[1].result() <= {404, 503} and workers[2].result() == set()
    authors = {row["author_id"] for row in rows(acme.installation, acme.id, "notes")}
    assert authors <= {row["id"] for row in rows(acme.installation, acme.id, "people")}
    cli(acme.installation, "fsck", "--tenant", acme.id).said()


def test_a_closed_tenant_turns_calls_away(acme):
    lee = acme.person("lee")

    async def call_while_closed(vault):
        async with vault.closed([acme.id]):
            return lee.http.get("/status")

    refused = acme.installation.with_vault(call_while_closed)
    assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
    lee.get("/status")


def test_another_tenant_of_the_same_name_is_destroyed_only_when_asked(saved, there):
    there.configure()
    until(lambda: status_with(there, there.token("lee")) == 200)
    mine = there.person("lee").post("/notes", note=note(), provenance={"source": "x"})["staged"]
    assert "--overwrite" in cli(there.installation, "restore", saved.path, "--yes").refusal()
    assert [row["id"] for row in rows(there.installation, there.id, "notes")] == [mine]
    restore(there, saved.path, "--overwrite")
    assert histories.searches(there) == saved.found


def test_a_restore_says_what_it_lacks(saved, acme, tmp_path):
    def refusal(*words, **settings):
        return cli(acme.installation, "restore", *words, "--yes", **settings).refusal()

    export_ledger(acme, tmp_path)
    assert "KEEPGATE_MIGRATION_DATABASE_URL" in refusal(saved.path, KEEPGATE_MIGRATION_DATABASE_URL="")
    assert "tables' owner" in refusal(saved.path, KEEPGATE_MIGRATION_DATABASE_URL=acme.installation.app_url)
    assert f"It has: {saved.acme.id}" in refusal(saved.path, "--tenant", "west")
    assert "no tenant being restored" in refusal(saved.path, "--ledger", tmp_path)
    assert "is a folder" in refusal(tmp_path)
    assert "is missing" in refusal(tmp_path / "none.zip")


@pytest.mark.long
def test_a_local_gateway_is_made_from_a_backup_and_backed_up_again(saved, tmp_path):
    data = ("--data", tmp_path / "data")
    assert saved.root in cli({}, "restore", saved.path, *data).said()
    (again,) = cli({}, "backup", "--out", tmp_path, *data, "--json").json()["tenants"]
    assert (again["notes"], again["entries"]) == (saved.tenants[0]["notes"], saved.tenants[0]["entries"] + 1)
