"""What the guard of a store outside Keepgate does: it writes, reads and removes records."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.support.invariants import cast
from tests.support.invariants.machine import callers, concerned, partitions, pick, picks
from tests.support.invariants.rules.deciding import Deciding
from tests.support.invariants.texts import OUTSIDE, SLOTS, store_in

slots = st.sampled_from(SLOTS)
flavours = st.sampled_from(["plain", "plain", "plain", "brief", "web", "planted", "secret", "blocked"])


def _place(partition, slot, text, marked):
    """Without a kind, nothing tells where the text came from."""
    provenance = {**({"kind": "agent"} if marked else {}), **text.arguments(partition)["provenance"]}
    place = {"name": OUTSIDE, "slot": slot, "partition": partition, "store": store_in(partition)}
    return place | {"provenance": provenance}


class Outside(Deciding):
    def write(self, caller, partition, slot, text, marked=True):
        def learn(said):
            if said["note"] not in self.known:
                self.learn(said["note"], caller, partition, text, tainted=not marked, slot=slot)

        words = {"title": text.title, "body": text.body, "ttl": text.ttl}
        reply = self.do(caller, "write", {partition}, learn, **words, **_place(partition, slot, text, marked))
        return self.known[reply.data["note"]] if reply.ok else None

    def some_record(self, position):
        return pick([note for note in self.known.values() if note.slot][::-1], position)

    @rule(
        by=picks, partition=partitions, slot=slots, flavour=flavours, marked=st.booleans(), keeper=concerned
    )
    def write_a_record(self, by, partition, slot, flavour="plain", marked=True, keeper=None):
        writer = pick([caller for caller in cast.CALLERS if partition in caller.writes], by)
        if (note := self.write(writer, partition, slot, self.fresh(flavour), marked)) and keeper:
            self.decide(self.someone(keeper, note), "keep", note)

    @rule(of=picks, by=concerned, exactly=st.booleans())
    def write_over_a_record(self, of, by, exactly):
        note = self.some_record(of)
        self.write(self.someone(by, note), note.partition, note.slot, note.text if exactly else self.fresh())

    @rule(of=picks, by=concerned)
    def remove_a_record(self, of, by):
        note, text = self.some_record(of), self.fresh()
        caller = self.someone(by, note)

        def learn(said):
            # There is a request for each kept version, and the reply names the last.
            rows = self.rows.notes(*self.tenants) if said["note"] else {}
            for handle, row in rows.items():
                if handle not in self.known and row["layer"] == "request":
                    self.learn(handle, caller, note.partition, text, request=True)

        self.do(caller, "remove", {note.partition}, learn, **_place(note.partition, note.slot, text, True))

    @rule(caller=callers, partition=partitions, kept_only=st.booleans())
    def read_the_store(self, caller, partition, kept_only=False):
        store = {"name": OUTSIDE, "partition": partition}
        named = [note.handle for note in self.known.values() if note.slot]
        self.do(caller, "records", **store, slots=SLOTS, notes=named, kept_only=kept_only)
        self.do(caller, "versions", **store)
