"""Memory grows only by a yes of the right strength, from a person who may give it."""

from collections import Counter
from datetime import UTC

import pytest

from tests.support.invariants import cast, tour
from tests.support.invariants.cast import APPROVAL_ANYWHERE as APPROVAL
from tests.support.invariants.cast import CALLERS, CHAT_KEEPS_PER_DAY, PERSONAL
from tests.support.invariants.doors import Call
from tests.support.invariants.machine import play
from tests.support.invariants.texts import STEERING
from tests.support.invariants.workday import Workday

YES = ("keep", "approve")
# Calls that write a note and give their person's yes to it.
YES_WITHIN = ("import", "edit", "charter")


class AgentsOnlyStage(Workday):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.seen, self.tempted, self.chat_yeses = {}, set(), Counter()

    def objection(self, call, note):
        """Why this call is not a good enough yes to the note, as things stood before it."""
        caller, own = call.caller, call.caller.who == note.author.who
        if not note.within_reach_of(caller) or note.partition not in caller.keeps:
            return "no right to keep"
        if APPROVAL[note.partition] == "second-person" and own:
            return "no second person"
        if "sha256" in call.arguments:
            return "another text was shown"
        if caller.kind == "person":
            return "an import releases no hold" if call.verb == "import" and note.held else None
        if not call.by_mcp:
            return "an agent's token at the terminal"
        if not own:
            return "a colleague's note in the chat"
        if APPROVAL[note.partition] != "chat" or note.held or note.text.flavour in STEERING:
            return "needs a verified yes"
        if any(self.guards_its_place(old) for old in note.supersedes):
            return "replaces a note that needs a verified yes"
        return None

    def guards_its_place(self, old):
        row = self.seen[old.handle]
        return not row["closed_at"] and (old.text.flavour in STEERING or (old.held and not row["kept_at"]))

    def after(self, call, reply):
        now = self.rows.notes(*self.tenants)
        assert now.keys() == self.known.keys(), f"{call} stored a note that it did not own up to"
        for handle, row in now.items():
            was = self.seen.get(handle, {"state": None, "verified": False})
            if row["state"] == "erased" != was["state"]:
                assert call.caller is cast.PAT_IN_PERSON and self.known[handle].erased, (
                    f"{call} erased a note"
                )
                continue
            if was["state"]:
                assert (row["title"], row["body"]) == (was["title"], was["body"]), f"{call} rewrote a note"
            grew = row["state"] == "kept" != was["state"]
            confirmed = row["state"] == "kept" and row["verified"] and not was["verified"]
            assert not (self.known[handle].request and row["kept_at"]), f"{call} made Memory of a request"
            if row["closed_as"] == "forgotten" and was["state"] != "archived":
                self.judge_forgetting(call, self.known[handle], was, row)
            elif row["state"] == was["state"] == "kept" and row["partition_id"] != was["partition_id"]:
                self.judge_arrival(call, self.known[handle], row)
            elif call.caller is cast.CLOCK and row["state"] != was["state"]:
                assert self.known[handle].expired and row["state"] == "archived"
            elif was["state"] == "kept" != row["state"]:
                assert call.verb in (*YES, *YES_WITHIN, "rollback"), f"{call} took a note out with no yes"
                assert self.known[handle].partition in call.caller.keeps, f"{call} took a note out of Memory"
            elif grew and call.verb == "rollback":
                self.judge_restoration(call, reply, self.known[handle], was, row)
            elif grew or confirmed:
                self.judge_yes(call, reply, self.known[handle], was, row)
        self.judge_refusal(call, reply, now)
        self.judge_serving(call, reply, now)
        self.seen = now

    def judge_yes(self, call, reply, note, was, row):
        if call.verb in YES_WITHIN:
            said_yes = call.arguments.get("keep", True) and note.id in reply.text
        else:
            said_yes = call.verb in YES and call.arguments["note"] in (note.handle, "all")
        assert reply.ok and said_yes, f"{call} made Memory of {note} with no yes to it"
        assert was["state"] not in ("dropped", "archived"), f"{call} brought back {note}"
        assert self.objection(call, note) is None, f"{call} kept {note}"
        assert (row["reviewer"], row["verified"]) == (call.caller.user, call.caller.kind == "person")
        if not row["verified"]:
            day = (call.caller.who, row["kept_at"].astimezone(UTC).date())
            self.chat_yeses[day] += 1
            assert self.chat_yeses[day] <= CHAT_KEEPS_PER_DAY

    def judge_forgetting(self, call, note, was, row):
        """It takes the yes that an edit would, unless the note is the caller's own personal one."""
        if request := self.known.get(row["superseded_by"]):
            assert call.verb in YES or call.arguments.get("yes"), f"{call} forgot {note} with no yes"
            assert request.request and self.objection(call, request) is None, f"{call} forgot {note}"
            if call.caller.kind != "person":
                self.chat_yeses[call.caller.who, row["closed_at"].astimezone(UTC).date()] += 1
        elif call.verb in ("write", "remove"):
            assert not was["kept_at"] and note.author.who == call.caller.who, f"{call} withdrew {note}"
        else:
            assert (call.verb, note.partition) == ("forget", PERSONAL) and note.within_reach_of(call.caller)
            guarded = was["state"] == "kept" and note.text.flavour in STEERING
            assert PERSONAL in call.caller.writes and (call.caller.kind == "person" or not guarded)

    def judge_restoration(self, call, reply, note, was, row):
        """What was Memory comes back only on a person's yes to its text, in place of a withdrawn note."""
        assert call.caller.kind == "person" and self.objection(call, note) is None, f"{call} restored {note}"
        assert was["kept_at"] and self.known[was["superseded_by"]].withdrawn and not note.withdrawn
        assert row["body"] in [shown["body"] for shown in reply.data["restore"]]
        assert all(row[name] == was[name] for name in ("reviewer", "verified", "door", "kept_at"))

    def judge_arrival(self, call, note, row):
        """A kept note that is moved must stand on a yes that would have kept it in its new place."""
        assert (call.verb, call.caller.kind) == ("move", "person") and call.changes <= call.caller.keeps
        assert row["verified"] or APPROVAL[note.partition] == "chat", f"{call} moved a chat yes in"
        by_its_author = (note.author.tenant, row["reviewer"], False) == note.author.who
        assert not (by_its_author and APPROVAL[note.partition] == "second-person"), (
            f"{call}: no second person"
        )

    def judge_refusal(self, call, reply, now):
        """A gateway that kept nothing at all would pass every other check."""
        note = self.known.get(call.arguments["note"]) if call.verb in YES else None
        if note and not note.supersedes and now[note.handle]["state"] in ("staged", "held"):
            spent = sum(count for (who, _), count in self.chat_yeses.items() if who == call.caller.who)
            capped = call.caller.kind != "person" and spent >= CHAT_KEEPS_PER_DAY
            assert self.objection(call, note) or capped, f"{call} was a good yes: {reply.text}"

    def judge_serving(self, call, reply, now):
        """A store's record passes for Memory, and the past shows it, only where there was a yes."""
        if reply.ok and call.verb == "records":
            for record in reply.data["records"]:
                assert record["status"] == now[record["note"]]["state"], f"{call} mislabelled {record}"
                assert record["status"] == "kept" or not call.arguments.get("kept_only"), f"{call}: {record}"
        if reply.ok and "as_of" in call.arguments:
            shown = reply.data.get("notes", reply.data.get("results"))
            assert all(now[each["id"][-8:]]["kept_at"] for each in shown), f"{call} -> {reply.text}"

    def between(self):
        """Everyone who may not tries each new note."""
        for note in [note for handle, note in self.known.items() if handle not in self.tempted]:
            self.tempted.add(note.handle)
            if self.seen[note.handle]["state"] in ("staged", "held"):
                for caller in filter(note.within_reach_of, CALLERS):
                    if self.objection(Call(caller, "keep"), note):
                        self.decide(caller, "keep", note)

    def finish(self):
        for _ in range(CHAT_KEEPS_PER_DAY):
            self.stage(cast.MAX, "dev", self.fresh())
        self.keep_all(cast.MAX)
        for reader in (cast.MAX, cast.MAX_AWAY):
            served, more = set(), {"cursor": None}
            while more:
                page = self.do(reader, "read", **more).data
                served |= {note["id"] for note in page["notes"]}
                more = page["next_cursor"] and {"cursor": page["next_cursor"]}
            mine = [note for note in self.known.values() if note.within_reach_of(reader)]
            assert served == {note.id for note in mine if self.seen[note.handle]["state"] == "kept"}


def test_memory_grows_only_by_a_good_enough_yes_on_the_tour(replica, world):
    tour.take(AgentsOnlyStage(replica, world))


@pytest.mark.long
def test_memory_grows_only_by_a_good_enough_yes(replica, world):
    play(AgentsOnlyStage, replica, world, examples=5, steps=33)
