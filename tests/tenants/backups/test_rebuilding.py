"""A tenant from its vault folder and a ledger export alone."""

import json
import shutil

import pytest

from tenants.backups import replay
from tenants.ledger.entry import Action
from tests.support import histories
from tests.support.gateways import until
from tests.support.histories import rows, status_with
from tests.support.terminal import cli

TIMES = ("written_at", "expires_at", "lapses_at", "decided_at", "kept_at", "closed_at")
# Neither the ledger nor a commitment vouches for these.
FORGOTTEN = (
    *("reason", "novelty", "salience", "duplicate_of", "duplicate_similarity"),
    *("wins", "losses", "standing", "import_key", "import_origin", "import_part"),
)


def notes_of(installation, tenant_id):
    """By handle. A time comes back only to the second, so here it counts as set or not."""
    return {
        row["handle"]: {k: v is None if k in TIMES else v for k, v in row.items() if k not in FORGOTTEN}
        for row in rows(installation, tenant_id, "notes")
    }


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved.acme.folder, tmp_path / "copy" / saved.acme.id)


def find(folder, slug):
    return max(folder.rglob(f"*-{slug}-*.md"), key=lambda path: "_archive" not in path.parts)


def test_every_action_on_a_note_has_a_step():
    assert {action for action in Action if action.startswith("note.")} <= replay.STEPS.keys()


def test_a_rebuild_gives_the_same_notes_search_results_and_root(saved, there, folder):
    acme = saved.acme
    words = ("--ledger", saved.ledger, "--key", saved.ledger / "verifier.key", "--json")
    (done,) = cli(there.installation, "restore", folder.parent, *words).json()["tenants"]
    assert (done["root"], done["lost"]) == (saved.root, []) and "keepgate apply" in done["warnings"][0]
    assert status_with(there, there.token("lee")) == 403

    assert notes_of(there.installation, acme.id) == notes_of(acme.installation, acme.id)
    for table in ("near_bands", "quotas"):
        assert rows(there.installation, acme.id, table) == rows(acme.installation, acme.id, table)
    for held in (
        "handle, partition_id, length, terms FROM search_rows WHERE terms IS NOT NULL AND",
        "id, name, owner_id, indexed_notes, indexed_length, index_sum FROM partitions WHERE",
    ):
        query = f"SELECT {held} tenant_id = '{acme.id}' ORDER BY 1"
        assert there.installation.sql(query) == acme.installation.sql(query) != []
    known = rows(there.installation, acme.id, "names")
    assert all(name in known for name in rows(acme.installation, acme.id, "names"))
    unreasoned = {
        path: b"\n".join(line for line in data.split(b"\n") if not line.startswith(b"reason: "))
        for path, data in acme.files().items()
    }
    assert there.files() == unreasoned

    there.configure()
    assert histories.searches(there) == saved.found
    # People are who they were: the author is still no second person, and a suspension holds.
    own = there.person("sam").http.post(f"/notes/{find(folder, 'paging').stem}/keep", json={})
    assert "second person" in own.text
    assert [status_with(there, token) for token in (there.token("ivy"), saved.keys[0])] == [403, 401]
    cli(there.installation, "fsck", "--tenant", acme.id).said()
    histories.export_ledger(there, folder.parent / "later")
    cli({}, "verify", folder.parent / "later", "--since", saved.ledger / "checkpoint").said()


def test_state_comes_from_the_ledger_and_only_committed_text_from_a_file(saved, there):
    acme = saved.acme
    there.configure()
    folder = shutil.copytree(acme.folder, there.folder)

    def edit(slug, old, new):
        path = find(folder, slug)
        assert old in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old, new))
        return path

    forged, gone = edit("ferry-times", b"at ten", b"at two"), find(folder, "tides")
    gone.unlink()
    promoted = edit("lunch", b"status: dropped", b"status: kept")
    promoted.rename(folder / "dev/knowledge" / promoted.name)
    edit("rumour", b'["hearsay"]', b"[]")
    astray = edit("certificates", b"store: tickets", b'store: "../../x"')
    resaved = edit("charter", b"\n", b"\r\n")
    resaved.write_bytes(b"\xef\xbb\xbf" + resaved.read_bytes())
    (folder / "dev/knowledge/20260101-planted-0badf00d.md").write_bytes(forged.read_bytes()[:200])

    ran = cli(there.installation, "restore", folder, "--ledger", saved.ledger, "--yes", "--json")
    (done,) = ran.json(code=1)["tenants"]
    assert done["lost"] == sorted(path.stem[-8:] for path in (forged, gone))
    assert [entry["note"] for entry in there.ledger(action="note.lost")] == done["lost"]
    expected = notes_of(acme.installation, acme.id)
    expected[find(acme.folder, "rumour").stem[-8:]]["taint"] = ["declared"]
    expected[astray.stem[-8:]]["store"] = "notes"
    assert notes_of(there.installation, acme.id) == {
        h: n for h, n in expected.items() if h not in done["lost"]
    }
    aside = {path.rpartition("/")[2] for path in there.files() if path.startswith("_set_aside/")}
    assert {forged.name, "20260101-planted-0badf00d.md"} <= aside
    until(lambda: status_with(there, there.token("lee")) == 200)
    cli(there.installation, "fsck", "--tenant", acme.id).said()


def test_a_renamed_folder_does_not_give_one_ledger_to_two_tenants(saved, folder):
    copy = folder.rename(folder.with_name("old-copy"))
    rebuild = ("restore", copy, "--ledger", saved.ledger, "--dry-run")
    assert f"--tenant {saved.acme.id}" in cli(saved.acme.installation, *rebuild).refusal()
    cli(saved.acme.installation, *rebuild, "--tenant", saved.acme.id).said()


def test_an_export_that_does_not_verify_or_fit_is_refused(saved, installation, folder, tmp_path):
    def rebuild(source=folder):
        return cli(installation, "restore", source, "--ledger", ledger, "--dry-run")

    ledger = shutil.copytree(saved.ledger, tmp_path / "ledger")
    (tmp_path / "empty").mkdir()
    assert "No file under" in rebuild(tmp_path / "empty").refusal()

    names = [json.loads(line) for line in (ledger / "names.jsonl").read_text().splitlines()]
    bare = [json.dumps({key: name[key] for key in ("id", "kind", "name")}) for name in names]
    (ledger / "names.jsonl").write_text("\r\n\r\n".join(bare), encoding="utf-16")
    assert "does not identify" in rebuild().err
    (ledger / "names.jsonl").write_text("\n".join(bare).replace('"dev"', '"../dev"'))
    assert "cannot be restored" in rebuild().refusal()
    (ledger / "names.jsonl").write_text("\n".join(bare)[:-3])
    assert f"line {len(bare)}" in rebuild().refusal()
    (ledger / "names.jsonl").write_text("")
    assert "lack a partition" in rebuild().refusal()

    entries = ledger / "entries.jsonl"
    entries.write_bytes(entries.read_bytes().replace(b"note.dropped", b"note.kept"))
    assert "does not verify" in rebuild().refusal()
    assert installation.sql("SELECT tenant_id FROM tenants") == []
