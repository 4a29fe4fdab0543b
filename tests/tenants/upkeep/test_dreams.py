"""Dreams with no model: what they propose, what a yes or a no does, and taking a run back."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tenants.directory.roster import Roster
from tenants.upkeep.dreams import schedule
from tenants.upkeep.runs.jobs import Upkeep
from tests.benchmarks.upkeep import seeded
from tests.support import gateways
from tests.support.gateways import until
from tests.support.rollbacks import assert_sound, memory, roll_back
from tests.support.shared import shared_data
from tests.support.tainted import WEB
from tests.support.terminal import cli
from tests.support.upkeep import (
    BACKUPS,
    BACKUPS_AGAIN,
    RETRIES,
    UNRELATED,
    age,
    counted,
    dream,
    handles,
    keep_all,
    report,
    twins,
)


def kept_files(acme):
    return {path: text for path, text in acme.files().items() if path[0] != "_"}


def test_one_yes_keeps_a_merge_and_archives_its_sources_and_the_run_rolls_back(acme):
    dana, lee = acme.agent(), acme.person("lee")
    sources = [
        dana.remember("Backups", BACKUPS_AGAIN, tags="db", priority="high"),
        dana.remember("Backups (copy)", BACKUPS, tags="ops", kind="fact"),
        dana.remember("Database backups", BACKUPS, store="decisions"),
    ]
    stale, sound = dana.remember("Lunch", UNRELATED), dana.remember("Retries", RETRIES)
    age(acme, [stale], 400)
    before, files = report(lee), kept_files(acme)

    run = dream(lee)

    merge, forget = run["proposals"]
    assert (merge["kind"], merge["sources"], merge["status"]) == ("merge", handles(sources), "staged")
    assert (forget["kind"], forget["sources"]) == ("forget", handles([stale]))
    assert memory(lee) == {*sources, stale, sound} and report(lee)["score"] == run["score_before"]
    assert acme.ledger(action="dream.started")[0]["seq"] == run["position"]
    assert dream(lee)["proposals"] == []

    keep_all(lee, run)
    note = lee.get(f"/notes/{merge['note']}")
    assert memory(lee) == {merge["note"], sound}
    assert (note["title"], note["body"].count("Snapshots"), note["tags"]) == ("Backups", 1, ["db", "ops"])
    assert (note["priority"], note["kind"], note["provenance"]["source_kind"]) == ("high", "fact", "tool")
    assert sorted(handles(note["provenance"]["parents"])) == sorted(handles(sources))
    after = report(lee, dream=run["run"])
    assert after["score"] > after["before"]["score"] == before["score"]

    roll_back(lee, run=run["run"])
    assert kept_files(acme) == files and set(dana.found("billing database")) == set(sources)
    assert {key: report(lee)[key] for key in ("parts", "findings")}.items() <= before.items()
    assert {each["status"] for each in lee.get(f"/dreams/{run['run']}")["proposals"]} == {"rolled-back"}
    assert "keepgate" not in cli(lee, "dream", "--show", run["run"]).said()
    assert_sound(acme)


def test_the_score_after_a_run_is_the_one_that_its_yeses_bring(acme):
    dana, lee = acme.agent(), acme.person("lee")
    twins(dana), dana.remember("Retries", RETRIES, tags="x"), age(acme, [dana.remember()], 400)
    run = dream(lee)
    keep_all(lee, run)
    assert run["score_before"] < run["score_after"] == report(lee)["score"]


def test_rolling_a_run_back_takes_what_waits_and_leaves_a_note_that_only_claims_the_run(acme):
    dana, lee = acme.agent(), acme.person("lee")
    sources, run = twins(dana), dream(lee)
    claimer = dana.remember(provenance={"source": "a test", "run": run["run"]})

    assert (
        acme.person("sam", ["sre"]).http.post("/rollbacks/preview", json={"run": "run_0"}).status_code == 404
    )
    done = roll_back(lee, run=run["run"].upper())

    assert [note["id"] for note in done["withdraw"]] == [run["proposals"][0]["note"]]
    assert memory(lee) == {*sources, claimer}
    assert acme.ledger(action="rollback.applied")[0]["data"]["run"] == run["run"]


def test_a_keepers_no_is_remembered_until_it_is_lifted(acme):
    dana, lee = acme.agent(), acme.person("lee")
    twins(dana), age(acme, [dana.remember()], 400)
    proposals = dream(lee)["proposals"]
    for each in proposals:
        lee.no(each["note"])

    assert dream(lee)["proposals"] == [] and not counted(report(lee)).keys() & {"stale", "duplicate"}
    lee.post(f"/notes/{proposals[0]['note']}/lift")
    assert [each["kind"] for each in dream(lee)["proposals"]] == ["merge"]


def test_notes_with_other_figures_are_a_contradiction_and_the_newest_figure_stands(acme):
    dana, lee = acme.agent(), acme.person("lee")
    dana.remember("Retries", RETRIES), dana.remember("Retries", RETRIES.replace("30", "45"))
    [proposal] = dream(lee)["proposals"]
    note = lee.get(f"/notes/{proposal['note']}")
    assert (proposal["kind"], note["body"]) == ("contradiction", RETRIES.replace("30", "45"))


def test_no_proposal_takes_in_a_note_that_expires_or_a_record_of_an_outside_store(acme):
    dana, lee = acme.agent(), acme.person("lee")
    dana.remember("Retries", RETRIES), dana.remember("Retries", f"{RETRIES} The code is 4711.", ttl="1h")
    bodies = BACKUPS, BACKUPS_AGAIN
    records = [dana.remember("Backups", body, tags=f"slot/mem0/{n:024}") for n, body in enumerate(bodies)]
    age(acme, records, 400)
    assert dream(lee)["proposals"] == [] and counted(report(lee))["duplicate"] == 1


def test_an_agent_is_not_told_how_far_the_ledger_has_come(acme):
    assert not any("position" in acme.agent().call("dream", step=step) for step in ("eval", "run"))


def test_a_tenants_runs_wait_behind_its_own_and_not_in_front_of_anothers():
    async def work():
        upkeep, going = Upkeep(None), []

        async def one(tenant):
            async with upkeep.turn(tenant):
                going.append(tenant)
                await asyncio.sleep(0.01)
                return list(going)

        first, *_ = await asyncio.gather(*map(one, "aaaaab"))
        assert first == ["a", "a", "b"] and len(going) == 6

    gateways.run(work())


def test_no_proposal_crosses_a_partition_or_a_project_or_touches_a_directive(acme):
    dana, most = acme.agent(), acme.person("max")
    dana.remember("Backups", BACKUPS)
    dana.remember("Backups", BACKUPS_AGAIN, project="acme/ferries")
    most.yes(dana.stage("Backups", BACKUPS, partition="shared")["staged"])
    most.yes(dana.stage("Backup rule", BACKUPS, tags="directive")["staged"])
    assert dream(most)["proposals"] == []


def test_a_merge_inherits_taint_and_an_agents_run_needs_a_persons_yes_like_any_note(acme):
    dana, lee, ivy = acme.agent(), acme.person("lee"), acme.agent("ivy")
    clean = dana.remember("Backups", BACKUPS)
    tainted = lee.yes(dana.stage("Backups", BACKUPS_AGAIN, WEB)["staged"])["id"]

    run = ivy.call("dream", step="run")

    [proposal] = run["proposals"]
    assert proposal["status"] == "held" and "backups" not in str(run).lower()
    assert memory(lee) == {clean, tainted}
    assert lee.get(f"/dreams/{run['run']}")["proposals"][0]["title"] == "Backups"
    assert "no such run" in dana.refusal("dream", step="run", run=run["run"])
    assert acme.agent(access="read").refusal("dream", step="run").startswith("DENIED")
    assert dana.refusal("dream", step="run", scope="ops").startswith("SCOPE WALL")


def test_runs_that_race_propose_each_merge_once(acme):
    twins(acme.agent())
    people = [acme.person(user) for user in ("lee", "dana", "max", "ivy")]
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda person: person.http.post("/dreams", json={}), people))
    assert {answer.status_code for answer in answers} <= {200, 409}
    assert sum(len(answer.json().get("proposals", ())) for answer in answers) == 1


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"upkeep": {"proposals": 1}}, "upkeep.proposals"),
        ({"limits": {"waiting_per_person": 1}}, "waiting_per"),
    ],
)
def test_a_run_stops_at_a_limit_and_says_which(company, config, words):
    acme = company(**config)
    age(acme, [acme.agent().remember() for _ in range(2)], 400)
    run = dream(acme.person("lee"))
    assert len(run["proposals"]) == 1 and words in run["notices"][0]


def test_a_run_whose_replica_died_shows_as_failed_and_holds_up_no_other(acme):
    lee = acme.person("lee")
    run = dream(lee)["run"]
    acme.installation.sql(f"UPDATE upkeep_runs SET state = 'running' WHERE id = '{run}'")
    assert "under way in dev" in lee.http.post("/dreams", json={}).json()["detail"]
    acme.installation.sql(f"UPDATE upkeep_runs SET alive_at = now() - interval '3 min' WHERE id = '{run}'")
    assert lee.get(f"/dreams/{run}")["state"] == "failed" and dream(lee)


def test_a_scheduled_dream_runs_once_however_many_replicas_try_and_only_stages(acme):
    sources, lee = twins(acme.agent()), acme.person("lee")
    acme.configure(upkeep={"schedule": "weekly", "mode": "deep"})
    [listed] = until(lambda: [run for run in lee.get("/dreams")["runs"] if run["state"] == "done"])

    async def another_replica(vault):
        walls = (await Roster(vault).current())[acme.id]
        await schedule.attempt(Upkeep(vault), walls, schedule.due_run(walls, datetime.now(UTC)))

    acme.installation.with_vault(another_replica)
    run = lee.get(f"/dreams/{listed['run']}")
    assert len(acme.ledger(action="dream.started")) == 3 and memory(lee) == set(sources)
    assert run["notices"] == ["dev: Fell back to light: no model provider is configured."]
    assert lee.get(f"/notes/{run['proposals'][0]['note']}")["author"] == "keepgate/dream"
    keep_all(lee, run)
    assert_sound(acme)


def test_the_commands_score_dream_compare_and_roll_back(acme):
    sources, lee = twins(acme.agent()), acme.person("lee")
    assert f"dev  {sources[1][-8:]}  Backups: it is" in lee.cli("eval").stdout

    said = lee.cli("dream", "--mode", "deep", "--partition", "dev").stdout
    run, proposal = said.split()[0], lee.cli_json("dream", "--show", said.split()[0])["proposals"][0]
    assert "1 merge." in said and "Fell back to light: no model provider is configured." in said
    lee.yes(proposal["note"])

    assert re.search(rf"Before {run}: [\d.]+ \(\+", lee.cli("eval", "--dream", run).stdout)
    assert len(lee.cli_json("eval", "--trend", "-p", "dev")) == 3 and run in lee.cli("dream", "--list").stdout
    assert lee.cli("rollback", "--run", run, "--yes").returncode == 0 and memory(lee) == set(sources)
    assert "`mode` must be" in lee.cli("dream", "--mode", "heavy").stderr


@pytest.mark.long
def test_on_real_documents_with_seeded_faults(acme):
    found = seeded.measure(acme, shared_data("team-docs"), seed=1)
    assert found.recall >= 0.9 and found.precision >= 0.9
    assert found.stale_named == found.secrets_named == 1 and found.duplicates_named >= 0.9
    assert found.before == found.rolled_back < found.after and found.restored_exactly
