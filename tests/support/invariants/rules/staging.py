"""Writing notes: new ones, duplicates, edits, children and imports."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.support.invariants.machine import (
    Machine,
    callers,
    concerned,
    flavours,
    mostly_people,
    partitions,
    pick,
    picks,
)
from tests.support.invariants.texts import store_in


class Staging(Machine):
    def stage(self, caller, partition, text, supersedes=(), parents=(), receipt=None):
        """The note, new or not, or None if it was refused."""
        rid, served = receipt or (None, [])
        cited = [*(note.handle for note in parents), *([rid] if rid else [])]

        def learn(said):
            if not said["existing"]:
                self.learn(said["staged"], caller, partition, text, supersedes, [*parents, *served])

        arguments = text.arguments(partition, [note.handle for note in supersedes], cited)
        reply = self.do(caller, "stage", {partition}, learn, **arguments)
        return self.known[reply.data["staged"][-8:]] if reply.ok else None

    def take_in(self, caller, partition, texts, keep):
        def learn(results):
            for text, result in zip(texts, results, strict=True):
                if result["result"] == "imported":
                    self.learn(result["id"], caller, partition, text)

        items = [{**text.arguments(partition), "path": "notes.md"} for text in texts]
        batch = {"partition": partition, "store": store_in(partition), "keep": keep, "items": items}
        return self.do(caller, "import", {partition}, learn, **batch)

    @rule(caller=callers, partition=partitions, flavour=flavours)
    def stage_anywhere(self, caller, partition, flavour="plain"):
        self.stage(caller, partition, self.fresh(flavour))

    @rule(of=picks, by=concerned, exactly=st.booleans(), elsewhere=st.none() | partitions)
    def stage_a_duplicate(self, of, by, exactly, elsewhere=None):
        note = self.some_note(of)
        text = note.text if exactly else self.fresh(like=note)
        self.stage(self.someone(by, note), elsewhere or note.partition, text)

    @rule(of=picks, by=concerned, also=st.none() | picks, flavour=flavours)
    def stage_an_edit(self, of, by, also=None, flavour="plain"):
        note = self.some_note(of)
        beside = [other for other in self.known.values() if other.partition == note.partition]
        old = [note] if also is None else [note, pick(beside, also)]
        self.stage(self.someone(by, note), note.partition, self.fresh(flavour, note), supersedes=old)

    @rule(of=picks, by=concerned, partition=partitions)
    def stage_a_child(self, of, by, partition):
        note = self.some_note(of)
        self.stage(self.someone(by, note), partition, self.fresh(), parents=[note])

    @rule(of=picks, partition=partitions, stranger=st.none() | callers)
    def stage_from_a_receipt(self, of, partition, stranger=None):
        caller, *receipt = pick(self.receipts[::-1], of)
        self.stage(stranger or caller, partition, self.fresh(), receipt=receipt)

    @rule(
        caller=mostly_people,
        partition=partitions,
        new=st.lists(flavours, min_size=1, max_size=2),
        keep=st.booleans(),
        again=st.none() | picks,
    )
    def import_files(self, caller, partition, new, keep, again=None):
        old = [] if again is None else [self.some_note(again).text]
        self.take_in(caller, partition, [*map(self.fresh, new), *old], keep)
