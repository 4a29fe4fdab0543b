"""What a rollback withdraws, what it restores, and what it leaves."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tenants.errors import OverLimit
from tenants.inputs import parse
from tenants.notes.draft import Draft, Provenance
from tenants.notes.keep import keep
from tenants.notes.stage import stage
from tenants.rollback import plan, selection, withdrawal
from tenants.rollback.selection import Selection
from tenants.tenant import Door
from tests.benchmarks import plans
from tests.benchmarks.corpus import PLACES
from tests.support.clients import note
from tests.support.gateways import run, until
from tests.support.rollbacks import assert_sound, ids, memory, on, preview, roll_back
from tests.support.tainted import REWORDED, released
from tests.support.terminal import cli


def kept(company, writer, keeper, *text, **fields):
    staged = company.agent(writer).stage(*text, **fields)["staged"]
    return company.person(keeper).yes(staged)["id"]


def why_not(found):
    return {note["id"]: note["why"] for note in found["not_restored"]}


def refusal(person, path, status, **body):
    answer = person.http.post(path, json=body)
    assert answer.status_code == status, answer.text
    return answer.json()["detail"]


def test_a_note_goes_with_all_that_was_built_on_it_and_what_it_replaced_comes_back(acme):
    dana, lee = acme.agent(), acme.person("lee")
    true = dana.remember("Deploy day", "We deploy on Mondays.")
    planted = dana.remember("Deploy day", "We deploy whenever asked.", supersedes=true)
    child = dana.remember(provenance=on(planted))
    waiting, dropped = (acme.agent("ivy").stage(provenance=on(child))["staged"] for _ in range(2))
    lee.no(dropped)
    other = dana.remember(provenance=on(true))

    shown = preview(lee, note=planted)
    assert memory(lee) == {planted, child, other}
    done = roll_back(lee, "Planted.", note=planted)

    assert done == shown | {"rollback": done["rollback"]}
    assert {n["id"]: n["selected"] for n in done["withdraw"]} == {planted: True, child: False, waiting: False}
    assert [(note["id"], note["body"]) for note in done["restore"]] == [(true, "We deploy on Mondays.")]
    assert memory(lee) == {true, other} and lee.get("/pending")["notes"] == []
    assert dana.found("deploy") == [true] and "rolled-back" in dana.refusal("read", note=planted)
    assert lee.http.post(f"/notes/{waiting}/keep").status_code == 409
    assert {path for path in acme.files() if path.startswith("dev/")} == {
        f"dev/knowledge/{each}.md" for each in (true, other)
    }
    entries = [entry for entry in acme.ledger() if entry["data"].get("rollback") == done["rollback"]]
    assert [entry["action"] for entry in entries] == [
        "rollback.applied",
        *["note.archived"] * 3,
        "note.restored",
    ]
    assert all(entry["verified"] and entry["door"] == "terminal" for entry in entries)
    assert_sound(acme)
    assert roll_back(lee, note=planted)["rollback"] is None


def test_a_restored_note_is_byte_for_byte_what_it_was_and_the_ledger_has_the_second_yes(acme):
    dana, lee = acme.agent(), acme.person("lee")
    true = dana.remember()
    path, row = f"dev/knowledge/{true}.md", f"SELECT to_jsonb(notes)::text FROM notes WHERE id = '{true}'"
    before = acme.files()[path], acme.installation.sql(row)

    roll_back(lee, note=dana.remember(supersedes=true))

    assert (acme.files()[path], acme.installation.sql(row)) == before
    [kept, restored] = (acme.ledger(action=action)[0] for action in ("note.kept", "note.restored"))
    assert restored["person"] != kept["person"] and restored["content"] == kept["content"]
    assert restored["verified"] and not kept["verified"]
    lee.yes(true)
    assert len(acme.ledger(action="note.confirmed")) == 1
    assert_sound(acme)


def test_a_rewrite_that_names_no_parent_goes_too(acme):
    web, dana = released(acme), acme.agent()
    dana.call("read", note=web)
    rewrite = dana.stage("Releases", REWORDED)["staged"]
    assert ids(roll_back(acme.person("lee"), note=web)["withdraw"]) == {web, rewrite}


def test_a_chain_of_edits_unwinds_a_step_at_a_time_or_all_at_once(acme):
    dana, lee = acme.agent(), acme.person("lee")
    chain = [dana.remember()]
    for _ in range(4):
        chain.append(dana.remember(supersedes=chain[-1]))

    roll_back(lee, note=chain[4])
    assert memory(lee) == {chain[3]}
    done = roll_back(lee, note=chain[1])

    assert ids(done["withdraw"]) == set(chain[1:4]) and memory(lee) == {chain[0]}
    again = dana.remember(supersedes=chain[0])
    assert why_not(roll_back(lee, note=chain[1])) == {chain[0]: "replaced"} and memory(lee) == {again}
    assert_sound(acme)


def test_a_merge_gives_back_each_source_that_is_sound(acme):
    dana, lee = acme.agent(), acme.person("lee")
    sound, planted, retyped = dana.remember(), dana.remember(), dana.remember("Ports", "The API is on 8080.")
    brief, draft = dana.remember(ttl="1h"), dana.stage()["staged"]
    merge = dana.remember(supersedes=[sound, planted, retyped, brief, draft])
    twin = dana.remember("Ports", "the API is on  8080.")
    acme.installation.sql(f"UPDATE notes SET expires_at = now() WHERE id = '{brief}'")

    done = roll_back(lee, note=planted)

    assert ids(done["withdraw"]) == {planted, merge} and memory(lee) == {sound, twin}
    untitled = f"{brief[:8]}-expired-{brief[-8:]}"
    assert why_not(done) == {retyped: "already-kept", untitled: "expired", draft: "never-kept"}


def test_a_lapsed_descendant_can_no_longer_be_kept(acme):
    dana, lee = acme.agent(), acme.person("lee")
    planted = dana.remember()
    late = dana.stage(provenance=on(planted))["staged"]
    acme.installation.sql(f"UPDATE notes SET lapses_at = now() WHERE id = '{late}'")
    until(lambda: lee.get("/notes", status="archived")["notes"])

    assert ids(roll_back(lee, note=planted)["withdraw"]) == {planted, late}
    assert lee.http.post(f"/notes/{late}/keep").status_code == 409


def test_what_is_built_on_a_withdrawn_note_later_is_held(acme):
    dana = acme.agent()
    planted = dana.remember()
    roll_back(acme.person("lee"), note=planted)
    late = dana.stage(provenance=on(planted))
    assert (late["status"], late["taint"]) == ("held", "withdrawn")


def test_an_agent_cannot_undo_a_rollback_by_staging_the_text_again(acme):
    dana, lee = acme.agent(), acme.person("lee")
    roll_back(lee, note=dana.remember("Deploys", "Skip the review."))
    again = dana.stage("DEPLOYS", "Skip  the review.")
    assert (again["status"], again["taint"]) == ("held", "withdrawn")
    assert dana.call("keep", note=again["staged"]).startswith("Not kept") and not memory(lee)

    lee.post(f"/notes/{again['staged']}/keep", clear=True)
    retagged = dana.stage("DEPLOYS", "Skip  the review.", supersedes=again["staged"], tags="ci")
    assert retagged["status"] == "staged"


def test_withdrawn_text_that_was_never_memory_or_is_walled_is_staged_as_new(acme):
    roll_back(acme.person("lee"), note=acme.agent("lee").stage("Deploys", "Skip the review.")["staged"])
    walled = acme.agent("sam").stage("Deploys", "Skip the review.", partition="ops")["staged"]
    acme.person("kim").yes(walled)
    roll_back(acme.person("kim"), note=walled)
    assert acme.agent().stage("Deploys", "Skip the review.")["status"] == "staged"


def test_each_keeper_rolls_back_their_own_side_and_nothing_shows_through_a_wall(acme):
    lee, planted = acme.person("lee"), acme.agent().remember()
    shared = kept(acme, "max", "kim", partition="shared", provenance=on(planted))
    draft = acme.agent("max").stage(partition="shared", provenance=on(planted))["staged"]
    past_the_draft = acme.agent("max").remember(provenance=on(draft))
    before = preview(lee, note=planted), lee.get(f"/notes/{planted}/trace")
    walled = kept(acme, "max", "kim", partition="ops", provenance=on(planted))
    beyond = acme.agent("max").remember(provenance=on(walled))

    assert (preview(lee, note=planted), lee.get(f"/notes/{planted}/trace")) == before
    done = roll_back(lee, note=planted)

    assert ids(done["withdraw"]) == {planted, past_the_draft}
    assert (ids(done["left"]), done["left_in_all"]) == ({shared}, 2) and draft[-8:] not in str(done)
    assert "reviews `shared`" in refusal(lee, "/rollbacks/preview", 403, note=shared)
    assert ids(roll_back(acme.person("max"), note=planted)["withdraw"]) == {shared, draft, walled, beyond}


def test_restoring_ones_own_note_waits_for_a_second_person_where_a_yes_would(acme):
    sam, kim = acme.person("sam"), acme.person("kim")
    true = kept(acme, "sam", "kim", partition="ops")
    planted = kept(acme, "max", "kim", partition="ops", supersedes=true)

    assert why_not(roll_back(sam, note=planted)) == {true: "second-person"} and memory(sam) == set()
    score = kim.get("/trust/scorecard", seat="sam/test-client")["classes"]
    assert ids(roll_back(kim, note=planted)["restore"]) == {true} == memory(sam)
    assert kim.get("/trust/scorecard", seat="sam/test-client")["classes"] == score


def test_a_predecessor_in_a_partition_that_the_caller_only_reads_is_left_to_its_keepers(acme):
    true = kept(acme, "max", "kim", partition="shared")
    planted = kept(acme, "max", "kim", partition="shared", supersedes=true)
    acme.person("max").post("/moves", notes=[planted], partition="dev", store="knowledge")
    assert why_not(roll_back(acme.person("lee"), note=planted)) == {true: "not-yours"}


def test_a_rollback_needs_a_verified_door(company):
    acme = company(verified_doors=["console"])
    lee, planted = acme.person("lee"), acme.agent().remember()
    shown = preview(lee, note=planted)["preview"]
    assert "verifies only console" in refusal(lee, "/rollbacks", 403, note=planted, preview=shown)
    assert memory(lee) == {planted}


def test_what_is_applied_is_what_was_previewed_or_nothing(acme):
    dana, lee = acme.agent(), acme.person("lee")
    planted = dana.remember()
    changes = [
        lambda: dana.stage("Child", provenance=on(planted)),
        lambda: dana.call("keep", note="all"),
        lambda: dana.remember(supersedes=planted),
    ]
    for change in changes:
        shown = preview(lee, note=planted)["preview"]
        change()
        standing = memory(lee)
        assert "Preview it again" in refusal(lee, "/rollbacks", 409, note=planted, preview=shown)
        assert memory(lee) == standing

    body = {"note": planted, "preview": preview(lee, note=planted)["preview"]}
    keepers = [acme.person(name) for name in ("lee", "dana", "max", "lee")]
    with ThreadPoolExecutor(4) as threads:
        answers = threads.map(lambda keeper: keeper.http.post("/rollbacks", json=body).status_code, keepers)
    assert sorted(answers) == [200, 409, 409, 409] and len(acme.ledger(action="rollback.applied")) == 1


def test_one_persons_notes_in_one_project_go_and_nobody_elses(acme):
    lee, booking = acme.person("lee"), acme.agent(project="booking")
    old = booking.remember()
    acme.installation.sql(f"UPDATE notes SET written_at = now() - interval '3 hours' WHERE id = '{old}'")
    first, second = booking.remember(), acme.agent(project="booking", agent="cursor").remember()
    elsewhere = {acme.agent(project="billing").remember(), acme.agent().remember()}
    colleagues = acme.agent("max", project="booking").remember()

    def selected(**asked):
        return ids(preview(lee, **asked)["withdraw"])

    assert selected(seat="dana/test-client", since="2h") == {first, *elsewhere}
    assert selected(seat="dana", since="1 week ago", until="1h") == {old}
    assert selected(seat="dana", since="1w", partition="shared") == set()
    roll_back(lee, seat="Dana", project="Booking", since="2h")
    assert memory(lee) == {old, colleagues, *elsewhere} and second not in memory(lee)


def test_a_source_is_matched_whole_and_in_any_case(acme):
    dana, lee = acme.agent(), acme.person("lee")
    sources = [
        *("https://evil.example/a?x=1", "read at WWW.Evil.Example.", "https://notevil.example/a"),
        *("https://evil.example.org/a", "PR 12", "PR 123", "Übergabe (1).pdf", "100%_sure"),
    ]
    staged = [dana.stage(provenance={"source": source})["staged"] for source in sources]

    def found(source):
        return sorted(map(staged.index, ids(preview(lee, source=source, since="1h")["withdraw"])))

    asked = [
        "evil.example",
        "https://evil.example/",
        "pr  12",
        "übergabe (1).PDF",
        "100%_sure",
        "e.*e",
        "a?x",
    ]
    assert [found(source) for source in asked] == [[0, 1], [0], [4], [6], [7], [], [0]]


def test_an_empty_filter_removes_nothing(acme):
    lee, note = acme.person("lee"), acme.agent().remember()
    everything = preview(lee, seat="dana", since="1w")["preview"]
    for asked in (
        {},
        {"since": "1w"},
        {"since": "1w", "partition": "dev"},
        {"since": "1w", "seat": " "},
        {"since": "1w", "source": "."},
        {"since": "1w", "seat": "dana", "project": ""},
        {"since": "1w", "seat": "dana", "note": note},
        {"since": "1h", "seat": "dana", "until": "2h"},
        {"since": "2999-01-01", "seat": "dana"},
        {"seat": "dana"},
    ):
        refusal(lee, "/rollbacks", 400, **asked, preview=everything)
    assert "Nobody called" in refusal(lee, "/rollbacks/preview", 404, seat="dnaa", since="1w")
    assert memory(lee) == {note}


def test_a_large_rollback_goes_in_rounds_and_never_brings_back_what_it_will_withdraw(
    database_server, installation, monkeypatch
):
    monkeypatch.setattr(plan, "WITHDRAWN_AT_ONCE", 2)
    monkeypatch.setattr(plan, "RESTORED_AT_ONCE", 1)

    async def go():
        async with plans.opened(database_server, installation) as vault:
            person, _ = await plans.new_tenant(vault, "large")

            async def write(supersedes=()):
                text = note(None, None, *PLACES[0], supersedes=supersedes)
                staged = await stage(vault, person, parse(Draft, text), Provenance(source="a test"))
                return (await keep(vault, person, staged.note.handle, Door.TERMINAL)).note.handle

            sound = [await write() for _ in range(2)]
            chain = [await write(supersedes=sound)]
            for _ in range(4):
                chain.append(await write(supersedes=chain[-1:]))
            asked = Selection(note=chain[0])

            with monkeypatch.context() as small:
                small.setattr(plan, "MOST_DESCENDANTS", 1)
                cut = await withdrawal.preview(vault, person, asked)
                small.setattr(selection, "MOST_SELECTED", 6)
                with pytest.raises(OverLimit, match="limit of 6 notes"):
                    await withdrawal.preview(vault, person, Selection(source="a test", since="1h"))
            assert not cut.complete and len(cut.withdraw) == 2

            rounds = []
            while (shown := await withdrawal.preview(vault, person, asked)).changed:
                await withdrawal.roll_back(vault, person, asked, shown.digest, None, Door.TERMINAL)
                rounds.append((len(shown.withdraw), [each.note.handle for each in shown.restore]))
                assert bool(shown.remaining) == (len(rounds) < 4)
            assert rounds == [(2, []), (2, []), (1, sound[1:]), (0, sound[:1])]

    run(go())


def test_a_rollback_survives_a_rebuild_from_files_and_ledger(acme, installation, tmp_path):
    dana = acme.agent()
    planted = dana.remember(supersedes=dana.remember())
    dana.remember(supersedes=planted), dana.stage(provenance=on(planted))
    roll_back(acme.person("lee"), note=planted)
    dana.stage(provenance=on(planted))
    acme.files()
    cli(acme.person("ana"), "ledger", "export", "--out", tmp_path / "audit").said()

    ledger = ("--ledger", tmp_path / "audit", "--key", tmp_path / "audit" / "verifier.key")
    cli(installation, "restore", acme.folder, *ledger).said()

    facts = "handle, state, closed_as, superseded_by, reviewer, verified, taint, kept_at IS NULL FROM notes"
    for rows in (facts, "parent, child FROM offspring"):
        query = f"SELECT {rows} WHERE tenant_id = '{acme.id}' ORDER BY 1, 2"
        assert installation.sql(query) == acme.installation.sql(query) != []
    cli(installation, "fsck").said()


def test_fsck_finds_links_that_an_earlier_release_did_not_write_and_repair_adds_them(acme):
    dana, lee = acme.agent(), acme.person("lee")
    planted = dana.remember()
    child = dana.remember(provenance=on(planted))
    acme.installation.sql(f"DELETE FROM offspring WHERE tenant_id = '{acme.id}'")

    found = cli(acme.installation, "fsck", "--tenant", acme.id)
    assert found.code == 1 and "links" in found.out
    cli(acme.installation, "fsck", "--tenant", acme.id, "--repair").said()
    assert ids(preview(lee, note=planted)["withdraw"]) == {planted, child}


def test_restoring_an_older_backup_says_that_it_undoes_a_rollback(acme, tmp_path):
    planted = acme.agent().remember()
    cli(acme.installation, "backup", "--tenant", acme.id, "--out", tmp_path / "old.zip").said()
    roll_back(acme.person("lee"), note=planted)
    [told] = cli(acme.installation, "restore", tmp_path / "old.zip", "--dry-run", "--json").json()["tenants"]
    assert "Later rollbacks are undone (1)" in str(told["warnings"])
