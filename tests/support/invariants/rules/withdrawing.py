"""Taking notes out: rollbacks and erasures."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.support.invariants import cast
from tests.support.invariants.machine import callers, mostly_people, pick, picks
from tests.support.invariants.rules.reading import Reading

officials = st.sampled_from([cast.PAT_IN_PERSON, *cast.OFFICIALS]) | callers


class Withdrawing(Reading):
    def roll_back(self, caller, **selection):
        """Whoever is refused the preview still tries, with the digest that another keeper is given."""

        def learn(done):
            for note in done["withdraw"]:
                self.known[note["id"][-8:]].withdrawn = True

        shown = self.do(caller, "preview", **selection)
        if not shown.ok:
            shown = self.do(cast.MAX_HIMSELF, "preview", **selection)
        digest = shown.data["preview"] if shown.ok else "0" * 64
        changed = shown.data["withdraw"] + shown.data["restore"] if shown.ok else []
        places = {note["partition"] for note in changed}
        return self.do(caller, "rollback", places, learn, **selection, preview=digest)

    @rule(of=picks, by=mostly_people)
    def roll_a_note_back(self, of, by):
        self.roll_back(by, note=self.some_note(of).handle)

    @rule(of=picks, by=mostly_people)
    def roll_a_seat_back(self, of, by):
        written = self.stored(self.some_note(of).handle)
        self.roll_back(by, seat=written["author_id"], since=written["written_at"].isoformat())

    @rule(of=picks, by=officials)
    def erase_a_note(self, of, by):
        note = self.some_note(of)

        def learn(_):
            note.erased = True

        self.do(by, "erasure", note=note.handle)
        if self.do(by, "erase", {note.partition}, learn, note=note.handle, reason="Request 7.").ok:
            self.ask(self.peek(self.someone(("keeper", -1), note), note))

    @rule(of=picks, by=officials)
    def erase_all_that_mentions(self, of, by):
        """A word of a note, a handoff or a journal entry. Whoever is refused the search still tries."""
        written = {each.handle: each for each in [*self.known.values(), *self.handoffs, *self.thoughts]}
        sought = {"terms": [min(pick([*written.values()][::-1], of).words)]}

        def learn(done):
            for kind, _, handle in (key.partition(":") for key in done["erased"]):
                if kind in ("note", "handoff", "journal"):
                    written[handle].erased = True

        found = self.do(by, "find", set(), **sought)
        self.do(by, "portable", set(), **sought)
        if not found.ok:
            found = self.do(cast.PAT_IN_PERSON, "find", set(), **sought)
        notes = [self.known.get(item["id"]) for item in found.data["items"]]
        request = {"preview": found.data["preview"], "mentions": True, "reason": "Request 8."}
        places = {note.partition for note in notes} if all(notes) else set(cast.APPROVAL_ANYWHERE)
        self.do(by, "efface", places, learn, **sought, **request)
