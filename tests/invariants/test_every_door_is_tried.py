"""The invariants hold only for the calls that their rules make, so the rules must make them all."""

import inspect
from typing import get_args

import pytest

from gateway.mcp.tools import BY_NAME
from tenants.note import Layer, State
from tenants.upkeep.dreams.plans import Kind
from tenants.upkeep.runs.rows import Route
from tests.support.clients import http_client
from tests.support.every_door import choices_of
from tests.support.invariants import cast, tour
from tests.support.invariants.doors import ROUTES, Call
from tests.support.invariants.workday import Workday

WITHIN_A_TENANT = "/tenants/{tenant}"
WAY_OUT = "give it a rule in tests/support/invariants/rules/, and take that on the tour"

# Every other route, one that is added later too, needs a rule.
WITHOUT_A_RULE = {
    "They set or show who has which right, and the cast's rights are fixed by hand.": (
        *("GET /tenants", "GET /walls", "PATCH /walls", "GET /people", "GET /reach", "POST /access/exports"),
        *("PUT /suspensions/{who}", "DELETE /suspensions/{who}", "GET /teams/{team}/webhook-secret"),
        *("POST /keys", "GET /keys", "DELETE /keys/{key}", "GET /agents", "DELETE /agents/{grant}"),
    ),
    "They deal in the policy's own text, and no ruling keeps a note.": (
        *("GET /policy", "PUT /policy", "GET /policy/versions", "POST /policy/check"),
    ),
    "They deal in levels and totals, and name no note.": (
        *("GET /trust/seats", "POST /trust/events", "POST /trust/grants", "POST /trust/reinstatements"),
        *("GET /gates", "GET /gates/{gate}", "GET /costs"),
    ),
    "They give an auditor hashes, a verdict, a secret, or the leaves and names again.": (
        *("GET /ledger/checkpoint", "GET /ledger/proofs/inclusion", "GET /ledger/proofs/consistency"),
        *("POST /ledger/checks", "POST /ledger/downloads", "GET /ledger/webhook"),
        "GET /ledger/webhook-secret",
    ),
    "It runs only once no team reaches the tenant, when no rule can.": ("POST /purge",),
}
# Every other choice that a tool offers needs a rule that makes it.
ONLY_LABELS = {("retrieve", "kind"), ("handoff", "trigger")}

RULES = {name for name, each in inspect.getmembers(Workday) if hasattr(each, "hypothesis_stateful_rule")}


class Tour(Workday):
    """It counts what succeeds within a rule, since a random run can do nothing else."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.rules, self.tools, self.choices, self.routes = set(), set(), set(), set()
        self.ways, self.proposed, self.states, self.layers = set(), set(), set(), set()

    def after(self, call, reply):
        frame, callers = inspect.currentframe(), set()
        while frame := frame.f_back:
            callers.add(frame.f_code.co_name)
        assert callers & {*RULES, "opening", "finish"}, f"{call} is made by no rule"
        self.rules |= callers & RULES
        if not reply.ok or call.caller is cast.CLOCK:
            return
        if call.by_mcp:
            self.tools.add(call.verb)
            self.choices |= {(call.verb, name, str(value)) for name, value in call.arguments.items()}
        else:
            self.routes.add(ROUTES[call.verb])
        if call.model and (staged := reply.data.get("proposals")):
            self.proposed |= {each["kind"] for each in staged}
            if any(self.known[each["note"][-8:]].text.title in call.model.said for each in staged):
                self.ways |= set(reply.data["usage"]["routes"])

    def finish(self):
        self.listed = self.doors.send(Call(cast.MAX, "tools")).data.tools
        for row in self.rows.notes(*self.tenants).values():
            self.states.add(row["state"])
            self.layers.add(row["layer"])


@pytest.fixture(scope="module")
def taken(replica, world):
    tour.take(day := Tour(replica, world))
    return day


def test_the_tour_takes_every_rule(taken):
    assert taken.rules == RULES > set()


def test_the_rules_use_every_tool_with_each_of_its_steps_modes_and_layers(taken):
    offered = {(tool.name, *choice) for tool in taken.listed for choice in choices_of(tool)}
    assert {("dream", "step", "apply"), ("retrieve", "layer", "journal")} <= offered
    assert {*BY_NAME, "resource", "resources", "templates"} - taken.tools == set(), WAY_OUT
    assert {each for each in offered - taken.choices if each[:2] not in ONLY_LABELS} == set(), WAY_OUT


def test_the_rules_use_every_route_but_those_that_are_named(taken, replica):
    with http_client() as http:
        paths = http.get(f"{replica.url}/api/v1/openapi.json").json()["paths"]
    routes = {
        f"{method.upper()} {path.removeprefix(WITHIN_A_TENANT)}" for path in paths for method in paths[path]
    }
    assert routes - taken.routes == {route for named in WITHOUT_A_RULE.values() for route in named}, WAY_OUT


def test_the_rules_reach_every_state_layer_kind_of_proposal_and_way_to_a_model(taken):
    assert (taken.states, taken.layers) == (set(State), set(Layer))
    assert (taken.proposed, taken.ways) == (set(get_args(Kind)), set(get_args(Route)))
