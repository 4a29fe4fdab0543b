"""A saved report or dream tells of nothing behind its reader's wall."""

from tests.support.trust import by_api
from tests.support.upkeep import dream, handles, named, report, twins


def test_the_api_tells_a_person_how_far_the_ledger_had_come_and_tells_no_agent(acme):
    def views(caller):
        scored, dreamt = report(caller), dream(caller)
        saved = caller.get(f"/reports/{scored['report']}"), caller.get(f"/dreams/{dreamt['run']}")
        return [scored, dreamt, *saved, *caller.get("/dreams")["runs"]]

    assert not any("position" in view for view in views(by_api(acme, acme.token("dana"), "coder")))
    assert all(view["position"] > 0 for view in views(acme.person("dana")))


def test_a_note_that_has_moved_behind_a_wall_is_left_out_of_the_runs_that_named_it(acme):
    dana, lee, both = acme.agent("dana"), acme.person("lee"), acme.person("max")
    first, second = twins(dana)
    scored, run = report(lee)["report"], dana.call("dream", step="run")["run"]

    both.post("/moves", notes=[first], partition="ops", store="knowledge")

    seen = [lee.get(f"/reports/{scored}"), lee.get(f"/dreams/{run}")]
    seen += [dana.call("dream", step="eval", run=scored), dana.call("dream", step="run", run=run)]
    assert first[-8:] not in str(seen) and seen[1]["proposals"][0]["sources"] == handles([second])
    assert named(both.get(f"/reports/{scored}"), "duplicate") == {second}
    assert both.get(f"/dreams/{run}")["proposals"][0]["sources"] == handles([first, second])
