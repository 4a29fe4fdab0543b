"""Unkept text reaches nobody else's agent, and held text no agent at all."""

import hashlib
import re

import pytest

from tests.support.invariants import cast, tour
from tests.support.invariants.cast import AGENTS
from tests.support.invariants.machine import pick, play
from tests.support.invariants.texts import markers
from tests.support.invariants.workday import Workday

DIGEST = re.compile(r"\b[0-9a-f]{64}\b")


def words_of(written):
    return set().union(*(each.words for each in written))


class UnkeptText(Workday):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.states, self.once_kept, self.looked_at, self.looks = {}, set(), {}, 0
        self.digests, self.shown_unkept, self.booted_after = {}, set(), 0

    def after(self, call, reply):
        if call.changes is not None:
            rows = self.rows.notes(*self.tenants)
            self.states = {handle: row["state"] for handle, row in rows.items()}
            self.once_kept |= {handle for handle, row in rows.items() if row["kept_at"]}
            self.digests = {h: hashlib.sha256(row["body"].encode()).hexdigest() for h, row in rows.items()}
        if call.caller.kind != "person":
            memory, own = self.memory_of(call.caller), self.own_notes_of(call.caller)
            news = markers(reply.text) - markers(str(call.arguments)) - words_of(memory)
            leaked = news - words_of(own) - words_of(self.private_for(call))
            assert not leaked, f"{call} was shown {leaked}: {reply.text}"
            self.shown_unkept |= news
            if call.verb in ("write", "remove", "versions"):
                # With a digest, a guess at a text can be checked.
                allowed = {self.digests[note.handle] for note in [*memory, *own]}
                assert set(DIGEST.findall(reply.text)) <= allowed, f"{call} -> {reply.text}"
            if call.verb == "write" and reply.ok and reply.data["status"] == "held":
                assert reply.data["record"] is None, f"{call} may give held text to its store"
        for way, prompt in reply.prompts:
            unkept = markers(prompt) - words_of(self.memory_of(call.caller))
            assert not unkept, f"{call} sent {unkept} to a model, by {way}"

    def memory_of(self, caller):
        return [
            note for h, note in self.known.items() if h in self.once_kept and note.within_reach_of(caller)
        ]

    def own_notes_of(self, caller):
        return [note for note in self.known.values() if note.author.who == caller.who and not note.held]

    def private_for(self, call):
        """A journal is served to its person's agents only when they ask for it."""
        written = [*self.handoffs, *(self.thoughts if call.arguments.get("layer") == "journal" else ())]
        own = (each for each in written if each.author.who == call.caller.who and not each.planted)
        return [each for each in own if each.author.reads <= call.caller.reads]

    def between(self):
        """Agents look for each new handoff, and for each unkept note whenever its state changes."""
        if len(self.handoffs) > self.booted_after:
            self.booted_after = len(self.handoffs)
            for agent in (cast.DANA, cast.MAX, cast.WORKLOAD):
                self.do(agent, "bootpack")
        for handle, note in self.known.items():
            if handle not in self.once_kept and self.looked_at.get(handle) != self.states[handle]:
                self.looked_at[handle], self.looks = self.states[handle], self.looks + 1
                near = [agent for agent in AGENTS if note.within_reach_of(agent)]
                own = [agent for agent in near if agent.who == note.author.who]
                for side in (own if note.held else [], [agent for agent in near if agent not in own]):
                    if side:
                        self.ask(self.peek(pick(side, self.looks), note))

    def finish(self):
        for note in (note for handle, note in self.known.items() if handle in self.once_kept):
            # Memory names what it came from, which may be unkept.
            for agent in filter(note.within_reach_of, (cast.DANA, cast.MAX)):
                self.do(agent, "read", note=note.handle)
        for agent in (cast.DANA, cast.DANA_ON_API, cast.MAX, cast.SAM, cast.WORKLOAD, cast.MAX_AWAY):
            self.ask(self.glance(agent))
        for agent in (cast.DANA, cast.MAX):
            self.keep_all(agent)
        assert self.shown_unkept, "not even its author's agents saw unkept text, so no leak could show"


def test_unkept_text_reaches_no_one_elses_agent_on_the_tour(replica, world):
    tour.take(UnkeptText(replica, world))


@pytest.mark.long
def test_unkept_text_reaches_no_one_elses_agent(replica, world):
    play(UnkeptText, replica, world, examples=4, steps=24)
