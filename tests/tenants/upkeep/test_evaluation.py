from tests.support.rollbacks import memory
from tests.support.upkeep import (
    BACKUPS,
    RETRIES,
    UNRELATED,
    age,
    counted,
    handles,
    named,
    report,
    twins,
)

LEAK = "Connect with postgres://app:hunter2pass@db/x to read the replica."


def test_a_report_names_each_kind_of_fault_and_changes_nothing(acme):
    dana, lee = acme.agent(), acme.person("lee")
    _, copy = twins(dana, tags="db")
    old, unserved = dana.remember("Lunch", UNRELATED, tags="x"), dana.remember(tags="x")
    used, untagged = dana.remember("Retries", RETRIES, tags="x"), dana.remember()
    charter = lee.yes(dana.stage(tags="charter")["staged"])["id"]
    long = dana.remember(body="A long story. " * 40, tags="x")
    leaked, waiting = dana.stage(body=LEAK)["staged"], dana.stage()["staged"]
    missed = dana.remember(tags="x")
    acme.installation.sql(f"UPDATE notes SET body = '{LEAK}' WHERE id = '{missed}'")
    age(acme, [old, used, charter], 200), age(acme, [unserved], 40), age(acme, [waiting], 8)
    dana.call("read", note=used), lee.get(f"/notes/{old}")
    dana.found("zeppelin", scope="dev")
    before = memory(lee), acme.ledger(action="note.archived")

    found = report(lee, scope=["dev"])

    assert {rule: {each[-8:] for each in named(found, rule)} for rule in counted(found)} == {
        "secret": set(handles([leaked, missed])),
        "duplicate": {copy[-8:]},
        "stale": {old[-8:]},
        "never-served": set(handles([old, unserved])),
        "queue-age": {waiting[-8:]},
        "unanswered": set(),
        "coverage": {"decisions"[-8:]},
        "thin-summary": {long[-8:]},
        "missing-metadata": {untagged[-8:]},
    }
    assert found["score"] == round(sum(part["points"] for part in found["parts"]), 1) < 100
    assert "hunter2pass" not in str(found)
    assert (memory(lee), acme.ledger(action="note.archived")) == before
    assert dana.call("dream", step="eval", scope="dev")["score"] == found["score"]
    assert report(lee, scope=["dev"])["findings"] == found["findings"]


def test_an_old_document_and_a_note_that_keeps_failing_are_stale(acme):
    dana, lee = acme.agent(), acme.person("lee")
    dated = dana.remember(provenance={"source": "import: ./adr.md, dated 2017-06-30"})
    claimed = dana.remember(provenance={"source": "import: ./m.json, dated 2017-06-30; claimed: user sam"})
    failing = dana.remember("Retries", RETRIES)
    for _ in range(3):
        dana.call("outcome", rid=dana.call("read", note=failing)["rid"], verdict="denied")
    assert named(report(lee), "stale") == {dated, claimed, failing}


def test_reports_are_saved_and_each_reader_sees_the_trend_of_their_own_partitions(acme):
    dana, lee, most = acme.agent(), acme.person("lee"), acme.person("max")
    dana.remember("Backups", BACKUPS, tags="db")
    first = report(most)
    dana.remember("Database backups", BACKUPS, tags="db")
    most.yes(acme.agent("sam").stage("Pager", RETRIES, partition="ops")["staged"])
    second, walled = report(most), report(most, scope=["ops"])

    seen = lee.get(f"/reports/{second['report']}")
    own = report(lee)
    assert (seen["scope"], seen["notes"], second["notes"]) == (["dev", "shared"], 2, 3)
    assert [seen[key] for key in ("score", "findings")] == [own[key] for key in ("score", "findings")]
    assert [point["report"] for point in own["trend"]] == [first["report"], second["report"], own["report"]]
    assert own["trend"][0]["score"] > own["trend"][1]["score"]
    answers = [lee.http.get(f"/reports/{run}") for run in (walled["report"], "run_000000000000")]
    assert answers[0].status_code == 404 and answers[0].text == answers[1].text
    assert lee.http.post("/reports", json={"scope": ["ops"]}).json()["code"] == "scope_wall"


def test_a_question_is_shown_only_to_keepers_of_all_that_it_searched_and_never_with_its_asker(acme):
    acme.agent().remember("Backups", BACKUPS)
    for user in ("dana", "ivy"):
        acme.agent(user).found("zeppelin mooring", scope="dev")
    acme.agent("max").found("airship hangar", scope="dev,ops")
    acme.agent("dana").found("blimp")

    def asked(user):
        return {q["query"]: q["times"] for q in report(acme.person(user))["unanswered"]}

    assert asked("max") == {"zeppelin mooring": 2, "airship hangar": 1, "blimp": 1}
    assert (asked("lee"), asked("ivy"), asked("sam")) == ({"zeppelin mooring": 2}, {}, {})
    assert counted(report(acme.person("ivy")))["unanswered"] == 1
    assert "zeppelin" not in str(acme.agent("max").call("dream", step="eval"))
    assert report(acme.person("max"))["unanswered"][0].keys() == {
        "query",
        "partitions",
        "times",
        "last_asked",
    }


def test_an_agent_is_told_handles_and_nothing_of_a_colleagues_unkept_note(acme):
    dana = acme.agent()
    _, copy = twins(dana)
    theirs = acme.agent("ivy").stage("Replica", LEAK)["staged"]

    found = dana.call("dream", step="eval")

    assert named(found, "duplicate") == {copy[-8:]} and "backups" not in str(found).lower()
    assert counted(found)["secret"] == 1 and theirs[-8:] not in str(found)
    assert dana.call("dream", step="eval", run=found["report"])["report"] == found["report"]
