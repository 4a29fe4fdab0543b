from collections import Counter

import pytest

from tenants.models import Calibration
from tenants.recall import fusion
from tenants.recall.fusion import Candidate
from tenants.recall.words import query_terms, terms
from tests.benchmarks.fusion import Searched, ranking
from tests.support.gateways import run

SCALE = Calibration(0, 0.5)
NOTES = [
    ("Rollback", "Promote the previous build, and tell the channel."),
    ("Lunch", "The canteen serves soup on Fridays."),
    ("Invoices", "Billing runs on the first working day of the month."),
]


def served(embedder, notes, query):
    counts = [Counter(terms(title) * 2 + terms(body)) for title, body in notes]
    vault = Searched(counts, [[passage.vector for passage in note] for note in run(embedder.notes(notes))])
    case = vault.candidates(query, run(embedder.query(query)))
    return [notes[place][0] for place in ranking(case, embedder.calibration)]


def asked(text, notes=1000, having=1):
    return fusion.weigh(text, dict.fromkeys(query_terms(text), having), notes)


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("reverting a broken version", ["Rollback"]),
        ("what is there to eat", ["Lunch"]),
        ("channel", ["Rollback"]),
        ("how far away is the nearest galaxy", []),
        ("the first person to climb Everest", []),
        ("zxqv", []),
        ("???", []),
    ],
)
def test_a_vault_of_three_serves_the_answer_and_nothing_else(embedder, query, titles):
    assert served(embedder, NOTES, query) == titles


@pytest.mark.parametrize("query", ["ERR-4012", "what does error ERR-4012 mean", "upload fails with err-4012"])
def test_the_note_with_the_very_code_comes_before_one_about_a_similar_code(embedder, query):
    minutes = "The team went through its plans for the offsite and the budget. " * 12
    notes = [
        *NOTES,
        ("ERR-4013", "Error ERR-4013 means that an upload failed."),
        ("Minutes", f"{minutes}Sam saw ERR-4012 when the token ran out. {minutes}"),
    ]

    assert served(embedder, notes, query)[0] == "Minutes"


def test_a_script_that_the_model_cannot_read_is_searched_by_words(embedder):
    notes = [
        ("部署", "我们每周二部署新版本。"),
        ("午餐", "食堂周五供应热汤。"),
        ("Счета", "Счета рассылают по средам."),
    ]

    assert served(embedder, notes, "什么时候部署") == ["部署"]
    assert served(embedder, notes, "明天会下雨吗") == served(embedder, notes, "как поймать рыбу") == []


@pytest.mark.parametrize(
    "name",
    ["retry_backoff", "retryBackoff", "E4012", "ORA-00942", "1.10.2", "values.yaml", "ECONNRESET", "4012"],
)
def test_a_rare_identifier_is_a_name_and_a_common_one_is_not(name):
    assert asked(f"about {name}?").names == {terms(name)[0]}
    assert not asked(name, having=50).names


def test_plain_words_dates_and_brands_are_no_names():
    assert not asked("Is high-speed YouTube OK, e.g. on the 15th of May 2023 for 1000 people?").names


def test_a_score_does_not_depend_on_the_other_candidates():
    one, other = Candidate(4, ["deploy"], 0.4), Candidate(9, ["deploy", "day"], 0.9)

    assert fusion.fuse(asked("deploy day"), [one], SCALE)[0].score == (
        fusion.fuse(asked("deploy day"), [one, other], SCALE)[0].score
    )


def test_what_answers_in_a_small_vault_is_noise_in_a_large_one():
    verdicts = [fusion.fuse(asked("deploy", size), [Candidate(0, [], 0.3)], SCALE)[0] for size in (3, 10_000)]

    assert [verdict.answers for verdict in verdicts] == [True, False]


def test_noise_behind_a_good_answer_is_left_out():
    fused = fusion.fuse(asked("deploy", 3), [Candidate(0, [], cosine) for cosine in (0.9, 0.5, 0.3)], SCALE)

    assert [one.answers for one in fused] == [True, True, False]


def test_a_note_with_no_vector_yet_is_served_by_words_and_opens_the_gate_for_no_other():
    candidates = [Candidate(1, ["deploy"], None), Candidate(0, [], None), Candidate(0, [], 0.38)]
    fused = fusion.fuse(asked("deploy day rules"), candidates, SCALE)

    assert [one.answers for one in fused] == [True, False, False]


@pytest.mark.parametrize("calibration", [None, SCALE])
def test_without_vectors_the_order_is_that_of_bm25(calibration):
    fused = fusion.fuse(
        asked("deploy day"), [Candidate(s, ["day"], None) for s in (30, 20, 2, 0.1)], calibration
    )
    scores = [one.score for one in fused]

    assert scores == sorted(set(scores), reverse=True) and all(one.answers for one in fused)


def test_without_a_model_one_stray_word_of_a_question_is_no_answer():
    def answered(query, *shared):
        question = asked(query)
        found = Candidate(sum(question.idf[term] for term in shared), shared, None)
        return fusion.fuse(question, [found], None)[0].answers

    assert answered("which day do we deploy", "deploy")
    assert not answered("who was the first person to climb Everest in winter", "first")
    assert answered("who was the first person to climb Everest in winter", "climb", "everest")
    assert answered("the first upload of the morning ends with E4012 again", "e4012")
    assert answered("什么时候部署", "部署")


@pytest.mark.parametrize("notes", [2, 5, 500])
def test_without_a_model_the_subject_of_every_note_is_still_found(notes):
    question = fusion.weigh("how do we deploy to production", {"deploy": notes, "product": 0}, notes)
    assert fusion.fuse(question, [Candidate(question.idf["deploy"], ["deploy"], None)], None)[0].answers


def test_no_candidates_and_no_terms_are_no_error():
    assert fusion.fuse(fusion.weigh("", {}, 0), [], SCALE) == []
