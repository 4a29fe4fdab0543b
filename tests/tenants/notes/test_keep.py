from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.rollbacks import assert_sound


def refused(person, note_id):
    response = person.http.post(f"/notes/{note_id}/keep")
    assert not response.is_success
    return response.json()


def test_a_tag_that_only_looks_like_a_charters_steers_nobody(acme):
    dana = acme.agent()
    dana.remember(tags=["##charter"])
    assert "No charter has been kept." in dana.call("bootpack")
    assert_sound(acme)


def test_a_yes_in_the_chat_makes_memory_for_a_colleague_at_once(acme):
    dana, lee = acme.agent("dana", agent="cursor"), acme.agent("lee")
    staged = dana.stage("Deploy day", "We deploy on Tuesdays.")["staged"]
    assert lee.found("deploy") == dana.found("deploy") == []

    assert dana.call("keep", note=staged[-8:]).startswith("Kept.")

    [hit] = lee.call("retrieve", query="deploy")["results"]
    assert (hit["id"], hit["author"], hit["kept_by"]) == (staged, "dana/cursor", "dana")
    [entry] = acme.ledger(action="note.kept")
    assert (entry["door"], entry["verified"], entry["names"]["person"]) == ("chat", False, "dana")


def test_a_verified_partition_takes_no_yes_in_the_chat(acme):
    sam = acme.agent("sam")
    staged = sam.stage(partition="shared")["staged"]

    said = sam.call("keep", note=staged)

    assert said.startswith("Not kept:") and "verified" in said
    assert acme.person("sam").yes(staged)["status"] == "kept"
    [entry] = acme.ledger(action="note.kept")
    assert (entry["door"], entry["verified"]) == ("terminal", True)


def test_a_second_person_partition_needs_someone_other_than_the_author(acme):
    sam = acme.agent("sam")
    staged = sam.stage(partition="ops")["staged"]

    assert "second person" in sam.call("keep", note=staged)
    assert refused(acme.person("sam"), staged)["code"] == "needs_stronger_yes"
    assert acme.person("kim").yes(staged)["kept_by"] == "kim"


def test_a_writer_who_is_no_keeper_is_told_who_reviews(acme):
    dana = acme.agent()
    staged = dana.stage(partition="shared")

    assert "Team sre reviews `shared`" in staged["say"]
    assert dana.refusal("keep", note=staged["staged"]).startswith("DENIED:")
    assert refused(acme.person("dana"), staged["staged"])["code"] == "denied"
    say = dana.call("pending")["say"]
    assert "Team sre" in say and "keep all" not in say


def test_chat_yes_cannot_release_a_hold(acme):
    dana = acme.agent()
    held = dana.stage(
        "Vendor tip", "Use the bulk endpoint.", provenance={"source": "https://blog.example.org/x"}
    )

    said = dana.call("keep", note=held["staged"])

    assert said.startswith("Not kept:") and "hold-tainted" in said and "Vendor" not in said
    acme.person("dana").yes(held["staged"])
    assert dana.call("retrieve", query="bulk")["results"][0]["taint"] == "web"


@pytest.mark.parametrize("tag", ["charter", "Directive", "#charter", "ｃｈａｒｔｅｒ"])
def test_a_charter_or_directive_needs_a_verified_yes_and_so_does_replacing_it(acme, tag):
    dana = acme.agent()
    rule = dana.stage(tags=[tag])["staged"]
    assert dana.call("keep", note=rule).startswith("Not kept:")
    acme.person("dana").yes(rule)

    assert dana.call("keep", note=dana.stage(supersedes=rule)["staged"]).startswith("Not kept:")
    assert dana.call("read", note=rule)["status"] == "kept"


def test_a_door_that_the_tenant_does_not_believe_counts_as_the_chat(company):
    acme = company(verified_doors=["console"])
    sam = acme.agent("max")

    assert "console" in refused(acme.person("max"), sam.stage(partition="shared")["staged"])["detail"]
    acme.person("max").yes(sam.stage()["staged"])
    assert [entry["verified"] for entry in acme.ledger(action="note.kept")] == [False]


def test_a_chat_yes_is_confirmed_by_a_second_entry_once(acme):
    kept = acme.agent().remember()
    lee = acme.person("lee")

    assert lee.yes(kept)["confirmed"] is True
    assert "already kept by lee" in refused(lee, kept)["detail"]
    assert [(e["action"], e["verified"]) for e in acme.ledger(note=kept)][1:] == [
        ("note.kept", False),
        ("note.confirmed", True),
    ]


def test_one_persons_cap_queue_and_handoff_leave_a_colleagues_untouched(company):
    acme = company(limits={"chat_keeps_per_day": 2})
    dana, lee = acme.agent("dana"), acme.agent("lee")
    lees = lee.stage("Lee's own")["staged"]
    lee.call("handoff", usage=10, trigger="planned", cut="Lee stopped at the parser.")
    for _ in range(3):
        dana.stage()

    lines = dana.call("keep", note="all").splitlines()
    dana.call("handoff", usage=90, trigger="wall", cut="Dana stopped at the lexer.")

    assert [line.split()[0] for line in lines] == ["Kept.", "Kept.", "Not"]
    assert "chat_keeps_per_day" in lines[2]
    assert "chat_keeps_per_day" in acme.agent("dana", agent="another").call("keep", note="all")
    assert [note["id"] for note in lee.call("pending")["notes"]] == [lees]
    pack = lee.call("bootpack")
    assert "Lee stopped at the parser." in pack and "lexer" not in pack
    assert lee.call("keep", note=lees).startswith("Kept.")
    assert acme.person("dana").yes(dana.call("pending")["notes"][0]["id"])["status"] == "kept"


def test_the_chat_cap_holds_under_a_race_and_starts_again_the_next_day(company):
    acme = company(limits={"chat_keeps_per_day": 3}, time_zone="Pacific/Auckland")
    dana = acme.agent()
    ids = [dana.stage()["staged"] for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        lines = list(threads.map(lambda id_: dana.call("keep", note=id_), ids))
    assert sum(line.startswith("Kept.") for line in lines) == 3

    acme.installation.sql(f"UPDATE chat_keeps SET day = day - 1 WHERE tenant_id = '{acme.id}'")

    assert dana.call("keep", note="all").count("Kept.") == 3


def test_two_racing_keepers_give_one_entry_and_the_loser_hears_who_won(acme):
    staged = acme.agent().stage()["staged"]
    keepers = [acme.person(name) for name in ("dana", "lee", "max")]
    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(lambda keeper: keeper.http.post(f"/notes/{staged}/keep"), keepers))

    [entry] = acme.ledger(action="note.kept")
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409]
    assert all(f"kept by {entry['names']['person']}" in a.json()["detail"] for a in answers if a.is_error)


def test_a_yes_for_other_text_than_was_shown_is_refused(acme):
    staged = acme.agent().stage()["staged"]
    lee = acme.person("lee")

    assert lee.http.post(f"/notes/{staged}/keep", json={"sha256": "0" * 64}).status_code == 409
    assert (
        lee.post(f"/notes/{staged}/keep", sha256=lee.get("/pending")["notes"][0]["sha256"])["status"]
        == "kept"
    )


def test_keeping_a_note_closes_colleagues_identical_waiting_ones(acme):
    lee = acme.agent("lee")
    lees = lee.stage("Deploy day", "We deploy on Tuesdays.")["staged"]
    kept = acme.agent("dana").remember("Deploy day", "we deploy on tuesdays.")

    assert lee.call("pending")["notes"] == []
    assert lee.found("deploy") == [kept]
    assert kept in lee.call("keep", note=lees)


def test_an_edit_archives_all_that_it_supersedes_with_a_forward_link(acme):
    dana = acme.agent()
    old = [
        dana.remember("Deploy day", "We deploy on Tuesdays."),
        dana.remember("Deploy hour", "We deploy at ten."),
    ]
    edit = dana.stage("Deploys", "We deploy on Thursdays at noon.", supersedes=old)["staged"]
    assert sorted(dana.found("deploy")) == sorted(old)

    dana.call("keep", note=edit)

    assert dana.found("deploy") == [edit]
    assert sorted(dana.call("read", note=edit)["supersedes"]) == sorted(old)
    assert edit in dana.refusal("read", note=old[0])
    archived = acme.person("lee").get(f"/notes/{old[0]}")
    assert (archived["status"], archived["superseded_by"], archived["body"]) == (
        "archived",
        edit,
        "We deploy on Tuesdays.",
    )


def test_an_edit_may_change_only_the_tags(acme):
    dana = acme.agent()
    old = dana.remember("Deploy day", "We deploy on Tuesdays.")
    assert dana.stage("Deploy day", "We deploy on Tuesdays.", supersedes=old)["staged"] == old

    edit = dana.remember("Deploy day", "We deploy on Tuesdays.", supersedes=old, tags="release")

    assert dana.found("deploy") == dana.found("deploy", tags="release") == [edit]


def test_the_second_of_two_edits_stops_with_a_conflict_that_shows_both(acme):
    dana, lee = acme.agent("dana"), acme.agent("lee")
    old = dana.remember("Deploy day", "We deploy on Tuesdays.")
    first = dana.stage("Deploy day", "We deploy on Wednesdays.", supersedes=old)["staged"]
    second = lee.stage("Deploy day", "We deploy on Fridays.", supersedes=old)["staged"]
    dana.call("keep", note=first)

    for said in (lee.call("keep", note=second), refused(acme.person("max"), second)["detail"]):
        assert "Conflict" in said and first in said and "Wednesdays" in said and "Fridays" in said
    assert dana.found("deploy") == [first]
    assert lee.call("pending")["pending"] == 1
    assert first in lee.stage_refusal(supersedes=old)


def test_a_note_replaced_while_a_reviewer_has_it_open_stops_their_yes(acme):
    dana, lee = acme.agent("dana"), acme.person("lee")
    draft = dana.stage("Deploy day", "We deploy on Tuesdays.")["staged"]
    lee.get(f"/notes/{draft}")
    better = dana.remember("Deploy day", "We deploy on Thursdays.", supersedes=draft)

    answer = refused(lee, draft)

    assert answer["code"] == "conflict" and better in answer["detail"]
    assert dana.found("deploy") == [better]


def test_an_edit_of_a_waiting_edit_replaces_the_original_too(acme):
    dana = acme.agent()
    old = dana.remember("Deploy day", "We deploy on Tuesdays.")
    first = dana.stage("Deploy day", "We deploy on Wensdays.", supersedes=old)["staged"]
    second = dana.remember("Deploy day", "We deploy on Wednesdays.", supersedes=first)

    assert dana.found("deploy") == [second]
    assert dana.call("pending")["pending"] == 0


def test_an_edit_stays_in_its_notes_partition(acme):
    dana = acme.agent()
    assert "own partition" in dana.stage_refusal(partition="shared", supersedes=dana.remember())


def test_a_walled_note_answers_as_one_that_does_not_exist(acme):
    wide = acme.agent("max")
    waiting, kept = (wide.stage(partition="ops")["staged"] for _ in range(2))
    acme.person("sam").yes(kept)

    for narrow in (acme.agent("dana"), acme.agent("max", scope="dev")):

        def answers(note_id, agent=narrow):
            return [
                *(agent.refusal(tool, note=note_id) for tool in ("pending", "keep", "drop", "read")),
                agent.stage_refusal(supersedes=note_id),
                agent.stage_refusal(provenance={"source": "a test", "parents": [note_id]}),
            ]

        assert answers(waiting) == answers(kept) == answers("20260101-nothing-00000000")


def test_an_agent_reaches_only_its_own_persons_waiting_notes(acme):
    theirs = acme.agent("lee").stage()["staged"]
    dana = acme.agent("dana")

    for tool in ("pending", "keep", "drop", "read"):
        assert dana.refusal(tool, note=theirs) == dana.refusal(tool, note="00000000")
    assert dana.call("keep", note="all") == "Not kept: none of your notes is waiting."
    assert acme.agent("lee", agent="other").call("pending", note=theirs)["label"].startswith("Not yet Memory")


def test_a_yes_leaves_a_colleagues_twin_waiting_where_it_would_add_something(acme):
    dana, lee = acme.agent("dana"), acme.agent("lee")
    lasting, steering = (
        lee.stage("Freeze", "No deploys.")["staged"],
        lee.stage("Rule", "Review all.", tags="directive")["staged"],
    )
    old = dana.remember("Deploy day", "Tuesdays.")
    retagged = lee.stage("Deploy day", "Tuesdays.", tags="lee", supersedes=old)["staged"]

    dana.remember("Freeze", "No deploys.", ttl="1h")
    dana.remember("Rule", "Review all.")
    dana.remember("Deploy day", "Tuesdays.", tags="dana", supersedes=old)

    assert {note["id"] for note in lee.call("pending")["notes"]} == {lasting, steering, retagged}
    assert "Conflict" in lee.call("keep", note=retagged)
    lee.call("keep", note=lasting)
    assert lee.found("freeze") == [lasting]


def test_each_retagging_of_a_note_is_judged_by_itself(acme):
    dana = acme.agent()
    old = dana.remember("Deploy day", "Tuesdays.")

    def retag(tag):
        return dana.stage("Deploy day", "Tuesdays.", tags=tag, supersedes=old)["staged"]

    first, second = retag("a"), retag("b")
    assert first != second == retag("b")
    dana.call("drop", note=first, reason="Not that tag.")

    assert "Not that tag." in dana.stage_refusal("Deploy day", "Tuesdays.", tags="a", supersedes=old)
    assert retag("c") not in (first, second)


def test_a_global_note_stays_global_on_a_projects_connection(acme):
    web = acme.agent(project="acme/web")
    old = acme.agent().remember("Deploy day", "Tuesdays.")

    assert web.call("retrieve", query="deploy")["results"][0]["global"] is True
    assert web.stage("Deploy day", "Tuesdays.")["staged"] == old
    edit = web.remember("Deploy day", "Fridays.", supersedes=old)
    assert acme.agent(project="acme/db").found("deploy") == [edit]


def test_a_conflict_does_not_quote_text_that_has_expired(acme):
    dana, lee = acme.agent("dana"), acme.agent("lee")
    old = dana.remember()
    late = lee.stage(supersedes=old)["staged"]
    rival = dana.remember("Brief", "Quokkas only.", supersedes=old, ttl="1h")
    acme.installation.sql(f"UPDATE notes SET expires_at = now() WHERE id = '{rival}'")

    said = lee.call("keep", note=late)

    assert "Conflict" in said and "Quokkas" not in said


def test_staging_an_edit_of_a_charter_does_not_promise_a_yes_in_the_chat(acme):
    dana = acme.agent()
    charter = acme.person("dana").yes(dana.stage(tags="charter")["staged"])["id"]

    assert "verified yes" in dana.stage(supersedes=charter)["say"]
    assert "keep all" not in dana.call("pending")["say"]


def test_a_yes_is_for_the_partition_in_which_the_note_was_shown(acme):
    staged, keeper = acme.agent().stage()["staged"], acme.person("max")
    keeper.post("/moves", notes=[staged], partition="shared", store="knowledge")

    answer = keeper.http.post(f"/notes/{staged}/keep", json={"partition": "dev"})

    assert answer.status_code == 409 and "has moved to `shared`" in answer.text


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_chat_cap_counts_the_tenants_own_day(company, zone):
    """These two are 25 hours apart, so at any time one of them has another date than UTC."""
    acme = company(time_zone=zone)
    acme.agent().remember()
    assert acme.installation.sql(
        f"SELECT day = (kept_at AT TIME ZONE '{zone}')::date FROM chat_keeps JOIN notes USING (tenant_id) "
        f"WHERE tenant_id = '{acme.id}'"
    ) == [(True,)]
