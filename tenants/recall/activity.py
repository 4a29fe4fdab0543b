"""What was served, what it cost and where work was handed off, for auditors and admins. No note text."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, Literal

from sqlalchemy import Column, Select, select, text, tuple_

from tenants.database import in_tenant
from tenants.directory import people
from tenants.errors import Invalid
from tenants.events import tokens
from tenants.ledger import names
from tenants.principal import Principal, Role
from tenants.recall import cursors
from tenants.schema import handoffs, receipts
from tenants.vault import Vault

MOST_DAYS = 400
NO_TEAM, IN_PERSON = "(no team)", "(in person)"

# A caller in several teams is shared equally among them, so that the teams add up to the whole.
_COSTS = text("""
    WITH served AS (
        SELECT CAST(served_at AT TIME ZONE :zone AS date) AS day, coalesce(agent, :in_person) AS agent,
               CASE WHEN teams = '{}' THEN ARRAY[CAST(:no_team AS text)] ELSE teams END AS teams,
               count(*) AS receipts, sum(bytes) AS bytes
        FROM receipts WHERE tenant_id = :me_tenant AND served_at >= :since GROUP BY 1, 2, 3
    )
    SELECT 'day', CAST(day AS text), sum(receipts), sum(bytes) FROM served GROUP BY 2
    UNION ALL SELECT 'agent', agent, sum(receipts), sum(bytes) FROM served GROUP BY 2
    UNION ALL SELECT 'team', team, sum(1.0 * receipts / cardinality(teams)), sum(bytes / cardinality(teams))
    FROM served, unnest(teams) AS team GROUP BY 2
""")

By = Literal["day", "team", "agent"]


@dataclass(frozen=True, slots=True)
class Cost:
    name: str
    receipts: int
    bytes: int
    tokens: int


@dataclass(frozen=True, slots=True)
class Costs:
    first_day: date
    total: Cost
    # Days run from the oldest, with none left out. Teams and agents run from the costliest.
    by: dict[By, list[Cost]]


@dataclass(frozen=True, slots=True)
class Receipt:
    id: str
    time: datetime
    kind: str
    who: str
    handles: list[str]
    rendition: str
    bytes: int
    tokens: int
    verdict: str | None


@dataclass(frozen=True, slots=True)
class HandoffRecord:
    """A handoff without its text, which is private to its author."""

    id: str
    time: datetime
    who: str
    project: str | None
    usage: float
    trigger: str


async def costs(vault: Vault, viewer: Principal, days: int = 30) -> Costs:
    """Tokens served over the last `days` days, by the tenant's time zone."""
    viewer.require_overseer("see costs")
    if not 1 <= days <= MOST_DAYS:
        raise Invalid(f"`days` is outside the limit of 1 to {MOST_DAYS}.")
    zone = viewer.tenant.time_zone
    async with vault.transaction(viewer) as tx:
        first = tx.now.astimezone(zone).date() - timedelta(days=days - 1)
        since = datetime.combine(first, time(), zone)
        rows = await tx.all(_COSTS, zone=zone.key, since=since, no_team=NO_TEAM, in_person=IN_PERSON)
    found = {(by, name): _cost(name, round(count), round(size)) for by, name, count, size in rows}
    calendar = [(first + timedelta(days=n)).isoformat() for n in range(days)]
    ranked = sorted(found.items(), key=lambda item: (-item[1].bytes, item[1].name))
    by: dict[By, list[Cost]] = {
        "day": [found.get(("day", day)) or _cost(day, 0, 0) for day in calendar],
        "team": [cost for (kind, _), cost in ranked if kind == "team"],
        "agent": [cost for (kind, _), cost in ranked if kind == "agent"],
    }
    total = _cost("total", sum(day.receipts for day in by["day"]), sum(day.bytes for day in by["day"]))
    return Costs(first, total, by)


async def list_receipts(
    vault: Vault,
    auditor: Principal,
    *,
    cursor: str | None = None,
    count: int,
    who: str | None = None,
    handle: str | None = None,
    kind: str | None = None,
) -> tuple[list[Receipt], str | None]:
    """Newest first, with the cursor of the next page."""
    auditor.require_role(Role.AUDITOR, "read receipts")
    query = _page(
        select(receipts).where(in_tenant(receipts)), receipts.c.served_at, receipts.c.id, cursor, count
    )
    if handle:
        query = query.where(receipts.c.handles.contains([handle]))
    if kind:
        query = query.where(receipts.c.kind == kind)
    async with vault.transaction(auditor) as tx:
        if who:
            query = query.where(receipts.c.caller_id == (await people.find(tx, who)).id)
        rows = await tx.all(query)
        known = await names.names_of(tx, {row.seat_id or row.caller_id for row in rows})
    found = [
        Receipt(
            row.id,
            row.served_at,
            row.kind,
            known.get(row.seat_id or row.caller_id, row.caller_id),
            row.handles,
            row.rendition,
            row.bytes,
            tokens(row.bytes),
            row.verdict,
        )
        for row in rows[:count]
    ]
    return found, cursors.encode(0, found[-1].time, found[-1].id) if len(rows) > count else None


async def list_handoffs(
    vault: Vault, viewer: Principal, *, cursor: str | None = None, count: int
) -> tuple[list[HandoffRecord], str | None]:
    viewer.require_overseer("list handoffs")
    column = handoffs.c
    chosen = select(
        column.handle, column.written_at, column.author, column.project, column.usage, column.trigger
    )
    async with vault.transaction(viewer) as tx:
        rows = await tx.all(
            _page(chosen.where(in_tenant(handoffs)), column.written_at, column.handle, cursor, count)
        )
    found = [HandoffRecord(*row) for row in rows[:count]]
    return found, cursors.encode(0, found[-1].time, found[-1].id) if len(rows) > count else None


def _page(
    query: Select[*tuple[Any, ...]], when: Column[Any], which: Column[Any], cursor: str | None, count: int
) -> Select[*tuple[Any, ...]]:
    if cursor:
        query = query.where(tuple_(when, which) < cursors.decode(cursor)[1:])
    return query.order_by(when.desc(), which.desc()).limit(count + 1)


def _cost(name: str, count: int, size: int) -> Cost:
    return Cost(name, count, size, tokens(size))
