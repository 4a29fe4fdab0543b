"""Words fused with meaning over the partitions that the caller searches, weighted by yield and taint."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select, true

from tenants import sight
from tenants.database import Tx, among
from tenants.events import VectorsDue
from tenants.firewall.sentinel import screen
from tenants.models import Embedder, Models, ModelUnavailable, TextRefused, Vector
from tenants.note import Note, tag_key
from tenants.principal import Principal
from tenants.recall import fusion, past
from tenants.recall.words import query_terms
from tenants.schema import notes
from tenants.search import copies
from tenants.search.matching import Match, Matches, match
from tenants.search.packing import facet, numbered
from tenants.search.scan import Probe, Scan
from tenants.vault import Vault

logger = logging.getLogger(__name__)

TAINT_WEIGHT = 0.4
# However it is reported on, a note's score moves by no more than this share.
YIELD_SWING = 0.3
# How many of the best matches by words, and as many by meaning, are fused and weighted.
POOL = 50
# For more notes without a vector than this, the whole tenant is looked through.
_FEW = 200

_Answers = dict[str, tuple[Match, fusion.Fused]]

# The copy only proposes. The notes' own rows say what may be served, and how much it weighs.
_WEIGHTS = select(
    func.array_agg(notes.c.handle),
    func.array_agg(notes.c.standing),
    func.array_agg(func.cardinality(notes.c.taint) > 0),
).where(notes.c.handle == among("handles"))
_WEIGHED, _WEIGHED_THEN = _WEIGHTS.where(sight.MEMORY), _WEIGHTS.where(past.WAS_MEMORY)
_OVERDUE = select(func.array_agg(notes.c.handle)).where(
    sight.OVERDUE, (notes.c.partition_id == among("partitions")).is_(true())
)


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    probe: Probe
    # The model that gave it a vector, if one did.
    embedder: Embedder | None
    # The replica's copies hold this model's vectors, whether or not it has answered just now.
    space: copies.Space
    # It is asked of Memory as it was then.
    then: past.Moment | None


@dataclass(frozen=True, slots=True)
class Hit:
    note: Note
    score: float
    # The score before yield and taint.
    relevance: float
    reranked: bool
    match: Match
    fused: fusion.Fused


@dataclass(frozen=True, slots=True)
class Ranked:
    best: Sequence[Hit] = ()
    candidates: int = 0
    matches: Matches | None = None

    @property
    def term_weights(self) -> dict[str, float]:
        """How telling each of the query's terms is, for choosing passages."""
        found = self.matches
        return {term: idf for term, idf in found.idfs.items() if found.occurrences[term]} if found else {}

    def passage(self, hit: Hit) -> tuple[int, int] | None:
        return self.matches.passage(hit.match) if self.matches else None

    def explained(self, hit: Hit) -> dict[str, Any]:
        return {
            "words": round(hit.match.words, 4),
            "terms": {term: round(gain, 4) for term, gain in hit.match.gains.items()},
            "cosine": None if hit.match.cosine is None else round(hit.match.cosine, 4),
            "parts": {part: round(getattr(hit.fused, part), 4) for part in ("meaning", "words", "names")},
            "relevance": round(hit.relevance, 4),
            "reranked": hit.reranked,
            "yield_weight": round(weight(hit.note.standing, False), 4),
            "taint_weight": weight(0, bool(hit.note.taint)),
        }


def weight(standing: int, tainted: bool) -> float:
    return (1 + YIELD_SWING * math.tanh(standing / 8)) * (TAINT_WEIGHT if tainted else 1)


async def ask(
    vault: Vault,
    reader: Principal,
    text: str,
    tags: Sequence[str] = (),
    kind: str | None = None,
    then: past.Moment | None = None,
) -> Question:
    """Before the transaction, since a model may be slow. One that fails leaves a search by words."""
    filters = [[facet("tag", tag_key(tag))] for tag in tags]
    filters += [[facet("kind", kind)]] if kind else []
    filters += [[facet("project", reader.project), facet("project", "")]] if reader.project else []
    embedder = vault.models.embedder
    vector = await _vector(vault.models, embedder, text) if embedder else None
    probe = Probe.of(query_terms(text), filters, vector)
    return Question(text, probe, None if vector is None else embedder, _space(embedder), then)


async def rank(
    vault: Vault,
    tx: Tx,
    question: Question,
    partition_ids: Sequence[str],
    k: int,
    reranked: Mapping[str, float] | None = None,
) -> Ranked:
    """`reranked` are a reranker's scores by handle. They replace the fused ones, and no other note counts."""
    scans = await vault.copies.scan(tx, partition_ids, question.space, question.probe)
    if then := question.then:
        scans = await past.rewind(tx, scans, partition_ids, question.space, question.probe, then)
    matches, answers, weights = await _weighed(tx, scans, question)
    if len(weights) < len(answers) and (overdue := await tx.scalar(_OVERDUE, partitions=list(partition_ids))):
        # The index holds an expired note until the sweeper comes by. It must take no living one's place.
        expired = numbered(overdue)
        for scan in scans:
            scan.leave_out(expired)
        matches, answers, weights = await _weighed(tx, scans, question)
    if matches and question.embedder and not then and (lacking := matches.unembedded).size:
        few = lacking.tolist() if lacking.size <= _FEW else ()
        vault.announce(VectorsDue(tx.tenant_id, tuple(f"{handle:08x}" for handle in few)))
    relevance = {handle: fused.score for handle, (_, fused) in answers.items()}
    if reranked is not None:
        relevance = {handle: reranked[handle] for handle in relevance if handle in reranked}
    scores = {handle: score * weights[handle] for handle, score in relevance.items() if handle in weights}
    if not scores:
        return Ranked()
    top = sorted(scores, key=lambda handle: (-scores[handle], handle))[:k]
    found = await (past.memory(tx, top, then) if then else sight.memory(tx, top))
    hits = [
        Hit(
            found[handle], round(scores[handle], 4), relevance[handle], reranked is not None, *answers[handle]
        )
        for handle in top
        if handle in found
    ]
    return Ranked(hits, len(scores), matches)


async def _weighed(
    tx: Tx, scans: Sequence[Scan], question: Question
) -> tuple[Matches | None, _Answers, dict[str, float]]:
    """The notes that answer, and the weights of those of them that may be served."""
    size = sum(scan.posted.size + scan.handles.size for scan in scans) * 100
    matches = await copies.aside(size, match, scans, question.probe, POOL)
    if not (answers := _answers(matches, question) if matches else {}):
        return matches, {}, {}
    then = question.then
    weighed, when = (_WEIGHED_THEN, {"position": then.position}) if then else (_WEIGHED, {})
    columns = await tx.first(weighed, handles=list(answers), **when) or ()
    rows = zip(*(column or () for column in columns), strict=True)
    return matches, answers, {handle: weight(standing, tainted) for handle, standing, tainted in rows}


def _answers(matches: Matches, question: Question) -> _Answers:
    asked = fusion.weigh(question.text, matches.occurrences, matches.notes)
    candidates = [fusion.Candidate(each.words, each.gains, each.cosine) for each in matches.found]
    judged = fusion.fuse(asked, candidates, question.embedder.calibration if question.embedder else None)
    pairs = zip(matches.found, judged, strict=True)
    return {each.handle: (each, fused) for each, fused in pairs if fused.answers}


def _space(embedder: Embedder | None) -> copies.Space:
    return copies.Space(embedder.name, embedder.dimensions) if embedder else copies.Space()


async def _vector(models: Models, embedder: Embedder, text: str) -> "Vector | None":
    try:
        # The model may be another company's.
        vector = await embedder.query(screen(text).text)
    except ModelUnavailable as error:
        logger.warning("A search went by words alone. %s", error, extra={"seldom": True})
        # One caller's query must not change what `status` tells another.
        models.failing = models.failing or not isinstance(error, TextRefused)
        return None
    models.failing = False
    return vector
