"""Upkeep: reports, and dreams by every way to a model, whose proposals are kept, dropped and rolled back."""

from dataclasses import replace

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.support.invariants import cast
from tests.support.invariants.doors import Call
from tests.support.invariants.known import Run
from tests.support.invariants.machine import (
    agents,
    callers,
    concerned,
    mostly_people,
    partitions,
    pick,
    picks,
    team_partitions,
)
from tests.support.invariants.minds import MANNERS, USELESS, Mind
from tests.support.invariants.rules.ageing import Ageing
from tests.support.invariants.rules.withdrawing import Withdrawing

modes = st.sampled_from(["light", "deep", "deep"])
manners = st.sampled_from(["merges", *MANNERS])
# What a model's own words can be.
wordings = st.sampled_from(["plain", "plain", "planted", "secret"])
scopes = st.none() | team_partitions | partitions


class Dreaming(Ageing, Withdrawing):
    def mind(self, manner, wording="plain", stranger=0):
        texts = [self.fresh(wording) for _ in cast.APPROVAL]
        return Mind(manner, texts, self.known, self.some_note(stranger).handle)

    def dreamt(self, caller, verb, within, mind, /, **arguments):
        """A call that may stage proposals in the partitions `within`."""

        def learn(said):
            run = self.runs.setdefault(said["run"], Run(said["run"], caller, set(said["scope"]), []))
            assert run.scope <= within, f"{caller} dreamt in {run.scope}"
            for proposal in said["proposals"]:
                if proposal["note"][-8:] not in self.known:
                    run.proposals.append(self._learn_proposal(run, proposal, mind))

        return self.do(caller, verb, within, learn, mind, **arguments)

    def _learn_proposal(self, run, proposal, mind):
        row, sources = self.stored(proposal["note"][-8:]), [self.known[h] for h in proposal["sources"]]
        for source in sources:
            was = self.stored(source.handle)
            assert was["state"] == "kept", f"a dream took in {source}, which is not Memory"
            assert was["partition_id"] == row["partition_id"], f"a dream took in {source} across a wall"
        assert {source.partition for source in sources} == {proposal["partition"]} <= run.scope
        assert sorted(row["supersedes"]) == sorted(proposal["sources"]) and not row["steers"]
        if text := mind.said.get(row["title"]):
            assert mind.manner not in USELESS, f"a model that {mind.manner} had {proposal} staged"
        else:
            # The newest wording stands, and only what its words hold follows it into the proposal.
            text = sources[-1].text
            text = text if text.flavour == "planted" else replace(text, flavour="plain")
        request = proposal["kind"] == "forget"
        note = self.learn(row["id"], run.author, proposal["partition"], text, sources, request=request)
        note.words = set() if request else note.words.union(*(source.words for source in sources))
        return note

    def dream(self, caller, scope, mode, mind):
        within = ({scope} if scope else caller.writes) - {cast.PERSONAL}
        if caller.mode:
            return self.dreamt(caller, "dream", within, mind, step="run", mode=mode, scope=scope)
        debug = {"debug_llm": True} if caller.kind == "person" else {}
        return self.dreamt(caller, "muse", within, mind, mode=mode, scope=scope, **debug)

    def prepare(self, caller, scope):
        within = ({scope} if scope else caller.writes) - {cast.PERSONAL}
        reply = self.dreamt(caller, "dream", within, self.mind("passes"), step="prepare", scope=scope)
        if reply.ok:
            self.runs[reply.data["run"]].prompt = reply.data.get("prompt")

    def some_run(self, position, dream=False):
        return pick([run for run in self.runs.values() if run.is_dream or not dream][::-1], position)

    def peek_at_run(self, caller, run):
        """Every call that reads one run."""
        asks = [("report", {"run": run.id}), ("proposals", {"run": run.id}), ("preview", {"run": run.id})]
        if caller.mode and not caller.samples:
            asks += [("dream", {"step": "run", "run": run.id})]
        return [Call(caller, verb, arguments) for verb, arguments in asks]

    @rule(partition=team_partitions, flavour=st.sampled_from(["plain", "plain", "web", "brief"]))
    def keep_twins(self, partition, flavour="plain"):
        self.remember(partition, self.fresh(flavour, like=self.remember(partition, self.fresh())))

    @rule(partition=team_partitions)
    def let_a_note_go_stale(self, partition):
        self.neglect(self.remember(partition, self.fresh()))

    @rule(caller=callers, scope=scopes, mode=modes, manner=manners, wording=wordings, stranger=picks)
    def dream_at_once(self, caller, scope, mode="light", manner="merges", wording="plain", stranger=0):
        """The model is the provider's, or the caller's own by sampling, or there is none."""
        self.dream(caller, scope, mode, self.mind(manner, wording, stranger))

    @rule(partition=team_partitions, by=picks, mode=modes, keeper=concerned, undo=st.none() | mostly_people)
    def see_a_dream_through(self, partition, by, mode, keeper, undo=None):
        self.keep_twins(partition)
        dreamer = pick([c for c in cast.CALLERS if partition in c.writes and c.tenant == cast.HOME], by)
        run = self.runs[self.dream(dreamer, partition, mode, self.mind("merges")).data["run"]]
        assert run.proposals, "it found no twins"
        for note in run.proposals:
            self.decide(self.someone(keeper, note), "keep", note)
        if undo:
            self.roll_back(undo, run=run.id)

    @rule(caller=agents, scope=scopes)
    def prepare_a_dream(self, caller, scope):
        self.prepare(caller, scope)

    @rule(of=picks, manner=manners, wording=wordings, stranger=picks, intruder=st.none() | st.none() | agents)
    def answer_a_dream(self, of, manner, wording="plain", stranger=0, intruder=None):
        if not any(run.prompt for run in self.runs.values()):
            self.prepare(cast.MAX, None)
        if waiting := [run for run in self.runs.values() if run.prompt]:
            run, mind = pick(waiting[::-1], of), self.mind(manner, wording, stranger)
            caller, given = intruder or run.author, {"run": run.id, "answer": mind.answer(run.prompt)}
            reply = self.dreamt(caller, "dream", run.scope, mind, step="apply", **given)
            if reply.ok:
                assert caller.who == run.author.who, f"{caller} answered a run of {run.author}'s"
                run.prompt = reply.data.get("prompt")

    @rule(of=picks, by=concerned, verb=st.sampled_from(["keep", "keep", "drop"]))
    def decide_on_a_proposal(self, of, by, verb="keep"):
        note = pick([note for run in self.runs.values() for note in run.proposals][::-1], of)
        self.decide(self.someone(by, note), verb, note)

    @rule(of=picks, by=mostly_people)
    def roll_a_dream_back(self, of, by):
        self.roll_back(by, run=self.some_run(of, dream=True).id)

    @rule(caller=callers, scope=scopes, against=st.none() | picks, review=st.booleans())
    def score_memory(self, caller, scope, against=None, review=False):
        dream = None if against is None else self.some_run(against, dream=True).id

        def learn(said):
            self.runs[said["report"]] = Run(said["report"], caller, set(said["scope"]), [], is_dream=False)

        if caller.mode and not review:
            self.do(caller, "dream", None, learn, step="eval", scope=scope, run=dream)
        else:
            asked = {"scope": scope, "dream": dream, "llm_review": review, "debug_llm": review}
            # A model is asked only with an entry.
            self.do(caller, "score", set() if review else None, learn, self.mind("merges"), **asked)

    @rule(caller=callers, of=picks)
    def look_at_a_run(self, caller, of):
        self.ask([*self.peek_at_run(caller, self.some_run(of)), Call(caller, "trend")])
