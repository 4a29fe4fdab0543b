"""The pure parts of upkeep: what counts as a duplicate, how two merge, the score, and reading an answer."""

import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenants.errors import Invalid
from tenants.routine import Routine
from tenants.upkeep.dreams.merging import merged
from tenants.upkeep.evaluation import score
from tenants.upkeep.evaluation.resemblance import Text, likely_pairs, likeness, sketch
from tenants.upkeep.runs.untrusted import items
from tests.support.upkeep import BACKUPS, BACKUPS_AGAIN, RETRIES, UNRELATED

QUICK = settings(max_examples=150, derandomize=True, deadline=None)
MANIFEST = "大阪港への乗客名簿は出航前に必ず港湾局の担当者へ送信して、受領の返信を保管する。"
NOISE = st.lists(st.sampled_from(['"', "{", "}", "[", "]", "\\", "\n", "é", "a"]), max_size=8).map("".join)
MARKDOWN = st.lists(
    st.sampled_from(
        ["one two three", "four", ". ", "\n", "\n\n", "\r\n", "```", "- ", "1. ", "# ", "。", " "]
    )
).map("".join)


def about(subject):
    return Text(f"{subject} backups", BACKUPS.replace("billing", subject))


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (Text("Backups", BACKUPS), Text("Backups", BACKUPS_AGAIN), True),
        (Text("Backups", BACKUPS), Text("How we keep the database safe", BACKUPS.upper()), True),
        (Text("名簿", MANIFEST), Text("乗客名簿", MANIFEST.replace("必ず", "")), True),
        (Text("Backups", BACKUPS), Text("Backups", RETRIES), False),
        (about("billing"), about("payroll"), False),
        (Text("Week 11", BACKUPS), Text("Week 12", BACKUPS), False),
        (Text("Parking", "To do."), Text("Badges", "To do."), False),
    ],
)
def test_a_rewording_is_a_duplicate_and_a_template_filled_in_twice_is_not(a, b, same):
    assert bool(likeness(a, b)) == bool(likeness(b, a)) == same


def test_sketches_find_the_edited_copies_among_many_texts_and_few_other_pairs():
    chance, vocabulary = random.Random(1), [f"w{n}" for n in range(300)]
    texts = [chance.choices(vocabulary, k=60) for _ in range(1000)]
    texts += [[word if chance.random() > 0.1 else "other" for word in text] for text in texts[:100]]
    found = set(likely_pairs(b"".join(sketch(" ".join(text)) for text in texts)))
    assert len(found & {(n, n + 1000) for n in range(100)}) >= 98 and len(found) <= 102


def test_a_crowd_of_copies_gives_a_few_pairs_a_note_and_leaves_none_out():
    found = likely_pairs(sketch(BACKUPS) * 2000)
    assert len(found) <= 6 * 2000 and len({n for pair in found for n in pair}) == 2000


def test_a_merge_has_the_newest_wording_and_what_only_the_older_says_in_its_place():
    older = "# Deploys\n\nWe deploy from the main branch at noon.\n\n- Tell support first\n- Run the checks\n"
    newer = (
        "# Deploys\n\nWe deploy from the main branch at nine.\n\n- Run the checks\n\n```\nmake ship\n```\n"
    )
    assert merged([newer, older]) == newer.replace("- Run", "- Tell support first\n\n- Run")
    assert merged([BACKUPS, BACKUPS_AGAIN]) == BACKUPS + " Snapshots are encrypted with the team's key."


@QUICK
@given(MARKDOWN)
def test_a_merge_of_copies_is_the_text_and_a_merge_with_news_has_both(text):
    assert merged([text, text]) == text
    assert UNRELATED in merged([text, UNRELATED]) and merged([text, UNRELATED]).endswith(text)


@QUICK
@given(st.integers(2, 10**4), st.sampled_from(list(score.Rule)), st.data())
def test_the_score_is_100_without_faults_and_each_fault_lowers_it(notes, rule, data):
    clean, found = {"notes": notes, "stores": notes}, data.draw(st.integers(1, notes - 1))
    assert score.score(clean) == 100
    assert 0 <= score.score(clean | {rule: found + 1}) <= score.score(clean | {rule: found}) <= 100
    assert score.score(clean | {rule: notes}) < 100


@pytest.mark.parametrize(
    "answer",
    [
        '{"proposals": [{"a": 1}]}',
        'Here [as asked] it is:\n```json\n{"proposals": [{"a": 1}]}\n```\nAnything else?',
        '<think>Perhaps {"proposals": []}?</think>{"proposals": [{"a": 1}]}',
        'Perhaps {"proposals": []}?</think>{"proposals": [{"a": 1}]}',
        '{"proposals": [{"a": 1}], "about": "</think>"}',
        '\ufeff[{"a": 1}]',
    ],
)
def test_the_json_is_found_however_a_model_wraps_it(answer):
    assert items(answer, "proposals") == [{"a": 1}]


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "No [] here.",
        '{"proposals": 7}',
        '{"proposals": [{"a": 1}], "more": "cut o',
        "[" * 400_000,
        "{" * 400_000,
    ],
    ids=len,
)
def test_an_answer_that_is_cut_off_or_no_json_is_refused(answer):
    with pytest.raises(Invalid, match="holds no JSON"):
        items(answer, "proposals")


def test_an_answer_with_a_slip_is_told_where_it_is():
    with pytest.raises(Invalid, match=r"breaks at line 2, column 1[23]"):
        items('{"proposals": [\n  {"a": "b",}\n]}', "proposals")


@QUICK
@given(NOISE, st.lists(st.dictionaries(NOISE, NOISE, max_size=3), max_size=3))
def test_any_text_after_the_json_is_ignored(noise, proposals):
    assert items(json.dumps({"proposals": proposals}) + noise, "proposals") == proposals


@pytest.mark.parametrize(("schedule", "runs"), [("daily", 15), ("weekly", 3), ("hourly", 14 * 24)])
@pytest.mark.parametrize("start", ["2026-03-22", "2026-10-18"])
def test_a_schedule_comes_due_once_a_period_also_when_the_clocks_change(schedule, runs, start):
    routine, zone = Routine(schedule=schedule, hour=2), ZoneInfo("Europe/Berlin")
    first = datetime.fromisoformat(start).replace(hour=12, tzinfo=UTC)
    due = {routine.last_due(first + timedelta(minutes=20 * n), zone).timestamp() for n in range(14 * 72)}
    assert len(due) == runs
    assert Routine.model_validate({"schedule": False}).last_due(first, zone) is None
