"""Every way of reading: searches, lists, single notes, the past, and what overseers are shown.

A new call that only reads gets a line in `glance` or `peek`.
"""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.support.invariants import cast
from tests.support.invariants.doors import Call
from tests.support.invariants.machine import Machine, callers, mostly_people, partitions, pick, picks
from tests.support.invariants.texts import OUTSIDE, SLOTS, TOPICS, store_in

EVERYTHING = {"query": " ".join(TOPICS), "k": 20}
HOLD_ALL = "rules:\n- name: all\n  action: quarantine"


class Reading(Machine):
    def retrieve(self, caller, query, **arguments):
        def learn(found):
            served = [self.known.get(hit["pointer"][-8:]) for hit in found["results"]]
            self.receipts.append((caller, found["rid"], [note for note in served if note]))

        return self.do(caller, "retrieve", None, learn, query=query, **arguments)

    def glance(self, caller):
        """Every call that reads and names no note."""
        store = {"name": OUTSIDE, "partition": min(caller.reads & cast.APPROVAL.keys(), default="dev")}
        asks = [
            ("status", {}),
            ("pending", {}),
            ("list", {}),
            ("shelves", {}),
            ("retrieve", EVERYTHING),
            ("retrieve", {"query": TOPICS[0], "k": 20, "layer": "journal"}),
            ("records", store | {"slots": SLOTS}),
            ("versions", store),
            ("dreams", {}),
        ]
        if caller.kind == "person":
            asks += [
                ("thoughts", {}),
                ("starter", {}),
                ("authored", {"author": self.dana, "project": "booking"}),
            ]
            asks += [("list", {"status": state}) for state in ("held", "dropped", "archived")]
        else:
            asks += [("boot", {}), ("recall", EVERYTHING), ("waiting", {})]
        if caller.mode:
            asks += [("bootpack", {"class": "partner"}), ("read", {}), ("resources", {})]
        # An export changes no note, and goes on the ledger.
        return [*(Call(caller, *ask) for ask in asks), Call(caller, "markdown", {"cursor": None}, set())]

    def peek(self, caller, note):
        """Every call that reads one note. None sends its title, so a slug in a reply is the gateway's."""
        asks = [("read", {"note": note.handle}), ("retrieve", {"query": note.text.word})]
        asks += [("history", {"note": note.handle}), ("comparison", {"note": note.handle})]
        asks += [("trace", {"note": note.handle}), ("preview", {"note": note.handle})]
        if note.slot:
            store = {"name": OUTSIDE, "partition": note.partition}
            asks += [("records", store | {"slots": [note.slot], "notes": [note.handle]}), ("versions", store)]
        if caller.mode:
            uri = f"mn://{note.partition}/{store_in(note.partition)}/{note.handle}"
            asks += [("pending", {"note": note.handle}), ("resource", {"uri": uri})]
        return [Call(caller, verb, arguments) for verb, arguments in asks]

    def retrospect(self, caller, position):
        then = {"as_of": f"seq:{position}"}
        return [Call(caller, "list", then), Call(caller, "recollect", EVERYTHING | then)]

    def ledger_size(self, tenant):
        [size] = self.rows.column(
            "SELECT count(*) FROM ledger_entries WHERE tenant_id = $1", self.places[tenant].id
        )
        return size

    @rule(
        caller=callers,
        words=st.lists(st.sampled_from(TOPICS), min_size=1, max_size=3),
        scope=st.none() | partitions,
        layer=st.sampled_from([None, None, "work", "personal"]),
        budget=st.sampled_from([4000, 400]),
        verdict=st.sampled_from(["approved", "denied"]),
    )
    def search_and_report(self, caller, words, scope=None, layer=None, budget=4000, verdict="approved"):
        found = self.retrieve(caller, " ".join(words), budget=budget, scope=scope, layer=layer)
        if found.ok:
            self.do(caller, "outcome", caller.reads, rid=found.data["rid"], verdict=verdict)

    @rule(caller=callers, scope=st.none() | partitions, of=st.none() | picks)
    def search_in_vain(self, caller, scope=None, of=None):
        """If it finds nothing, its words are stored for the keepers of all that it searched."""
        word = f"zq{next(self.numbers)}q" if of is None else self.some_note(of).text.word
        self.do(caller, "retrieve", query=word, scope=scope)

    @rule(of=picks, caller=callers)
    def report_on_any_receipt(self, of, caller):
        self.do(caller, "outcome", caller.reads, rid=pick(self.receipts, of)[1], verdict="denied")

    @rule(caller=callers, of=picks, beside=picks)
    def look_around(self, caller, of, beside=1):
        note = self.some_note(of)
        self.ask([*self.glance(caller), *self.peek(caller, note)])
        self.do(caller, "diff", note=note.handle, against=self.some_note(beside).handle)
        if caller.mode:
            self.do(caller, "bootpack", **{"class": "worker"})
            self.ask([Call(caller, "tools"), Call(caller, "templates")])

    @rule(caller=mostly_people, of=picks)
    def look_back(self, caller, of):
        """To the moment at which a note was kept, or else written."""
        note = self.some_note(of)
        entries = [
            e for e in self.rows.ledger(self.places[note.author.tenant].id) if e["note"] == note.handle
        ]
        entry = next((entry for entry in entries if entry["action"] == "note.kept"), entries[0])
        self.ask(self.retrospect(caller, entry["seq"]))
        self.do(caller, "recollect", query=note.text.word, as_of=f"seq:{entry['seq']}")

    @rule(caller=mostly_people, of=picks)
    def look_at_a_seat(self, caller, of):
        seat = self.some_note(of).author.name
        self.ask([Call(caller, verb, {"seat": seat}) for verb in ("scorecard", "events", "timeline")])

    @rule(caller=st.just(cast.AUDITOR) | callers)
    def audit(self, caller):
        self.do(caller, "export", set())
        self.do(caller, "leaves", end=self.ledger_size(caller.tenant))
        self.ask([Call(caller, verb) for verb in ("entries", "names", "receipts", "handoffs", "erasures")])

    @rule(caller=st.sampled_from(cast.OFFICIALS) | callers)
    def try_a_policy(self, caller):
        self.do(caller, "replay", text=HOLD_ALL)
