"""All that people and agents can do, as the rules of one state machine. Each invariant adds its judgement.

The rules are in `rules/`, by subject. A new one also gets a place in `tour.py`.
"""

from hypothesis.stateful import initialize

from tests.support.invariants import cast
from tests.support.invariants.cast import PERSONAL
from tests.support.invariants.rules.dreaming import Dreaming
from tests.support.invariants.rules.layers import Layers
from tests.support.invariants.rules.outside import Outside
from tests.support.invariants.texts import SLOTS, TOPICS


class Workday(Dreaming, Outside, Layers):
    @initialize()
    def opening(self):
        """A note in every state and kind of partition, so that no step is spent on an empty vault."""
        stage, decide, fresh = self.stage, self.decide, self.fresh
        decide(cast.DANA, "approve", first := stage(cast.DANA, "dev", fresh()))
        # By id, since the workload has her name.
        self.dana = self.stored(first.handle)["author_id"]
        decide(cast.MAX_HIMSELF, "keep", runbook := stage(cast.SAM, "ops", fresh()))
        decide(cast.SAM_HIMSELF, "keep", stage(cast.WORKLOAD, "shared", fresh("web")))
        decide(cast.DANA_HERSELF, "keep", charter := stage(cast.IVY, "dev", fresh("charter")))
        decide(cast.MAX, "keep", stage(cast.MAX, "dev", fresh(), parents=[runbook]))
        decide(cast.MAX_AWAY, "keep", stage(cast.MAX_AWAY, "dev", first.text))
        decide(cast.DANA, "reject", dropped := stage(cast.DANA, "dev", fresh()), reason="Not true.")
        decide(cast.SAM_HIMSELF, "drop", lifted := stage(cast.MAX, "ops", fresh("planted")), reason="No.")
        decide(cast.SAM_HIMSELF, "lift", lifted)
        stage(cast.IVY, "dev", dropped.text)
        edit = stage(cast.MAX_IN_DEV, "dev", fresh(like=first), supersedes=[first])
        stage(cast.DANA, "dev", fresh("secret"), supersedes=[first])
        decide(cast.MAX_IN_DEV, "keep", edit)
        stage(cast.DANA, "dev", fresh(), supersedes=[charter])
        stage(cast.MAX, "dev", fresh(like=(waiting := stage(cast.DANA, "dev", fresh()))))
        child = stage(cast.DANA, "dev", fresh(), parents=[waiting, stage(cast.DANA, "dev", fresh("web"))])
        decide(cast.DANA_HERSELF, "keep", child)
        stage(cast.MAX, "shared", fresh())
        self.take_in(cast.MAX_HIMSELF, "ops", [fresh()], keep=True)
        self.take_in(cast.DANA_HERSELF, "dev", [fresh(), fresh("declared")], keep=True)
        self.edit(cast.SAM_HIMSELF, stage(cast.DANA, "shared", fresh("web")))
        decide(cast.MAX, "keep", promoted := stage(cast.MAX, "dev", fresh()))
        self.move(cast.MAX_HIMSELF, promoted, "ops")
        self.move(cast.MAX_HIMSELF, promoted, "shared")
        self.clear(cast.DANA_HERSELF, stage(cast.IVY, "dev", fresh("web")))
        decide(cast.MAX, "keep", sound := stage(cast.MAX, "dev", fresh()))
        decide(cast.MAX, "keep", planted := stage(cast.MAX, "dev", fresh(), supersedes=[sound]))
        decide(cast.SAM_HIMSELF, "keep", stage(cast.MAX, "ops", fresh(), parents=[planted]))
        stage(cast.IVY, "dev", fresh(), parents=[planted])
        self.retrieve(cast.DANA, planted.text.word)
        self.roll_back(cast.DANA_HERSELF, note=planted.handle)
        decide(cast.DANA, "keep", own := stage(cast.DANA, PERSONAL, fresh()))
        self.propose(cast.DANA_HERSELF, own, "dev")
        self.forget(cast.MAX, stage(cast.MAX, PERSONAL, fresh()))
        self.forget(cast.MAX, runbook)
        decide(cast.MAX, "keep", self.forget(cast.MAX, sound))
        self.reflect(cast.DANA)
        self.hand_off(cast.DANA)
        self.hand_off(cast.DANA_ON_API)
        self.hand_off(cast.MAX, planted=True)
        self.search_and_report(cast.SAM, TOPICS)
        decide(cast.DANA, "keep", self.write(cast.DANA, "dev", SLOTS[0], fresh("brief")))
        self.keep_twins("ops")
        self.dream_at_once(cast.SAM, "ops")
