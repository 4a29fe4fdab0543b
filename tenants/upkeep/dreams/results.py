"""A dream as its reader sees it: the score before and after, and each proposal beside its sources."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, func, select

from tenants import sight
from tenants.database import Tx, among, in_tenant
from tenants.note import GRANTED, ROLLED_BACK, Card, Note, State
from tenants.principal import Principal
from tenants.recall import diffs, receipts
from tenants.recall.diffs import Diff
from tenants.schema import proposals, upkeep_runs
from tenants.upkeep.dreams.plans import Kind
from tenants.upkeep.evaluation import reports
from tenants.upkeep.evaluation.reports import Scored
from tenants.upkeep.runs import rows, texts
from tenants.upkeep.runs.rows import Part
from tenants.vault import Vault

LISTED = 30

_PROPOSALS = select(proposals).where(in_tenant(proposals), proposals.c.run == bindparam("run"))
_COUNTS = (
    select(proposals.c.run, func.count())
    .where(in_tenant(proposals), proposals.c.run == among("runs"))
    .where((proposals.c.partition_id == among("partitions")).is_(True))
    .group_by(proposals.c.run)
)
_runs = upkeep_runs.c
_LATEST = (
    select(_runs.id)
    .where(in_tenant(upkeep_runs), _runs.partition_id == among("partitions"), _runs.mode != "eval")
    .where((_runs.partition_id == among("me_review")) | (_runs.holder_id == sight.ME))
    .group_by(_runs.id)
    .order_by(func.min(_runs.started_at).desc())
    .limit(LISTED)
)


@dataclass(frozen=True, slots=True)
class Proposal:
    card: Card
    kind: Kind
    sources: list[str]
    similarity: float | None

    @property
    def status(self) -> str:
        return self.card.closed_as or self.card.state

    @property
    def stands(self) -> bool:
        """It has had its yes, or may yet."""
        card = self.card
        accepted = card.kept_at is not None or card.closed_as == GRANTED
        return card.waiting or (accepted and card.closed_as != ROLLED_BACK)


@dataclass(frozen=True, slots=True)
class Summary:
    id: str
    mode: str
    state: rows.State
    scope: list[str]
    time: datetime
    position: int
    score_before: float | None
    proposals: int


@dataclass(frozen=True, slots=True)
class Dream:
    summary: Summary
    # What the score comes to once the proposals that wait are kept too.
    after: Scored | None
    proposals: list[Proposal]
    notices: list[str]
    exchanges: list[str]
    rows: list[Part]


@dataclass(frozen=True, slots=True)
class Case:
    proposal: Proposal
    note: Note
    sources: list[Note]
    # Against each source. Empty for a request to forget.
    diffs: list[Diff]


async def latest(vault: Vault, who: Principal) -> list[Summary]:
    async with vault.transaction(who) as tx:
        ids = who.partition_ids(rows.partitions(tx, who, ()))
        runs: dict[str, list[Part]] = {row.id: [] for row in await tx.all(_LATEST, partitions=ids)}
        for part in _open_to(who, await rows.of_runs(tx, list(runs), ids)):
            runs[part.id].append(part)
        counts = {row[0]: row[1] for row in await tx.all(_COUNTS, runs=list(runs), partitions=ids)}
    return [_summary(who, parts, counts.get(run, 0)) for run, parts in runs.items() if parts]


async def read(vault: Vault, who: Principal, run: str) -> Dream:
    async with vault.transaction(who) as tx:
        parts = _open_to(who, await rows.of(tx, who, run, rows.partitions(tx, who, ())))
        if not parts or parts[0].mode == "eval":
            raise rows.missing()
        found = await _proposals(tx, parts)
        over = rows.state_of(parts) != "running"
        # An agent is told handles alone.
        if who.in_person and over:
            await receipts.listed(tx, who, [each.card for each, _ in found])
        return Dream(
            _summary(who, parts, len(found)),
            reports.scored(parts, *(effect for each, effect in found if each.stands)),
            [each for each, _ in found] if over else [],
            rows.notices_of(who.tenant, parts),
            await texts.of(tx, who, parts, "exchange") if over and parts[0].holder_id == who.id else [],
            parts,
        )


async def cases(vault: Vault, person: Principal, chosen: Sequence[Proposal]) -> list[Case]:
    """Each whole, since a yes names the text that was shown."""
    person.require_person("review a dream")
    async with vault.transaction(person) as tx:
        notes = await sight.whole(tx, {h for each in chosen for h in (each.card.handle, *each.sources)})
        await receipts.read_whole(tx, person, [note for note in notes.values() if note.state != State.ERASED])
    effort = diffs.Effort()

    def case(each: Proposal) -> Case:
        note, sources = notes[each.card.handle], [notes[h] for h in each.sources if h in notes]
        compared = [] if each.kind == "forget" else [diffs.between(old, note, effort) for old in sources]
        return Case(replace(each, card=note), note, sources, compared)

    return await asyncio.to_thread(lambda: [case(each) for each in chosen if each.card.handle in notes])


def _open_to(who: Principal, parts: Sequence[Part]) -> list[Part]:
    """A run is its own person's, and its partitions' keepers'."""
    reviewed = who.partition_ids(who.keep) if who.in_person else []
    return [part for part in parts if part.holder_id == who.id or part.partition_id in reviewed]


def _summary(who: Principal, parts: Sequence[Part], count: int) -> Summary:
    first, before = parts[0], reports.scored(parts)
    names = sorted(who.tenant.partition_names[part.partition_id] for part in parts)
    state, score = rows.state_of(parts), before.score if before else None
    return Summary(first.id, first.mode, state, names, first.started_at, first.position, score, count)


async def _proposals(tx: Tx, parts: Sequence[Part]) -> list[tuple[Proposal, dict[str, Any]]]:
    within = {part.partition_id for part in parts}
    made = [row for row in await tx.all(_PROPOSALS, run=parts[0].id) if row.partition_id in within]
    # A proposal, or any of its sources, may have moved behind a wall since.
    cards = await sight.cards(tx, {handle for row in made for handle in (row.handle, *row.sources)})
    found = []
    for row in (row for row in made if row.handle in cards):
        sources = [handle for handle in row.sources if handle in cards]
        found.append((Proposal(cards[row.handle], row.kind, sources, row.similarity), row.effect))
    return sorted(found, key=lambda each: (each[0].card.written_at, each[0].card.handle))
