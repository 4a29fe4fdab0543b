"""Reports, grants and gates, through the API."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tenants.directory.config import TenantConfig
from tenants.errors import Invalid
from tenants.inputs import parse
from tests.support.issuer import AUDIENCE, Issuer
from tests.support.trust import (
    SEAT,
    by_api,
    coder,
    event,
    grant,
    levels,
    reinstate,
    report,
    standing,
    workload_key,
)

GATES = {
    "auto-merge": {"class": "merge-code", "level": 2},
    "deploy-prod": {"class": "publish", "level": 2},
    "bulk-import": {"class": "stage", "level": 3},
}


def status(person, *words, **more):
    return person.http.post("/trust/events", json=event(*words, **more)).status_code


def test_nobody_vouches_for_their_own_seat_and_only_some_can_freeze_one(company):
    acme = company(trust_reporters=["key:ci"])
    coder(acme)
    dana, lee, pat, ana = (acme.person(name) for name in ("dana", "lee", "pat", "ana"))
    ci, other = (by_api(acme, workload_key(pat, name)) for name in ("ci", "other"))
    agent = by_api(acme, acme.token("lee", ["backend", "platform"]))
    callers = (dana, lee, pat, ana, ci, other, agent)

    for kind, allowed in (
        ("success", [lee, pat, ci]),
        ("halt", [lee, pat, ci]),
        ("failure", [dana, lee, pat, ci]),
        ("violation", [dana, pat, ci]),
    ):
        assert [status(who, kind) for who in callers] == [200 if who in allowed else 403 for who in callers]
    assert (status(ci, "success", seat="key:ci"), status(ci, "failure", seat="key:ci")) == (403, 200)


def test_a_workload_is_named_within_its_provider(company):
    acme = company()
    coder(acme)
    with Issuer() as one, Issuer() as other:
        issuers = {"ci": one, "lab": other}
        acme.configure(
            [
                {"id": name, "issuer": i.url, "audience": AUDIENCE, "for": "workloads"}
                for name, i in issuers.items()
            ],
            members=[*acme.config["members"], *({"provider": name} for name in issuers)],
            teams=acme.config["teams"] | {name: {"everyone": True, "provider": name} for name in issuers},
            trust_reporters=["ci:repo:acme/api"],
        )
        named, namesake = (by_api(acme, i.token("repo:acme/api", []), "job") for i in issuers.values())
        assert (status(named, "success"), status(namesake, "success")) == (200, 403)
        # Another of its own agent names is still itself.
        own = named.get("/trust/scorecard")["reference"]
        named.http.headers["Keepgate-Agent"] = "another"
        assert status(named, "success", seat=own) == 403


def test_a_report_sent_again_counts_once_even_when_the_two_race(acme):
    coder(acme)
    lee, pat = acme.person("lee"), acme.person("pat")
    with ThreadPoolExecutor(6) as threads:
        cards = list(threads.map(lambda _: report(lee, "success", id="run 7"), range(6)))
    assert sum(card["new"] for card in cards) == standing(pat)["score"] == 1
    assert status(lee, "failure", id="run 7") == 409
    assert report(pat, "success", id="run 7")["new"]

    report(pat, "violation", id="incident")
    reinstate(pat, "merge-code")
    assert not report(pat, "violation", id="incident")["classes"]["merge-code"]["frozen"]


def test_the_ledger_holds_no_words_of_a_report_and_a_reason_is_screened(acme):
    coder(acme)
    lee = acme.person("lee")
    report(lee, "failure", id="quokka-run", reason="The quokka job used postgres://app:hunter2secret@db/x")

    assert "quokka" not in str(acme.ledger(action="trust.reported"))
    reasons = {
        name: acme.person(name).get("/trust/events", seat=SEAT)["events"][0]["reason"]
        for name in ("lee", "dana", "pat", "sam", "ana")
    }
    assert reasons["lee"] == reasons["dana"] == reasons["pat"] and "quokka job" in reasons["lee"]
    assert "hunter2secret" not in reasons["lee"] and reasons["sam"] is reasons["ana"] is None
    assert by_api(acme, acme.token("dana"), "coder").get("/trust/events")["events"][0]["reason"] is None


def test_a_gate_opens_only_to_a_level_that_is_earned_and_granted(company):
    acme = company(gates=GATES)
    dana, lee, pat = coder(acme), acme.person("lee"), acme.person("pat")
    askers = (pat, lee, by_api(acme, workload_key(pat, "ci")), by_api(acme, acme.token("dana")))

    def why_not(gate="auto-merge"):
        first, *rest = (asker.get(f"/gates/{gate}", seat=SEAT) for asker in askers)
        assert rest == [first] * 3
        return None if first["passes"] else first["why"]

    assert why_not() == "L2 in `merge-code` is not earned or granted"
    report(lee, "success", times=5)
    assert why_not() == "L2 in `merge-code` is not granted"
    grant(pat, "merge-code", "L3")
    assert why_not() is None
    pack = dana.call("bootpack")
    assert "**auto-merge** needs merge-code at L2. Open to you." in pack
    assert "**deploy-prod** needs publish at L2. Closed to you" in pack
    assert (
        pack.index("## Gates")
        < pack.index("## Walls")
        < pack.index("- merge-code: L2")
        < pack.index("## Memory")
    )
    assert dana.call("handoff", usage=5, trigger="planned")["recorded"]["levels"] == levels(pat)
    assert (
        acme.installation.sql(f"SELECT levels->>'merge-code' FROM handoffs WHERE tenant_id = '{acme.id}'")[0][
            0
        ]
        == "2"
    )
    assert "never passes L1" in why_not("deploy-prod")

    pat.http.put("/suspensions/dana").raise_for_status()
    assert lee.get("/gates/auto-merge", seat=SEAT)["why"] == "dana is suspended"
    pat.http.delete("/suspensions/dana").raise_for_status()
    report(pat, "violation")
    assert why_not() == "`merge-code` is frozen"
    for gate, seat in (("nothing", SEAT), ("auto-merge", "dana/typo"), ("auto-merge", "nobody/coder")):
        assert pat.http.get(f"/gates/{gate}", params={"seat": seat}).status_code == 404


def test_a_tenant_with_no_gate_is_told_how_to_set_one(acme):
    answer = acme.person("pat").http.get("/gates/auto-merge")
    assert answer.status_code == 404 and "keepgate tenant set gates." in answer.json()["detail"]


def test_many_gates_keep_the_boot_pack_within_its_budget(company):
    dana = coder(company(gates={f"gate-{n}": "merge-code:2" for n in range(200)}))
    for budget in (200, 1000, 16_000):
        pack = dana.call("bootpack", budget=budget)
        assert len(pack.encode()) <= budget and pack == dana.call("bootpack", budget=budget)
    assert "gate-0" in pack and "## Last handoff" in pack


def test_a_key_can_be_granted_a_level_before_its_first_call(acme):
    pat = acme.person("pat")
    key = workload_key(pat, "nightly")
    grant(pat, "merge-code", 0, seat="key:nightly", expires="1d")
    assert "- merge-code: L0" in acme.agent(token=key).call("bootpack")
    assert grant(pat, "merge-code", "default", seat="key:nightly")["classes"]["merge-code"]["level"] == 1


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"class": "publish", "level": 2}, "never passes L1"),
        ({"class": "read", "level": 0}, "Report a violation"),
        ({"level": 4}, "`level` must be 0, 1, 2, 3 or `default`."),
        ({"level": True}, "`level` must be 0"),
        ({"class": "deploy"}, "merge-code"),
        ({"seat": "dana"}, "is not a seat"),
    ],
)
def test_a_grant_that_cannot_hold_is_refused(acme, wrong, words):
    given = {"seat": SEAT, "class": "merge-code", "level": 2} | wrong
    answer = acme.person("pat").http.post("/trust/grants", json=given)
    assert answer.is_client_error and words in answer.json()["detail"]


@pytest.mark.parametrize(
    "wrong",
    [{"gates": {"g": gate}} for gate in ("publish", "publish:0", {"class": "x", "level": 1}, None)]
    + [{"trust_reporters": ["ci"]}],
)
def test_a_configuration_names_what_is_wrong_with_a_gate_or_a_reporter(wrong):
    with pytest.raises(Invalid, match=next(iter(wrong))):
        parse(TenantConfig, {"id": "acme", **wrong})


def test_trust_is_no_window_on_a_partition(company):
    acme = company(gates=GATES)
    writer, pat, sam = coder(acme, "max"), acme.person("pat"), acme.person("sam")
    narrowed, lee = coder(acme, "max", scope="dev"), acme.person("lee")
    own = by_api(acme, acme.token("max"), "coder")
    own.http.headers["Keepgate-Scope"] = "dev"
    seat = "max/coder"

    def seen():
        paths = ("/trust/scorecard", "/trust/events", "/trust/timeline", "/gates/bulk-import")
        answers = [who.http.get(path, params={"seat": seat}).text for who in (lee, own) for path in paths]
        return [*answers, lee.get("/trust/seats"), narrowed.call("bootpack")]

    before = seen()
    sam.yes(writer.stage(partition="ops")["staged"])
    assert seen() == before
    grant(pat, "stage", 3, seat)
    before = seen()
    for _ in range(8):
        sam.yes(writer.stage(partition="ops")["staged"])
    sam.no(writer.stage(partition="ops")["staged"])

    assert seen() == before
    assert narrowed.call("handoff", usage=1, trigger="other")["recorded"]["levels"]["stage"] == 2
    assert standing(pat, "stage", seat)["score"] == standing(sam, "stage", seat)["score"] == 17.5
    assert pat.get("/gates/bulk-import", seat=seat)["passes"] and "- stage: L3" in writer.call("bootpack")


def test_an_agent_learns_nothing_of_a_colleagues_seat(acme):
    acme.person("lee").no(coder(acme).stage()["staged"])
    agent = by_api(acme, acme.token("lee"))
    assert agent.get("/trust/seats")["seats"] == []
    for path in ("/trust/scorecard", "/trust/events", "/trust/timeline"):
        real, unknown = (agent.http.get(path, params={"seat": seat}) for seat in (SEAT, "nobody/coder"))
        assert real.status_code == 403 and real.text == unknown.text
    assert acme.person("ivy").get("/trust/events", seat=SEAT)["events"][0]["note"] is None


def test_seats_and_events_come_in_pages(acme):
    lee = acme.person("lee")
    for name in ("c", "a", "b"):
        coder(acme, agent=name)
        report(lee, "success", seat=f"dana/{name}", times=3)

    def pages(path, what, **params):
        page = lee.get(path, limit=2, **params)
        return page[what] + (
            pages(path, what, **params | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
        )

    assert [card["seat"] for card in pages("/trust/seats", "seats")] == ["dana/a", "dana/b", "dana/c"]
    assert (
        pages("/trust/events", "events", seat="dana/a") == lee.get("/trust/events", seat="dana/a")["events"]
    )
    days = lee.get("/trust/timeline", seat="dana/a", days=3)["days"]
    assert days[0]["classes"]["merge-code"]["score"] == 0
    assert days[-1]["classes"]["merge-code"] == standing(lee, seat="dana/a")
