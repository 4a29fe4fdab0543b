"""Saved reports and their trend, cut down to the partitions that the reader may read."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, func, select

from tenants import sight
from tenants.database import Tx, among, in_tenant
from tenants.note import Card, State
from tenants.principal import Principal
from tenants.recall import receipts
from tenants.schema import upkeep_runs
from tenants.upkeep.evaluation import questions, rules, score
from tenants.upkeep.evaluation.questions import Question
from tenants.upkeep.evaluation.score import Rule, Share
from tenants.upkeep.runs import rows, texts
from tenants.upkeep.runs.rows import Part
from tenants.vault import Vault

# For each rule. An agent gets fewer, since they cost it context.
NAMED_TO_PEOPLE, NAMED_TO_AGENTS = 1000, 10
# A trend has the latest reports, and before them the last of each day.
_LATEST, _POINTS = 12, 120

_runs = upkeep_runs.c
_STARTED = func.min(_runs.started_at)
_COVERING = (
    select(_runs.id, _STARTED.label("time"))
    .where(in_tenant(upkeep_runs), _runs.partition_id == among("partitions"), _runs.tally.is_not(None))
    .group_by(_runs.id)
    .having(func.count() == bindparam("count"))
    .order_by(_STARTED.desc())
)


@dataclass(frozen=True, slots=True)
class Finding:
    rule: Rule
    partition: str
    # A note's handle, or for coverage a store's name.
    subject: str
    why: str
    # Only for a person. An agent reads the note by its handle, which leaves a receipt.
    card: Card | None


@dataclass(frozen=True, slots=True)
class Point:
    id: str
    time: datetime
    score: float
    notes: int


@dataclass(frozen=True, slots=True)
class Scored:
    id: str
    time: datetime
    notes: int
    score: float
    parts: list[Share]


@dataclass(frozen=True, slots=True)
class Report:
    id: str
    state: rows.State
    scope: list[str]
    time: datetime
    position: int
    # None until every partition has been read.
    scored: Scored | None
    # The dream that it is compared with, as Memory stood when that began.
    before: Scored | None
    findings: list[Finding]
    questions: list[Question]
    trend: list[Point]
    # Each with the handle of its note.
    remarks: list[tuple[str, str]]
    exchanges: list[str]
    notices: list[str]
    rows: list[Part]


async def read(
    vault: Vault,
    who: Principal,
    run: str,
    asked: Sequence[str] = (),
    against: str | None = None,
    most: int = NAMED_TO_PEOPLE,
) -> Report:
    async with vault.transaction(who) as tx:
        parts = await rows.of(tx, who, run, rows.partitions(tx, who, asked))
        earlier = await rows.of(tx, who, against, _names(who, parts)) if against else []
        parts = [p for p in parts if not earlier or any(p.partition_id == e.partition_id for e in earlier)]
        names, state = _names(who, parts), rows.state_of(parts)
        ready = state != "running"
        remarks = await texts.of(tx, who, parts, "remark") if ready else []
        own = ready and parts[0].holder_id == who.id and parts[0].mode == "eval"
        most = most if who.in_person else NAMED_TO_AGENTS
        return Report(
            id=parts[0].id,
            state=state,
            scope=names,
            time=parts[0].started_at,
            position=parts[0].position,
            scored=scored(parts),
            before=scored(earlier),
            findings=await _findings(tx, who, parts, most) if ready else [],
            questions=await questions.asked_in(tx, who, names) if ready else [],
            trend=await _trend(tx, who, names) if ready else [],
            remarks=[(said[:8], said[9:]) for said in remarks],
            exchanges=await texts.of(tx, who, parts, "exchange") if own else [],
            notices=rows.notices_of(who.tenant, parts) if parts[0].mode == "eval" else [],
            rows=parts if parts[0].mode == "eval" else [],
        )


async def trend(vault: Vault, who: Principal, asked: Sequence[str]) -> list[Point]:
    """The oldest first. It has the reports that cover all of these partitions, each scored on just them."""
    async with vault.transaction(who) as tx:
        return await _trend(tx, who, rows.partitions(tx, who, asked))


def scored(parts: Sequence[Part], *changes: score.Tally) -> Scored | None:
    tallies = [part.tally for part in parts if part.tally is not None]
    if not parts or len(tallies) < len(parts):
        return None
    tally = score.summed([*tallies, *changes], {part.partition_id for part in parts})
    return Scored(
        parts[0].id, parts[0].started_at, tally[score.NOTES], score.score(tally), score.parts(tally)
    )


def _names(who: Principal, parts: Sequence[Part]) -> list[str]:
    return [who.tenant.partition_names[part.partition_id] for part in parts]


async def _trend(tx: Tx, who: Principal, names: Sequence[str]) -> list[Point]:
    ids = who.partition_ids(names)
    found = await tx.all(_COVERING, partitions=ids, count=len(ids))
    days = {row.time.astimezone(who.tenant.time_zone).date(): row.id for row in reversed(found[_LATEST:])}
    runs: dict[str, list[Part]] = {run: [] for run in [*days.values()][_LATEST - _POINTS :]}
    runs |= {row.id: [] for row in reversed(found[:_LATEST])}
    for part in await rows.of_runs(tx, list(runs), ids):
        runs[part.id].append(part)
    return [Point(each.id, each.time, each.score, each.notes) for each in map(scored, runs.values()) if each]


async def _findings(tx: Tx, who: Principal, parts: Sequence[Part], most: int) -> list[Finding]:
    stored = {
        name: await rows.column(tx, part, "findings") or {}
        for name, part in zip(_names(who, parts), parts, strict=True)
    }
    found = []
    for rule in score.RULES:
        named = [(name, *each) for name, findings in stored.items() for each in findings.get(rule, ())][:most]
        handles = {handle for _, subject, why in named for handle in (subject, *rules.notes_named(rule, why))}
        cards = {} if rule is Rule.COVERAGE else await sight.cards(tx, handles)
        for name, subject, why in named:
            # Either note may have moved behind a wall since.
            card = cards.get(subject) if cards.keys() >= set(rules.notes_named(rule, why)) else None
            if rule is Rule.COVERAGE or (card and card.state != State.ERASED and not sight.expired(card, tx)):
                found.append(Finding(rule, name, subject, why, card if who.in_person else None))
    await receipts.listed(tx, who, {each.subject: each.card for each in found if each.card}.values())
    return found
