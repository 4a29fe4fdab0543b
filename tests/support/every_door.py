"""Asking every tool, route and page about some notes. The product's own lists say which there are.

Each function yields the door, what was asked of it, whether it answered or refused, and the whole reply.
"""

import re
from types import SimpleNamespace

from mcp import MCPError

from gateway.console.app import build_console
from gateway.mcp.tools import BY_NAME
from tenants.keyring import Keyring, new_secret
from tests.gateway.api.test_routes import ROUTES, filled
from tests.support.clients import note
from tests.support.signins import field
from tests.support.upkeep import answer, merge_of

QUERY = "ferry"
HOLD_ALL = "rules:\n- name: all\n  action: quarantine"
# They would take away what the other doors are asked about, or the right to ask.
DESTROYING = {
    *("POST /notes/{note}/erase", "PUT /suspensions/{who}", "PATCH /walls", "PUT /policy"),
    *("POST /t/{tenant}/policy/save", "POST /t/{tenant}/walls/save"),
}
_A_NOTE = re.compile(r"\{(kept|waiting|dropped)\}")
_LISTS = [{"status": status} for status in ("staged", "held", "dropped", "archived")]
_LISTS += [{"only": only} for only in ("unconfirmed", "lapsed", "teaching")]


def choices_of(tool):
    """Each value of each argument that has fixed ones, such as a step or a layer."""

    def within(schema):
        return [*schema.get("enum", ()), *(v for each in schema.get("anyOf", ()) for v in within(each))]

    return [(name, v) for name, schema in tool.input_schema["properties"].items() for v in within(schema)]


def by_tools(agent, handles, things):
    each, listed = [{"note": handle} for handle in handles], agent.tools()
    run = {"run": things["run"]}
    calls = {
        "retrieve": [{"query": QUERY}, {"query": QUERY, "prove": True}],
        "stage": [
            {"note": note("Ferry", "The ferry.", **links), "provenance": {"source": "x", "parents": parents}}
            for handle in handles
            for links, parents in (({}, [handle]), ({"supersedes": handle}, []))
        ],
        "bootpack": [{}],
        "handoff": [{"usage": 1, "trigger": "other"}],
        **{name: [{}, *each] for name in ("pending", "read")},
        **dict.fromkeys(("keep", "approve", "drop", "reject"), each),
        "outcome": [{"rid": things["rid"], "verdict": "approved"}],
        "forget": [{**one, "reason": "Old."} for one in each if one["note"] != things["entry"]],
        "journal": [{"text": "The ferry."}],
        "status": [{}],
        "dream": [
            {"step": "eval"},
            *({"step": step, **run} for step in ("eval", "run")),
            {"step": "eval", "run": things["report"]},
            {"step": "apply", "run": things["prepared"], "answer": answer(merge_of(handles[:2]))},
        ],
    }
    for name in BY_NAME:
        choices = choices_of(listed[name]) if name in listed else []
        # That layer is where a journal is asked for.
        others = [calls[name][0] | {key: value} for key, value in choices if value != "journal"]
        for arguments in [*calls[name], *others]:
            result = agent.raw(name, **arguments)
            yield name, arguments, not result.is_error, result.model_dump_json()
    yield "resources", {}, True, agent.sdk("list_resources", cache_mode="bypass").model_dump_json()
    for uri in (f"mn://dev/knowledge/{handle}" for handle in handles):
        try:
            yield (
                "resource",
                uri,
                True,
                agent.sdk("read_resource", uri, cache_mode="bypass").model_dump_json(),
            )
        except MCPError as error:
            yield "resource", uri, False, error.error.model_dump_json()


def by_routes(person, agent, handles, things):
    """`agent` is an API client with an agent's token, for the routes that take no other."""
    then, search = {"as_of": things["then"]}, {"query": QUERY, "k": 20}
    store = {"name": "mem0", "partition": "dev", "slots": [things["slot"]], "notes": handles}
    further = {
        "GET /notes": [{"params": params} for params in (*_LISTS, then)],
        "POST /search": [{"json": search | more} for more in ({}, then, {"prove": True}, {"explain": True})],
        "POST /hooks/recall": [{"json": search}],
        "POST /outside/reads": [{"json": store}],
        "POST /policy/replay": [{"json": {"text": HOLD_ALL}}],
        "POST /rollbacks/preview": [{"json": {"seat": "dana", "since": "1d"}}, {"json": {"run": "{run}"}}],
        "GET /reports/{run}": [{"run": "{report}"}],
        "GET /notes/{note}/diff": [{"note": handles[-1], "params": {"against": h}} for h in handles],
    }
    # What only reads goes first, while the notes are as they were.
    for route in sorted(ROUTES.keys() - DESTROYING - {"GET /journal"}, key=lambda route: route[0] != "G"):
        verb, path = route.split()
        allowed, usual = ROUTES[route]
        about = [h for h in handles if "forget" not in route or h != things["entry"]]
        asks = [
            filled(usual, things | dict.fromkeys(("kept", "waiting", "dropped"), handle))
            for handle in (about if _A_NOTE.search(str(usual)) else about[:1])
        ]
        for sent in [*filled(further.get(route, []), things), *asks]:
            http = (agent if allowed == {"agent"} else person).http
            got = http.request(verb, path.format_map(sent), json=sent.get("json"), params=sent.get("params"))
            yield route, sent, got.is_success, got.text


def by_pages(acme, browser, handles, things):
    """`browser` is an HTTP client that is signed in. Every form is posted too."""
    vault = SimpleNamespace(keyring=Keyring.parse(new_secret()))
    pages = build_console(SimpleNamespace(public_url=acme.gateway.url, vault=vault))
    form = {"csrf": field(browser.get(f"/t/{acme.id}/memory"), "csrf"), "reason": "Old.", "mode": "light"}
    form |= {"to": "dev/decisions", "text": HOLD_ALL}
    then, search = {"as_of": things["then"]}, {"q": QUERY}
    further = {
        "/memory": [search, then, search | then],
        "/review": [{"view": view} for view in ("", "chat", "lapsed", "dropped")],
        "/rollback": [{"seat": "dana", "since": "1d"}, {"run": things["run"]}],
        "/upkeep": [{"report": things["report"]}],
        "/trust/seat": [{"seat": things["seat"]}],
    }
    doors = [(verb, each.path) for verb in ("GET", "POST") for each in pages.routes if verb in each.methods]
    for verb, path in doors:
        door, page = f"{verb} {path}", path.removeprefix("/t/{tenant}")
        if not path.startswith("/t/") or page == "/journal" or door in DESTROYING:
            continue
        about = [h for h in handles if "forget" not in page or h != things["entry"]]
        asks = [{"note": h} for h in (about if re.search("handle|review|rollback|note", page) else about[:1])]
        for sent in [*asks, *(further.get(page, []) if verb == "GET" else [])]:
            names = things | {"handle": sent.get("note"), "name": "backend" if "teams" in page else "dev"}
            given = {"params": sent} if verb == "GET" else {"data": form | sent}
            got = browser.request(verb, path.format_map(names), **given, follow_redirects=True)
            assert not got.is_server_error, f"{door} {sent}"
            yield door, sent, got.is_success, got.text
