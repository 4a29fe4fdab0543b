"""What is not plain team Memory: personal notes, forgetting, charters, the journal and handoffs."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.support.invariants.cast import PERSONAL
from tests.support.invariants.known import Private
from tests.support.invariants.machine import (
    Machine,
    agents,
    callers,
    concerned,
    mostly_people,
    partitions,
    pick,
    picks,
    team_partitions,
)
from tests.support.invariants.texts import PLANTED, TOPICS, store_in

TRIGGERS = ("wall", "planned", "compaction", "other")


class Layers(Machine):
    def forget(self, caller, note, yes=False):
        text = self.fresh()

        def learn(said):
            if said["request"]:
                self.learn(said["request"], caller, note.partition, text, [note], request=True)

        arguments = {"note": note.handle, "reason": text.body, **({} if caller.mode else {"yes": yes})}
        reply = self.do(caller, "forget", {note.partition}, learn, **arguments)
        return self.known[reply.data["request"][-8:]] if reply.ok and reply.data["request"] else None

    def propose(self, caller, note, partition):
        def learn(said):
            if not said["existing"]:
                self.learn(said["staged"], caller, partition, note.text, [], [note]).words |= note.words

        place = {"partition": partition, "store": store_in(partition)}
        return self.do(caller, "propose", {partition}, learn, note=note.handle, **place)

    @rule(of=picks, by=concerned, yes=st.booleans())
    def forget_a_note(self, of, by, yes=False):
        note = self.some_note(of)
        self.forget(self.someone(by, note), note, yes)

    @rule(of=picks, by=concerned, partition=team_partitions)
    def propose_a_personal_note(self, of, by, partition):
        if own := [note for note in self.known.values() if note.partition == PERSONAL and not note.held]:
            note = pick(own, of)
            self.propose(self.someone(by, note), note, partition)

    @rule(caller=mostly_people, partition=partitions)
    def keep_a_charter(self, caller, partition):
        text = self.fresh("charter")

        def learn(said):
            self.learn(said["id"], caller, partition, text, [])

        place = {"partition": partition, "store": store_in(partition)}
        self.do(caller, "charter", {partition}, learn, title=text.title, body=text.body, **place)

    @rule(caller=callers, planted=st.booleans())
    def reflect(self, caller, planted=False):
        word = f"zq{next(self.numbers)}j"

        def learn(said):
            self.thoughts.append(Private(said["id"][-8:], caller, word, planted))

        text = f"I doubted the {TOPICS[0]} at {word}. {PLANTED if planted else ''}"
        self.do(caller, "journal", set(), learn, text=text)

    @rule(of=picks, stranger=st.none() | callers)
    def forget_a_thought(self, of, stranger=None):
        thought = pick(self.thoughts, of)
        caller = stranger or thought.author

        def learn(_):
            assert caller.who == thought.author.who, f"{caller} forgot an entry of {thought.author}'s"
            thought.erased = True

        self.do(caller, "forget", set(), learn, note=thought.handle, reason="Done with.")

    @rule(caller=agents, planted=st.booleans(), trigger=st.sampled_from(TRIGGERS))
    def hand_off(self, caller, planted=False, trigger="planned"):
        word = f"zq{next(self.numbers)}h"
        cut = f"Stopped at {word}. {PLANTED if planted else ''}"

        def learn(said):
            self.handoffs.append(Private((said.get("staged_note") or said["id"])[-8:], caller, word, planted))

        self.do(caller, "handoff", set(), learn, usage=80, trigger=trigger, cut=cut)
