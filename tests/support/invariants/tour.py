"""One fixed way through every rule, so that no tool, step or route is left to the luck of a random run.

A scene calls rules alone, and yields after each so that the invariant can look.
"""

from tests.support.invariants.cast import (
    AUDITOR,
    DANA,
    DANA_HERSELF,
    DANA_OLD,
    DANA_ON_API,
    IVY,
    MAX,
    MAX_AWAY,
    MAX_HIMSELF,
    MAX_IN_DEV,
    MAX_WRITING_OPS,
    PAT,
    PAT_IN_PERSON,
    PERSONAL,
    SAM,
    SAM_HIMSELF,
    WORKLOAD,
)
from tests.support.invariants.texts import SLOTS


def writing_and_deciding(day):
    for caller in (DANA, DANA_HERSELF):
        yield day.stage_anywhere(caller, "dev")
        yield day.drop_a_waiting_note(day.newest, caller)
    yield day.stage_anywhere(IVY, "dev", "web")
    note = day.newest
    yield day.decide_on_any_note(note, DANA_HERSELF, "flag")
    yield day.keep_having_seen_other_text(note, DANA_HERSELF)
    yield day.clear_a_note(note, DANA_HERSELF)
    yield day.keep_a_waiting_note(note, DANA_HERSELF)
    yield day.stage_a_duplicate(note, DANA, exactly=True)
    yield day.edit_in_review(note, DANA_HERSELF)
    yield day.stage_an_edit(day.newest, MAX_IN_DEV)
    yield day.keep_all(MAX_IN_DEV)
    yield day.roll_a_seat_back(day.newest, DANA_HERSELF)
    yield day.import_files(SAM_HIMSELF, "shared", ["brief"], keep=True)
    yield day.keep_a_charter(SAM_HIMSELF, "shared")


def layers(day):
    yield day.stage_and_ask_for_a_yes(IVY, PERSONAL, "plain", keeper=IVY)
    own = day.newest
    yield day.search_and_report(IVY, [own.text.word], layer="personal", verdict="denied")
    yield day.stage_from_a_receipt(0, "dev")
    yield day.report_on_any_receipt(0, MAX)
    yield day.propose_a_personal_note(own, IVY, "dev")
    yield day.forget_a_note(own, IVY)
    yield day.forget_a_note(day.some_record(-1), DANA_ON_API)
    yield day.search_and_report(DANA_ON_API, ["ferry"])
    yield day.search_and_report(DANA, ["cargo"], layer="work")
    yield day.reflect(DANA_ON_API)
    yield day.forget_a_thought(-1, stranger=MAX)
    yield day.forget_a_thought(-1)
    yield day.reflect(MAX)
    yield day.let_a_thought_expire(0)
    yield day.hand_off(SAM)


def an_outside_store(day):
    yield day.write_a_record(SAM, "ops", SLOTS[0], keeper=MAX_HIMSELF)
    kept = day.newest
    yield day.write_over_a_record(kept, MAX, exactly=False)
    yield day.write_a_record(SAM, "ops", SLOTS[1], marked=False)
    yield day.write_over_a_record(day.newest, SAM, exactly=True)
    yield day.read_the_store(SAM, "ops")
    yield day.read_the_store(MAX, "ops", kept_only=True)
    yield day.read_the_store(MAX_IN_DEV, "ops")
    yield day.remove_a_record(kept, MAX)
    yield day.keep_a_waiting_note(day.newest, SAM_HIMSELF)
    yield day.write_a_record(DANA, PERSONAL, SLOTS[0])
    yield day.read_the_store(MAX, PERSONAL)


def dreams(day):
    yield day.let_a_note_go_stale("ops")
    yield day.search_in_vain(SAM, "ops")
    yield day.search_in_vain(MAX)
    # By sampling, with a handshake and without.
    yield day.see_a_dream_through("ops", SAM, "deep", keeper=MAX_HIMSELF, undo=MAX_HIMSELF)
    yield day.dream_at_once(MAX_WRITING_OPS, None, "deep", "strays", stranger=day.some_record(-1))
    yield day.decide_on_a_proposal(0, SAM_HIMSELF, "drop")
    yield day.look_at_a_run(MAX_IN_DEV, 0)
    # At the provider.
    yield day.stage_and_ask_for_a_yes(DANA, "shared", "plain", keeper=SAM_HIMSELF)
    sent = day.newest
    yield day.keep_twins("shared")
    yield day.dream_at_once(MAX_HIMSELF, None, "deep", "contradicts", "planted")
    yield day.look_at_a_run(MAX_IN_DEV, 0)
    yield day.look_at_a_run(MAX, 0)
    yield day.score_memory(SAM_HIMSELF, "shared", against=0, review=True)
    yield day.look_at_a_run(SAM, 0)
    yield day.erase_a_note(sent, PAT_IN_PERSON)
    yield day.look_at_a_run(SAM_HIMSELF, 0)
    yield day.score_memory(DANA, None)
    yield day.score_memory(DANA_ON_API, "dev")
    # With no model, and a yes in the chat.
    yield day.see_a_dream_through("dev", DANA_OLD, "light", keeper=DANA)
    yield day.roll_a_dream_back(0, MAX)
    yield day.roll_a_dream_back(0, DANA_HERSELF)
    yield day.look_at_a_run(DANA_HERSELF, 0)
    # A source goes behind a wall, and the runs that named it remain.
    yield day.score_memory(DANA_HERSELF, "dev")
    yield day.move_a_note(day.newest.supersedes[0], MAX_HIMSELF, "ops")
    yield day.look_at_a_run(DANA_HERSELF, 0)
    yield day.look_at_a_run(DANA, 1)


def a_dream_in_two_calls(day):
    yield day.stage_anywhere(IVY, "dev")
    unkept = day.newest
    yield day.keep_twins("dev")
    yield day.prepare_a_dream(WORKLOAD, "dev")
    yield day.answer_a_dream(0, "babbles")
    yield day.answer_a_dream(0, "strays", stranger=unkept)
    yield day.answer_a_dream(0, "strays", stranger=day.some_record(0))
    yield day.answer_a_dream(0, "merges", intruder=MAX)
    yield day.answer_a_dream(0, "oversteps", stranger=unkept)
    yield day.look_at_a_run(DANA_HERSELF, 0)
    yield day.look_at_a_run(DANA, 0)


def the_end_of_notes(day):
    yield day.write_for_an_hour(MAX, "dev", keep=False)
    brief = day.newest
    yield day.keep_a_waiting_note(brief, MAX_HIMSELF)
    yield day.stage_a_child(brief, MAX, "ops")
    child = day.newest
    yield day.let_a_note_expire(brief, by=DANA)
    yield day.let_a_note_expire(day.some_record(-1), by=DANA_HERSELF)
    yield day.look_around(MAX_HIMSELF, child, beside=brief)
    yield day.look_back(MAX_HIMSELF, brief)
    yield day.look_back(MAX, brief)
    yield day.roll_a_note_back(brief, MAX_HIMSELF)
    yield day.stage_and_ask_for_a_yes(SAM, "ops", "plain", keeper=MAX_HIMSELF)
    doomed = day.newest
    yield day.search_in_vain(DANA, "dev", of=doomed)
    yield day.erase_a_note(doomed, PAT)
    yield day.erase_a_note(doomed, PAT_IN_PERSON)
    yield day.erase_all_that_mentions(brief, PAT)
    yield day.erase_all_that_mentions(brief, PAT_IN_PERSON)
    yield day.erase_all_that_mentions(day.handoffs[-1], PAT_IN_PERSON)
    yield day.look_around(SAM, day.some_run(-1).proposals[0].supersedes[0], beside=doomed)
    yield day.look_back(SAM_HIMSELF, doomed)


def overseeing(day):
    yield day.dream_at_once(MAX_AWAY, "dev")
    yield day.look_at_a_seat(DANA_HERSELF, day.some_run(-1).proposals[0])
    yield day.try_a_policy(PAT)
    yield day.try_a_policy(PAT_IN_PERSON)
    yield day.audit(AUDITOR)


SCENES = (
    writing_and_deciding,
    layers,
    an_outside_store,
    dreams,
    a_dream_in_two_calls,
    the_end_of_notes,
    overseeing,
)


def take(day):
    try:
        day.opening()
        day.between()
        for scene in SCENES:
            for _ in scene(day):
                day.between()
    finally:
        day.teardown()
