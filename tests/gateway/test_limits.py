"""Each limit lets its last allowed value through, and refuses the next by name, at both doors."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.clients import http_client, note

SOURCE = {"source": "a test"}
JSON = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def staging(**fields):
    return "stage", "/notes", {"note": note(**fields), "provenance": SOURCE}


def searching(**fields):
    return "retrieve", "/search", {"query": "deploy", **fields}


def words(count):
    return [f"w{n}" for n in range(count)]


LIMITS = {
    "title": (
        staging(title="語" * 200),
        staging(title="語" * 201),
        "`note.title` is over the limit of 200 characters",
    ),
    "body": (
        staging(body="é" * 32_768),
        staging(body="é" * 32_768 + "."),
        "`note.body` is over the limit of 64 KiB",
    ),
    "tags": (staging(tags=words(32)), staging(tags=words(33)), "`note.tags` is over the limit of 32"),
    "tags as text": (
        staging(tags=",".join(words(32))),
        staging(tags=",".join(words(90_000))),
        "`note.tags` is over the limit of 32",
    ),
    "ttl": (
        staging(ttl="10y"),
        staging(ttl="11y"),
        "`note.ttl` is outside the limit of 1 second to 10 years",
    ),
    "no ttl": (staging(ttl=1), staging(ttl=0), "`note.ttl` is outside the limit of 1 second to 10 years"),
    "query": (
        searching(query="q" * 4096),
        searching(query="q" * 4097),
        "`query` is over the limit of 4,096 characters",
    ),
    "most budget": (
        searching(budget=32_000),
        searching(budget=32_001),
        "`budget` is over the limit of 32,000",
    ),
    "least budget": (searching(budget=200), searching(budget=199), "`budget` is under the limit of 200"),
    "most k": (searching(k=20), searching(k=10**30), "`k` is over the limit of 20"),
    "least k": (searching(k=1), searching(k=0), "`k` is under the limit of 1"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_value_past_its_limit_is_refused_by_name(acme, limit):
    (tool, path, allowed), (_, _, past), said = LIMITS[limit]
    dana, person = acme.agent(), acme.person()

    dana.call(tool, **allowed)
    person.post(path, **allowed)

    assert dana.refusal(tool, **past).startswith(f"REFUSED: {said}")
    problem = person.http.post(path, json=past)
    assert (problem.status_code, problem.json()["code"]) == (400, "over_limit")
    assert problem.json()["detail"].startswith(said)


def test_more_than_64_parents_are_refused_by_name(acme):
    dana = acme.agent()
    parent = dana.remember()

    dana.stage(provenance=SOURCE | {"parents": [parent] * 64})

    assert "`provenance.parents` is over the limit of 64" in dana.stage_refusal(
        provenance=SOURCE | {"parents": [parent] * 65}
    )


@pytest.fixture(params=["/mcp/{}", "/api/v1/tenants/{}/search"])
def send(request, acme):
    with http_client(acme.token("dana"), headers=JSON) as http:
        yield lambda body: http.post(acme.gateway.url + request.param.format(acme.id), content=body)


def test_a_body_over_a_mebibyte_is_refused_however_it_is_sent(send):
    assert send(b"{}".ljust(2**20)).status_code == 400
    for body in (b"{}".ljust(2**20 + 1), b" " * (5 * 2**20), iter([b" " * 2**18] * 5)):
        answer = send(body)
        assert answer.status_code == 413 and "1 MiB" in answer.text


@pytest.mark.parametrize("depth", [33, 1000, 400_000])
def test_json_deeper_than_32_is_refused(send, depth):
    assert "JSON depth" not in send("[" * 32 + '"' + "[{" * 50 + '"' + "]" * 32).text
    answer = send("[" * depth + "]" * depth)
    assert answer.status_code == 400 and "JSON depth is over the limit of 32" in answer.text


def test_deep_json_inside_a_string_is_refused_too(acme):
    deep = '{"title":' + "[" * 100_000 + "]" * 100_000 + "}"
    assert (
        acme.agent().refusal("stage", note=deep, provenance=json.dumps(SOURCE)).startswith("REFUSED: `note`")
    )


def test_waiting_per_person_holds_under_a_race_and_spares_colleagues(company):
    acme = company(limits={"waiting_per_person": 3})
    dana = acme.agent()
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(lambda _: dana.raw("stage", note=note(), provenance=SOURCE), range(8)))

    assert sum(not result.is_error for result in results) == 3
    assert all("`waiting_per_person`" in result.content[0].text for result in results if result.is_error)
    acme.agent("lee").stage()
    dana.call("keep", note="all")
    assert dana.stage()["status"] == "staged"


def test_a_full_tenant_refuses_new_notes_and_still_serves(company):
    acme = company(limits={"notes": 2})
    dana = acme.agent()
    kept = dana.remember("Deploy day", "We deploy on Tuesdays.")
    dana.stage()

    assert "limit `notes`" in acme.agent("lee").stage_refusal()
    assert dana.stage("Deploy day", "We deploy on Tuesdays.")["staged"] == kept
    assert len(acme.ledger(action="note.staged")) == 2


def test_calls_per_minute_is_per_person_across_doors(company):
    acme = company(limits={"calls_per_minute": 5})
    dana = acme.person("dana")
    for _ in range(5):
        dana.get("/status")

    with http_client(acme.token("dana"), headers=JSON) as http:
        answers = [
            dana.http.get("/status"),
            http.post(f"{acme.gateway.url}/mcp/{acme.id}?agent=new", json={}),
        ]

    for answer in answers:
        assert answer.status_code == 429 and "`calls_per_minute`" in answer.text
        assert 1 <= int(answer.headers["retry-after"]) <= 60
    assert acme.person("lee").get("/status")["person"] == "lee"


def test_a_tenant_that_sets_no_limit_has_the_documented_ones(acme):
    assert (
        acme.person("pat").get("/walls")["settings"]["limits"].items()
        >= {
            "calls_per_minute": 6000,
            "chat_keeps_per_day": 50,
            "waiting_per_person": 1000,
            "notes": 1_000_000,
            "lapse_days": 30,
            "receipt_days": 400,
        }.items()
    )
