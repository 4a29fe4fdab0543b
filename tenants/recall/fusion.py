"""Joins a note's match by words with its nearness in meaning, and says whether it answers at all.

No score is scaled by another candidate's, so a score means the same from one query to the next: 1 is a usual
answer by meaning alone. `python -m tests.benchmarks.fusion` measures what each constant does.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tenants.models import Calibration
from tenants.recall.words import UNSPACED_LETTER, terms

# For a note of the usual length that has each of the query's words once.
WORDS_WEIGHT = 0.6
# A model hardly tells `E4012` from `E4013`, so the note that has the very name must win by words.
NAME_WEIGHT = 2.0
# A name that more notes than this have is a subject, and the words' weight is enough for it.
NAME_NOTES, NAME_SHARE = 3, 0.002
# A note with this share of the query's words answers it, whatever the model thinks.
ENOUGH_WORDS = 0.65
# The nearest of many unrelated notes is nearer than the nearest of a few, so the bar rises with their number.
LOWEST_BAR, BAR_FOR_TENFOLD, HIGHEST_BAR = 0.4, 0.14, 0.95
# With no model to ask, the bar is for the score by words, and rises likewise.
LOWEST_WORDS_BAR, WORDS_BAR_FOR_TENFOLD, HIGHEST_WORDS_BAR = 0.08, 0.04, 0.25
# A word that most notes have scores next to nothing, and may be the very subject. So this share of the
# query's words, by their number, also passes that bar.
ENOUGH_TERMS = 0.5
# Once one note answers, another follows it if it reaches both these shares.
SHARE_OF_BAR, SHARE_OF_BEST = 0.8, 0.4

_WORD = re.compile(r"\w+(?:[.-]\w+)*")
_NAME = re.compile(
    r"_|[A-Za-z][.-]?\d|\d[A-Za-z]\w{2}|\d\.\d+\.\d|[a-z]{2}\.[a-z]{2}|^[a-z]{2,}[A-Z]|[a-z][A-Z][a-z]+[A-Z]"
    r"|^[A-Z]{6,}$|^(?!19\d\d$|20\d\d$)\d{3,}(?<!000)$"
)


@dataclass(frozen=True, slots=True)
class Asked:
    """A query, weighed against the notes that the caller may read."""

    text: str
    notes: int
    # For each term, also one that no note has.
    idf: Mapping[str, float]
    # The terms that are rare identifiers, error codes, versions or file names.
    names: frozenset[str]

    @property
    def bar(self) -> float:
        """What the best note must score for the query to be answered."""
        return min(HIGHEST_BAR, LOWEST_BAR + BAR_FOR_TENFOLD * math.log10(max(self.notes, 1)))

    @property
    def words_bar(self) -> float:
        """The same for a search by words alone."""
        bar = LOWEST_WORDS_BAR + WORDS_BAR_FOR_TENFOLD * math.log10(max(self.notes, 1))
        # Half of an unspaced query's terms straddle two words, and no answer need have those.
        return min(HIGHEST_WORDS_BAR, bar) / (2 if UNSPACED_LETTER.search(self.text) else 1)


class Candidate(NamedTuple):
    bm25: float
    # Those of the query's terms that the note has.
    terms: Collection[str]
    # With its nearest passage, or None if it has no vector yet.
    cosine: float | None


class Fused(NamedTuple):
    meaning: float
    words: float
    names: float
    # The share of the query's weight that the note has words for.
    coverage: float
    answers: bool

    @property
    def score(self) -> float:
        return self.meaning + self.words + self.names


def weigh(text: str, notes_with: Mapping[str, int], notes: int) -> Asked:
    """`notes_with` has every term of the query, and how many of the `notes` searched have it."""
    # A word that no note has weighs no more than the rarest, or in a small vault it would be the whole query.
    idf = {term: _idf(max(having, 1), max(notes, having, 1)) for term, having in notes_with.items()}
    # The first of a name's terms is the whole of it.
    named = {term for word in _WORD.findall(text) if _NAME.search(word) for term in terms(word)[:1]}
    rare = max(NAME_NOTES, NAME_SHARE * notes)
    return Asked(text, notes, idf, frozenset(term for term in named if 0 < notes_with.get(term, 0) <= rare))


def reads(calibration: Calibration, text: str) -> bool:
    """To a model that knows only Latin letters, any two texts in another script are much alike."""
    letters = [letter for letter in text if letter.isalnum()]
    if calibration.beyond_latin or text.isascii():
        return bool(letters)
    other = sum(not (c.isascii() or unicodedata.name(c, "").startswith("LATIN")) for c in letters)
    return other < len(letters) / 4


def fuse(asked: Asked, candidates: Sequence[Candidate], calibration: Calibration | None) -> list[Fused]:
    """One for each candidate, in order. Weigh by yield and taint afterwards, so that they hide no answer."""
    if calibration and not reads(calibration, asked.text):
        calibration = None
    weight = sum(asked.idf.values()) or 1
    scored = [_scored(asked, weight, candidate, calibration) for candidate in candidates]
    if calibration is None:
        answered = any(one.answers or one.words >= asked.words_bar for one in scored)
        return [one._replace(answers=answered and one.words > 0) for one in scored]
    judged = [candidate.cosine is not None for candidate in candidates]
    measured = [one for one, known in zip(scored, judged, strict=True) if known]
    best = max((one.score for one in measured), default=0)
    answered = best >= asked.bar or any(one.answers for one in measured)
    least = max(SHARE_OF_BAR * asked.bar, SHARE_OF_BEST * best) if answered else math.inf
    return [
        Fused(*one[:-1], True) if known and one.score >= least else one
        for one, known in zip(scored, judged, strict=True)
    ]


def _scored(asked: Asked, weight: float, candidate: Candidate, calibration: Calibration | None) -> Fused:
    """It `answers` here if words alone say so."""
    words = WORDS_WEIGHT * candidate.bm25 / weight
    coverage = math.fsum(map(asked.idf.__getitem__, candidate.terms)) / weight
    names = (
        NAME_WEIGHT * len(asked.names.intersection(candidate.terms)) / len(asked.names) if asked.names else 0
    )
    by_words = names > 0 or coverage >= ENOUGH_WORDS
    if calibration is None:
        enough = len(candidate.terms) >= ENOUGH_TERMS * len(asked.idf)
        return Fused(0, words, names, coverage, by_words or enough)
    if candidate.cosine is None:
        # About the nearness of a note that matches as well by words, so that it stands among the others.
        return Fused(min(0.5 + 1.5 * words, 1.5) if words else 0, words, names, coverage, candidate.bm25 > 0)
    meaning = max(calibration.nearness(candidate.cosine), 0)
    return Fused(meaning, words, names, coverage, by_words)


def _idf(having: int, notes: int) -> float:
    return math.log(1 + (notes - having + 0.5) / (having + 0.5))
