"""A seat's past: its events, and its standing on each day."""

import re
from collections import deque
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from sqlalchemy import Select, or_, true

from tenants.autonomy import ActionClass
from tenants.database import Tx
from tenants.errors import Invalid
from tenants.ledger import log, names
from tenants.principal import Principal, Role
from tenants.schema import trust_events
from tenants.trust import levels, seats, tables
from tenants.trust.events import Event, Kind
from tenants.trust.levels import Book, Standing
from tenants.trust.seats import Seat
from tenants.vault import Vault

MOST_DAYS = 366

_EPOCH, _TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
# A time, and how many events of that time came before. A ledger position would tell of walled work.
_CURSOR = re.compile(r"([0-9]{1,17})-([0-9]{1,6})")


@dataclass(frozen=True, slots=True)
class Happened:
    time: datetime
    event: str
    action_class: str
    weight: float | None
    # A violation by another seat of the same person or workload is listed too, since its freeze holds here.
    seat: str | None
    by: str | None
    partition: str | None
    note: str | None
    level: int | None
    until: datetime | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class Day:
    day: date
    classes: dict[ActionClass, Standing]


async def history(
    vault: Vault, viewer: Principal, name: str | None, *, cursor: str | None = None, count: int
) -> tuple[list[Happened], str | None]:
    """Newest first, and the cursor of the next page."""
    before, skipped = _decoded(cursor)
    async with vault.transaction(viewer, snapshot=True) as tx:
        _, query = await _events_of(tx, viewer, name)
        if before:
            query = query.where(trust_events.c.time <= before).offset(skipped)
        query = query.order_by(trust_events.c.time.desc(), trust_events.c.seq.desc()).limit(count + 1)
        found = [Event(*row) for row in await tx.all(query)]
        page = found[:count]
        known = await names.names_of(tx, {who for e in page for who in (e.seat_id, e.by_id) if who})
        sealed = [event.reason for event in page if event.reason and _reads_reason(viewer, event)]
        reasons = await log.texts_of(tx, sealed)
    shown = [_happened(viewer, event, known, reasons) for event in page]
    if len(found) <= count:
        return shown, None
    last = page[-1].time
    ties = sum(event.time == last for event in page) + (skipped if last == before else 0)
    return shown, f"{(last - _EPOCH) // _TICK}-{ties}"


async def timeline(vault: Vault, viewer: Principal, name: str | None, days: int) -> list[Day]:
    """The standing at the end of each day in UTC, oldest first. The last is the present one."""
    if not 1 <= days <= MOST_DAYS:
        raise Invalid(f"`days` must be from 1 to {MOST_DAYS}.")
    async with vault.transaction(viewer, snapshot=True) as tx:
        seat, query = await _events_of(tx, viewer, name)
        events = deque(sorted((Event(*row) for row in await tx.all(query)), key=lambda event: event.seq))
    book, found = Book(), []
    for ago in reversed(range(days)):
        day = levels.day_of(tx.now) - timedelta(days=ago)
        end = datetime.combine(day, time.max, UTC)
        while events and events[0].time <= end:
            book.add(events.popleft())
        found.append(Day(day, book.standings(seat.holder.id, seat.id or "", min(end, tx.now))))
    return found


async def _events_of(tx: Tx, viewer: Principal, name: str | None) -> tuple[Seat, Select[*tuple[Any, ...]]]:
    view = await seats.view_of(tx, viewer)
    seat = await seats.find(tx, viewer, name, anyones=viewer.in_person or view.named)
    column = trust_events.c
    its = or_(column.seat_id == (seat.id or ""), column.kind.in_([Kind.VIOLATION, Kind.REINSTATED]))
    query = tables.EVENTS.where(column.holder_id == seat.holder.id, its.is_(true()))
    if view.partitions is not None:
        query = query.where(or_(column.partition_id.is_(None), column.partition_id.in_(view.partitions)))
    return seat, query


def _reads_reason(viewer: Principal, event: Event) -> bool:
    """A reason is unreviewed text that may speak of any partition, so no agent or colleague gets it."""
    return viewer.in_person and (Role.ADMIN in viewer.roles or viewer.id in (event.holder_id, event.by_id))


def _happened(viewer: Principal, event: Event, known: dict[str, str], reasons: dict[str, str]) -> Happened:
    partition = viewer.tenant.partition_names.get(event.partition_id or "")
    sees_note = (
        Role.AUDITOR in viewer.roles
        or (viewer.in_person and partition in viewer.keep)
        or (partition in viewer.read and (event.kind != Kind.DROPPED or event.holder_id == viewer.id))
    )
    return Happened(
        time=event.time,
        event=event.kind,
        action_class=event.action_class,
        weight=levels.CHAT_YES_WEIGHT if event.kind == Kind.CHAT_YES else levels.WEIGHTS.get(event.kind),
        seat=known.get(event.seat_id or ""),
        by=known.get(event.by_id or ""),
        partition=partition,
        note=event.note if sees_note else None,
        level=event.level,
        until=event.until,
        reason=reasons.get(event.reason or ""),
    )


def _decoded(cursor: str | None) -> tuple[datetime | None, int]:
    if not cursor:
        return None, 0
    if not (found := _CURSOR.fullmatch(cursor)):
        raise Invalid("`cursor` is not one that a page gave. Leave it out to start from the first page.")
    return _EPOCH + int(found[1]) * _TICK, int(found[2])
