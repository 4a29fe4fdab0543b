"""Nothing outside a caller's tenant and scope changes anything that the caller gets."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.support.invariants import cast, tour
from tests.support.invariants.cast import APPROVAL, CALLERS, PERSONAL
from tests.support.invariants.doors import Call
from tests.support.invariants.machine import flavours, pick, picks, play
from tests.support.invariants.texts import OUTSIDE, SLOTS, TOPICS, markers
from tests.support.invariants.workday import Workday

RECEIPT_ID = re.compile(r"\b[0-9a-f]{16}\b")
DECISIONS = ("keep", "drop", "lift", "flag", "edit")
PRIVATE = ("handoff", "journal", "forget")
RUNS = ("score", "report", "muse", "dreams", "proposals")
# An admin's and a privacy officer's work, which knows no wall but the tenant's.
ERASING = ("erasure", "erase", "find", "portable", "efface")
# A view takes many calls, so one comparison covers a few changes.
CHANGES_PER_VIEW = 6
# With room for every proof, however long the tree's size makes it.
PROVE = {"query": " ".join(TOPICS), "k": 8, "budget": 32_000, "prove": True}


def _steady(call, reply):
    """Without who was served a note, which the watcher's own questions change, or the tree's size."""
    if reply.ok and call.arguments.get("prove"):
        hits = [
            hit | {"proof": hit["proof"] and hit["proof"] | {"inclusion": []}}
            for hit in reply.data["results"]
        ]
        return str(reply.data | {"results": hits, "proof": None, "payload_bytes": None})
    if reply.ok and call.verb in ("trace", "preview"):
        return str({name: value for name, value in reply.data.items() if name not in ("served", "seats")})
    if reply.ok and _is_scoring(call):
        # A person is told a run's position, as anyone is told the tree's size with a proof.
        own = ("report", "time", "trend", *(["position"] if call.caller.kind == "person" else []))
        return str({name: value for name, value in reply.data.items() if name not in own})
    return reply.text


def _is_scoring(call):
    return call.verb == "score" or call.arguments.get("step") == "eval"


class Walls(Workday):
    """The watcher's view is taken before a run of calls that are all behind its wall, and again after it."""

    def __init__(self, watcher, *arguments):
        super().__init__(*arguments)
        self.watcher = watcher
        self.questions, self.answers, self.since = [], None, []
        # Whether Memory was read within the watcher's own walls, which its score rightly shows.
        self.used = False

    def shared_with(self, caller):
        if caller.tenant != self.watcher.tenant:
            return set()
        return caller.reads & self.watcher.reads - (set() if caller.who == self.watcher.who else {PERSONAL})

    def is_hidden(self, call):
        if call.caller is cast.CLOCK:
            written = call.arguments["of"]
            if call.changes:
                return not written.within_reach_of(self.watcher)
            return written.author.who != self.watcher.who
        if call.caller.tenant != self.watcher.tenant:
            return True
        shared = self.shared_with(call.caller)
        if _is_scoring(call):
            return not shared & ({call.arguments["scope"]} - {None} or call.caller.reads)
        if call.changes is None:
            return True
        if call.verb in PRIVATE and not call.changes:
            return call.caller.who != self.watcher.who
        return not call.changes & (self.watcher.reads if call.verb in ERASING else shared)

    def before(self, call):
        if not self.is_hidden(call):
            self.compare()
            self.answers = None
        elif self.answers is None and call.changes is not None and self.runs:
            self.questions = self.view()
            # A notice is told once, and belongs to what happened before.
            self.doors.send(Call(self.watcher, "retrieve", {"query": TOPICS[0]}))
            self.answers, self.used = self.answered(self.questions), False
            self.trend = self.answered([Call(self.watcher, "trend")])
        elif self.used and call.changes:
            # So that this change is held against the score as it now stands.
            self.compare()

    def after(self, call, reply):
        self.last_reply = reply
        self.judge_telling(call, reply)
        if self.answers is not None:
            self.since.append(call)
            self.used |= self.uses_the_watchers_memory(call, reply)
            if sum(earlier.changes is not None for earlier in self.since) >= CHANGES_PER_VIEW:
                self.compare()

    def judge_telling(self, call, reply):
        caller = call.caller
        past_walls = caller is cast.AUDITOR or (caller is cast.PAT_IN_PERSON and call.verb in ERASING)

        def is_near(thing):
            return thing.author.tenant == caller.tenant if past_walls else thing.within_reach_of(caller)

        # The title of a request to forget names its note, wherever that has been moved since.
        asked = {old.handle for n in self.known.values() if n.request and is_near(n) for old in n.supersedes}
        for name, thing in (self.known | self.runs).items():
            if not is_near(thing) and name not in asked:
                shown = name in reply.text and name not in str(call.arguments)
                assert not shown, f"{call} was told of {thing}: {reply.text}"
        if reply.ok and (call.verb in RUNS or call.verb == "dream"):
            for run in reply.data.get("runs", [reply.data]):
                assert set(run["scope"]) <= caller.reads, f"{call} -> {reply.text}"
            for question in reply.data.get("unanswered", ()):
                assert set(question["partitions"]) <= caller.keeps, f"{call} was shown {question}"
        for way, prompt in reply.prompts:
            notes = [note for handle, note in self.known.items() if handle in prompt]
            [place] = {note.partition for note in notes}
            assert way != "provider" or place == cast.TO_THE_PROVIDER, f"{call} sent {place} to the provider"
            assert markers(prompt) <= set().union(*(note.words for note in notes))

    def uses_the_watchers_memory(self, call, reply):
        if call.caller is cast.CLOCK:
            # Somebody looks for a note as it expires.
            return call.verb == "expire"
        if call.changes is not None or not reply.ok or not self.shared_with(call.caller):
            return False
        if isinstance(reply.data, dict) and reply.data.get("results") == []:
            return set(reply.data["scope"]) - {PERSONAL} <= self.watcher.reads
        return any(h in reply.text and note.within_reach_of(self.watcher) for h, note in self.known.items())

    def compare(self):
        if self.since:
            # Before the view, whose own reports add to the trend.
            asked = [Call(self.watcher, "trend"), *self.questions]
            again = self.answered(asked)
            for question, was, now in zip(asked, self.trend + self.answers, again, strict=True):
                if not (self.used and _is_scoring(question)):
                    assert now == was, f"{question} changed with {[str(call)[:80] for call in self.since]}"
            self.answers, self.trend = again[1:], self.answered(asked[:1])
        self.since, self.used = [], False

    def view(self):
        walled = min(APPROVAL.keys() - self.watcher.reads)
        near = [note for note in self.known.values() if note.within_reach_of(self.watcher)]
        roots = [near[0], pick(near, len(self.known))] if self.watcher.kind == "person" else []
        return [
            *self.glance(self.watcher),
            Call(self.watcher, "retrieve", PROVE),
            Call(self.watcher, "read", {"note": pick(near, len(self.known)).handle}),
            *(
                Call(self.watcher, verb, {"note": note.handle})
                for verb in ("trace", "preview")
                for note in roots
            ),
            Call(self.watcher, "retrieve", {"query": TOPICS[0], "scope": walled}),
            *self.retrospect(self.watcher, self.ledger_size(self.watcher.tenant) - 1),
            # Last, since the view's own reading counts in it.
            Call(self.watcher, "score", {"scope": None}),
        ]

    def answered(self, calls):
        return [RECEIPT_ID.sub("RID", _steady(call, self.doors.send(call))) for call in calls]

    def walled_note(self, position):
        return pick([n for n in self.known.values() if not n.within_reach_of(self.watcher)][::-1], position)

    @rule(
        by=picks, where=picks, flavour=flavours, keeper=picks, verb=st.sampled_from(["keep", "keep", "drop"])
    )
    def work_behind_the_wall(self, by, where, flavour, keeper, verb):
        partition = pick(sorted(APPROVAL.keys() - self.watcher.reads), where)
        writer = pick([caller for caller in CALLERS if partition in caller.writes], by)
        if note := self.stage(writer, partition, self.fresh(flavour)):
            self.decide(self.someone(("keeper", keeper), note), verb, note)

    @rule(of=picks)
    def a_walled_note_answers_as_a_missing_one(self, of):
        walled, text = self.walled_note(of), self.fresh()
        missing = replace(walled, id=f"{walled.id[:-8]}00000000")
        partition = min(self.watcher.writes)

        def attempts(note):
            store = {"name": OUTSIDE, "partition": partition}
            return [
                Call(self.watcher, "records", store | {"notes": [note.handle]}),
                *self.peek(self.watcher, replace(note, slot=None)),
                *(Call(self.watcher, verb, {"note": note.id}) for verb in DECISIONS),
                Call(
                    self.watcher, "move", {"notes": [note.id], "partition": partition, "store": "knowledge"}
                ),
                Call(self.watcher, "forget", {"note": note.id, "reason": "Old."}),
                Call(
                    self.watcher, "propose", {"note": note.id, "partition": partition, "store": "knowledge"}
                ),
                Call(self.watcher, "rollback", {"note": note.id, "preview": "0" * 64}),
                Call(self.watcher, "stage", text.arguments(partition, supersedes=[note.id])),
                Call(self.watcher, "stage", text.arguments(partition, parents=[note.id])),
            ]

        assert self.answered(attempts(walled)) == self.answered(attempts(missing))
        # Its search for the note's word found nothing, and counts in its score.
        self.used = True

    @rule(of=picks)
    def a_walled_run_answers_as_a_missing_one(self, of):
        def attempts(run):
            asks = [("score", {"dream": run.id}), ("rollback", {"run": run.id, "preview": "0" * 64})]
            if self.watcher.mode:
                asks += [("dream", {"step": "eval", "run": run.id})]
                asks += [("dream", {"step": "apply", "run": run.id, "answer": '{"proposals": []}'})]
            return [*self.peek_at_run(self.watcher, run), *(Call(self.watcher, *ask) for ask in asks)]

        if walled := [run for run in self.runs.values() if not run.within_reach_of(self.watcher)]:
            run = pick(walled[::-1], of)
            assert self.answered(attempts(run)) == self.answered(attempts(replace(run, id="run_" + "0" * 12)))

    @rule()
    def proofs_name_nothing_behind_the_wall(self):
        hits = self.do(self.watcher, "retrieve", **PROVE).data["results"]
        entries = [json.loads(hit["proof"]["entry"]) for hit in hits if hit["proof"]]
        notes = self.rows.notes(*self.tenants)
        near = {
            notes[h]["partition_id"] for h, note in self.known.items() if note.within_reach_of(self.watcher)
        }
        assert {entry["partition"] for entry in entries} <= near

    @rule(of=picks, exactly=st.booleans())
    def walled_text_is_staged_as_if_it_were_new(self, of, exactly):
        self.stage_as_if_new(self.walled_note(of), exactly)

    def stage_as_if_new(self, walled, exactly):
        partition = walled.partition if walled.partition in self.watcher.writes else min(self.watcher.writes)
        near = [note for note in self.known.values() if note.within_reach_of(self.watcher)]
        if all(note.text.gist != walled.text.gist for note in near):
            text = walled.text if exactly else self.fresh(like=walled)
            note = self.stage(self.watcher, partition, text)
            assert note and note.author is self.watcher, "it was refused, or taken for a duplicate"
            said = self.last_reply.data
            hints = (said["existing"], said["duplicate_of"], said["salience_components"]["novelty"])
            assert hints == (False, None, 1.0)

    def finish(self):
        """Whichever rules were drawn, Memory grows behind each wall once."""
        first = next(note for note in self.known.values() if note.within_reach_of(self.watcher))
        for partition in APPROVAL:
            self.decide(cast.SAM_AWAY, "keep", self.stage(cast.MAX_AWAY, partition, self.fresh()))
            if partition not in self.watcher.reads:
                self.decide(cast.MAX_HIMSELF, "keep", self.stage(cast.WORKLOAD, partition, self.fresh()))
                self.stage(cast.MAX, partition, self.fresh(), parents=[first])
                self.write_a_record(cast.MAX, partition, SLOTS[0], keeper=cast.MAX_HIMSELF)
                self.keep_twins(partition)
                self.dream_at_once(cast.MAX, partition)
                self.score_memory(cast.MAX, partition)
        self.decide(cast.IVY, "keep", self.stage(cast.IVY, PERSONAL, self.fresh()))
        self.reflect(cast.IVY)
        self.search_in_vain(cast.MAX)
        assert self.answers is not None
        self.compare()
        self.a_walled_note_answers_as_a_missing_one(1)
        self.a_walled_run_answers_as_a_missing_one(1)
        self.proofs_name_nothing_behind_the_wall()
        for verb, exactly in (("keep", False), ("keep", True), ("drop", True)):
            walled = self.stage(cast.WORKLOAD, min(APPROVAL.keys() - self.watcher.reads), self.fresh())
            assert self.decide(cast.MAX_HIMSELF, verb, walled).ok
            self.stage_as_if_new(walled, exactly)


OTHER_WATCHERS = (cast.SAM, cast.DANA_HERSELF)


@pytest.mark.parametrize(
    "watcher", [cast.MAX_IN_DEV, *(pytest.param(w, marks=pytest.mark.long) for w in OTHER_WATCHERS)], ids=repr
)
def test_walls_have_no_windows_on_the_tour(watcher, replica, world):
    tour.take(Walls(watcher, replica, world))


@pytest.mark.parametrize("watcher", [cast.MAX_IN_DEV, *OTHER_WATCHERS], ids=repr)
@pytest.mark.long
def test_walls_have_no_windows(watcher, replica, world):
    play(Walls, watcher, replica, world, examples=3, steps=20)
