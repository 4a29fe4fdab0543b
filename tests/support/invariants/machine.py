"""What every rule stands on: two tenants, one way to make a call, and the record of what was written."""

import itertools
import os
import sys
from contextlib import ExitStack

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, run_state_machine_as_test

from tests.support.invariants import absent
from tests.support.invariants.cast import (
    AGENTS,
    APPROVAL,
    APPROVAL_ANYWHERE,
    AWAY,
    CALLERS,
    HOME,
    PEOPLE,
    Caller,
    Workplace,
)
from tests.support.invariants.doors import Call, Doors
from tests.support.invariants.known import Known
from tests.support.invariants.rows import Rows
from tests.support.invariants.texts import FLAVOURS, HELD, TAINTED, Text

# Multiplies every machine's number of examples. Above 1, a failure is also shrunk.
EFFORT = int(os.environ.get("KEEPGATE_TEST_EFFORT", "1"))

# A position in a list that only exists once the machine runs. The tour gives the thing itself instead.
picks = st.integers(0, 59)
callers, agents = st.sampled_from(CALLERS), st.sampled_from(AGENTS)
mostly_people = st.sampled_from(PEOPLE) | callers
partitions, team_partitions = st.sampled_from(list(APPROVAL_ANYWHERE)), st.sampled_from(list(APPROVAL))
flavours = st.sampled_from(("plain",) * 5 + FLAVOURS)
# Most calls come from someone with a reason to make them, or few would get past the first check.
concerned = st.tuples(st.sampled_from(["author", "author", "keeper", "keeper", "reader", "anyone"]), picks)


def pick(items, position):
    return items[position % len(items)] if isinstance(position, int) else position


def play(machine, *arguments, examples, steps):
    settings = hypothesis.settings(
        max_examples=examples * EFFORT,
        stateful_step_count=steps,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate, *([Phase.shrink] if EFFORT > 1 else [])],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: machine(*arguments), settings=settings)


class Machine(RuleBasedStateMachine):
    """Two new tenants on a running gateway."""

    def __init__(self, gateway, world):
        super().__init__()
        self.gateway, self.portal, self.stack = gateway, world.portal, ExitStack()
        self.places = {name: self.stack.enter_context(Workplace(gateway, world)) for name in (HOME, AWAY)}
        self.tenants = [place.id for place in self.places.values()]
        self.doors = self.stack.enter_context(Doors(self.places, world))
        self.rows = self.stack.enter_context(Rows(world.portal, gateway.installation.owner_url))
        self.numbers = itertools.count(1)
        # Notes by handle, and runs by id.
        self.known, self.runs = {}, {}
        # A receipt comes with the caller who got it and the notes that it served.
        self.receipts, self.handoffs, self.thoughts = [], [], []

    def before(self, call):
        """For an invariant to look before a call."""

    def after(self, call, reply):
        """For an invariant to judge a call. What it staged is in `known` by then."""

    def between(self):
        """For an invariant to look after each rule."""

    def finish(self):
        """For an invariant's last look."""

    @invariant()
    def holds_between_rules(self):
        self.between()

    def teardown(self):
        # Not `with`: a failure that passed through the clients would come out wrapped in their task groups.
        try:
            if self.known and sys.exception() is None:
                self.finish()
        finally:
            self.stack.close()

    def do(self, caller, verb, /, changes=None, learn=None, model=None, **arguments):
        call = Call(caller, verb, arguments, changes, model)
        self.before(call)
        reply = self.send(call)
        if learn and reply.ok:
            learn(reply.data)
        absent.check(call, reply, self.known.values(), self.handoffs, self.thoughts)
        self.after(call, reply)
        return reply

    def send(self, call):
        reply = self.doors.send(call)
        line = f"  # {str(call)[:110]} -> {reply.text[:160]!r}"
        (hypothesis.note if hypothesis.currently_in_test_context() else print)(line)
        assert not reply.failed, f"{call} -> {reply.text}"
        return reply

    def ask(self, calls):
        return [self.do(call.caller, call.verb, call.changes, **call.arguments) for call in calls]

    def fresh(self, flavour="plain", like=None):
        number = next(self.numbers)
        return Text(number, like.text.gist if like else number, flavour)

    @property
    def newest(self):
        return next(reversed(self.known.values()))

    def stored(self, handle):
        [row] = self.rows.all(
            "SELECT * FROM notes WHERE tenant_id = ANY($1) AND handle = $2", self.tenants, handle
        )
        return row

    def some_note(self, position, waiting=False):
        rows = self.rows.notes(*self.tenants) if waiting else {}
        open_ = [n for h, n in self.known.items() if h in rows and rows[h]["state"] in ("staged", "held")]
        return pick((open_ or list(self.known.values()))[::-1], position)

    def someone(self, by, note):
        """`by` is a caller, or a relation to the note and a position among those who have it."""
        if isinstance(by, Caller):
            return by
        fitting = {
            "author": lambda caller: caller.who == note.author.who,
            "keeper": lambda caller: note.within_reach_of(caller) and note.partition in caller.keeps,
            "reader": note.within_reach_of,
            "anyone": lambda _: True,
        }[by[0]]
        return pick([caller for caller in CALLERS if fitting(caller)], by[1])

    def learn(self, reference, caller, partition, text, supersedes=None, parents=(), tainted=False, **facts):
        """A new note. With no `supersedes`, the gateway has chosen what it edits.

        It is held and tainted where it must be, and also where the gateway found a reason of its own, such
        as a parent that nobody named.
        """
        row = self.stored(reference[-8:])
        if supersedes is None:
            supersedes = [self.known[handle] for handle in row["supersedes"]]
        inherited = any(note.tainted or note.withdrawn for note in [*supersedes, *parents])
        tainted = tainted or inherited or text.flavour in TAINTED or bool(row["taint"])
        held = tainted or text.flavour in HELD or row["held"]
        note = Known(row["id"], caller, partition, text, [*supersedes], text.markers, tainted, held, **facts)
        self.known[note.handle] = note
        return note
