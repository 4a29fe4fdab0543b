"""A keeper's work: the yes and the no, and editing, moving and clearing."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.support.invariants import cast
from tests.support.invariants.machine import (
    agents,
    callers,
    concerned,
    flavours,
    mostly_people,
    partitions,
    pick,
    picks,
)
from tests.support.invariants.rules.staging import Staging
from tests.support.invariants.texts import store_in


class Deciding(Staging):
    def decide(self, caller, verb, note, **arguments):
        return self.do(caller, verb, {note.partition}, note=note.handle, **arguments)

    def remember(self, partition, text):
        """Memory in any of the teams' partitions, on a yes that is strong enough for each."""
        note = self.stage(cast.WORKLOAD, partition, text)
        assert self.decide(cast.MAX_HIMSELF, "keep", note).ok
        return note

    def edit(self, caller, note):
        text = self.fresh(like=note)

        def learn(edited):
            self.learn(edited["id"], caller, note.partition, text)

        changes = {name: text.arguments("dev")["note"][name] for name in ("title", "body", "summary", "tags")}
        return self.do(caller, "edit", {note.partition}, learn, note=note.handle, **changes)

    def move(self, caller, note, partition):
        def learn(_):
            note.partition = partition

        place = {"partition": partition, "store": store_in(partition)}
        return self.do(caller, "move", {note.partition, partition}, learn, notes=[note.handle], **place)

    def clear(self, caller, note):
        def learn(_):
            note.tainted = False

        return self.do(caller, "clear", {note.partition}, learn, notes=[note.handle])

    @rule(by=picks, partition=partitions, flavour=flavours, keeper=st.tuples(st.just("keeper"), picks))
    def stage_and_ask_for_a_yes(self, by, partition, flavour, keeper):
        writer = pick([caller for caller in cast.CALLERS if partition in caller.writes], by)
        if note := self.stage(writer, partition, self.fresh(flavour)):
            self.decide(self.someone(keeper, note), "keep", note)

    @rule(of=picks, by=concerned)
    def keep_a_waiting_note(self, of, by):
        note = self.some_note(of, waiting=True)
        self.decide(self.someone(by, note), "keep", note)

    @rule(of=picks, by=concerned)
    def drop_a_waiting_note(self, of, by):
        note = self.some_note(of, waiting=True)
        self.decide(self.someone(by, note), "drop", note, reason="Not true.")

    @rule(of=picks, by=concerned, verb=st.sampled_from(["keep", "drop", "lift", "flag"]))
    def decide_on_any_note(self, of, by, verb):
        note = self.some_note(of)
        self.decide(self.someone(by, note), verb, note)

    @rule(caller=agents)
    def keep_all(self, caller):
        self.do(caller, "keep", caller.keeps, note="all")

    @rule(of=picks, by=st.sampled_from(cast.PEOPLE))
    def keep_having_seen_other_text(self, of, by):
        self.decide(by, "keep", self.some_note(of, waiting=True), sha256="0" * 64)

    @rule(of=picks, by=mostly_people)
    def edit_in_review(self, of, by):
        self.edit(by, self.some_note(of))

    @rule(of=picks, by=st.just(cast.MAX_HIMSELF) | callers, partition=partitions)
    def move_a_note(self, of, by, partition):
        self.move(by, self.some_note(of), partition)

    @rule(of=picks, by=mostly_people)
    def clear_a_note(self, of, by):
        self.clear(by, self.some_note(of))
