import subprocess
import sys

import pytest

import keepgate
from keepgate import AsyncKeepgate, Keepgate, Source
from tests.support.stores import PLACE, client

NOTE = ("Ferries", "Ferries sail daily from the north pier.")


def test_a_note_is_staged_kept_found_and_read(acme):
    dana, lee = client(acme, agent="billing", project="acme/ferries"), client(acme, "lee")
    staged = dana.stage(*NOTE, **PLACE, source=Source("the timetable", run="r1"), tags="boats", ttl="30d")
    assert (staged.status, lee.retrieve("ferries").results) == ("staged", [])
    acme.person("lee").yes(staged.id)

    found = lee.retrieve("ferries", scope="dev")
    note = lee.read(found.results[0].pointer)
    assert (note.body, note.author, note.project, note.tags) == (
        NOTE[1],
        "dana/billing",
        "acme/ferries",
        ["boats"],
    )
    assert note.provenance.run == "r1" and note.expires > note.written
    assert lee.outcome(found.rid, "approved") == [each.id for each in lee.notes("dev")] == [staged.id]
    assert dana.status().agent == "billing"


def test_a_search_can_choose_its_layer(acme):
    agent, dana = acme.agent(), client(acme)
    own = agent.remember("Ferries", "I prefer the early ferries.", partition="personal", store="notes")
    team = agent.remember(*NOTE)
    agent.call("journal", text="I misread when ferries sail.")

    found = {
        layer: dana.retrieve("ferries", layer=layer).results for layer in ("work", "personal", "journal")
    }
    assert [hit.id for hit in (*found["work"], *found["personal"])] == [team, own]
    assert ["not Memory" in hit.label for hit in found["journal"]] == [True]


def test_the_async_client_does_the_same(acme, portal):
    async def work():
        async with AsyncKeepgate(
            f"{acme.gateway.url}/mcp/{acme.id}", token=lambda: acme.token("dana")
        ) as dana:
            staged = await dana.stage(*NOTE, **PLACE, source="the timetable")
            acme.person("lee").yes(staged.id)
            return [
                staged.id,
                (await dana.retrieve("ferries")).results[0].id,
                *[n.id async for n in dana.notes()],
            ]

    first, *rest = portal.call(work)
    assert rest == [first, first]
    assert {name for name in vars(Keepgate) if name[0] != "_"} <= vars(AsyncKeepgate).keys()


def test_each_refusal_is_its_own_error_and_a_persons_token_is_one(acme):
    dana, url = client(acme), acme.gateway.url
    refusals = {
        keepgate.ScopeWall: lambda: dana.retrieve("x", scope=["ops"]),
        keepgate.NotFound: lambda: dana.read("0" * 8),
        keepgate.OverLimit: lambda: dana.retrieve("x", k=1000),
        keepgate.Unauthenticated: acme.enter_context(Keepgate(url, token="wrong", tenant=acme.id)).status,
        keepgate.Denied: acme.enter_context(
            Keepgate(url, token=acme.token("lee", person=True), tenant=acme.id)
        ).status,
        keepgate.Misconfigured: lambda: Keepgate("http://keepgate.example.com", token="t"),
    }
    for error, call in refusals.items():
        with pytest.raises(error):
            call()


def test_the_package_imports_nothing_of_the_server_nor_any_store():
    listing = "import sys, keepgate, keepgate.mem0; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())
    assert not loaded & {"sqlalchemy", "starlette", "asyncpg", "mcp", "mem0", "langgraph", "gateway.app"}


def test_the_options_of_a_url_narrow_it_as_they_do_an_mcp_client(acme):
    url = f"{acme.gateway.url}/mcp/{acme.id}"
    with Keepgate(f"{url}?access=read", token=acme.token("dana"), project="予約") as dana:
        assert dana.status().project == "予約"
        with pytest.raises(keepgate.Denied):
            dana.stage(*NOTE, **PLACE, source="the timetable")
    with pytest.raises(keepgate.Misconfigured, match="not a connection option"):
        Keepgate(f"{url}?scopes=dev", token="any")
