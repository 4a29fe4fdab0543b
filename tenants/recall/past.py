"""Memory as it stood at a position of the ledger, seen through today's walls."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, and_, bindparam, false, func, select, true

from tenants import sight
from tenants.database import Tx, among, in_tenant
from tenants.ledger.entry import INTO_MEMORY, Action
from tenants.note import NOTE, Note, State
from tenants.recall import index
from tenants.schema import ledger_entries, notes, vectors
from tenants.search.copies import Space
from tenants.search.packing import numbered
from tenants.search.scan import Probe, Scan, scan
from tenants.search.segments import Segment, Stored

# What has been erased or has expired is shown at no time.
STATES = (State.KEPT.value, State.ARCHIVED.value)
_BATCH = 200

_POSITION = bindparam("position", type_=BigInteger)
_ENTERS = tuple(action.value for action in INTO_MEMORY)
_CHANGES = (*_ENTERS, Action.NOTE_ARCHIVED.value)
_ENTRY = ledger_entries.c


def _is_one_of(actions: Sequence[str]) -> ColumnElement[bool]:
    # As one opaque test, so that the note chooses the index.
    return func.array_position(list(actions), _ENTRY.action).is_not(None)


_LAST_CHANGE = (
    select(_is_one_of(_ENTERS))
    .where(in_tenant(ledger_entries), _ENTRY.note == notes.c.handle, _ENTRY.seq <= _POSITION)
    .where(_is_one_of(_CHANGES))
    .order_by(_ENTRY.seq.desc())
    .limit(1)
    .correlate(notes)
    .scalar_subquery()
)
# Needs the parameter `position`.
WAS_MEMORY = and_(
    sight.SEES,
    and_(notes.c.kept_at.is_not(None), notes.c.state != State.ERASED.value).is_(true()),
    func.coalesce(_LAST_CHANGE, false()),
)

_LATER = (
    select(_ENTRY.seq, _ENTRY.note)
    .where(in_tenant(ledger_entries), _ENTRY.action == bindparam("action"), _ENTRY.seq > bindparam("after"))
    .order_by(_ENTRY.seq)
    .limit(10 * _BATCH)
)
_AMONG = notes.c.handle == among("handles")
_SEARCHED = (notes.c.partition_id == among("partitions")).is_(true())
_THEN = select(notes.c.handle, sight.KEPT).where(WAS_MEMORY, _AMONG, _SEARCHED)
_WHOLE = select(*NOTE).where(WAS_MEMORY, _AMONG)
_VECTORS = select(vectors.c.handle, vectors.c.passages).where(
    in_tenant(vectors), vectors.c.handle == among("handles"), vectors.c.model == bindparam("model")
)


@dataclass(frozen=True, slots=True)
class Moment:
    # The last entry that counts, or -1 before the first. Neither field is shown: with the other, it would
    # tell how much has happened behind a wall.
    position: int
    time: datetime


async def memory(tx: Tx, handles: Sequence[str], moment: Moment) -> dict[str, Note]:
    rows = await tx.all(_WHOLE, handles=list(handles), position=moment.position)
    return {row.handle: Note.of(row) for row in rows}


async def rewind(
    tx: Tx, scans: list[Scan], partition_ids: Sequence[str], space: Space, probe: Probe, moment: Moment
) -> list[Scan]:
    """Today's scans, less what has been kept since, plus what has been archived since."""
    changed = await _changed_since(tx, moment.position)
    unchanged, archived = [numbered(())], []
    for start in range(0, len(changed), 10 * _BATCH):
        some = [f"{number:08x}" for number in changed[start : start + 10 * _BATCH].tolist()]
        then = await tx.all(_THEN, handles=some, partitions=list(partition_ids), position=moment.position)
        unchanged.append(numbered(handle for handle, still in then if still))
        archived += [handle for handle, still in then if not still]
    later = np.setdiff1d(changed, np.concatenate(unchanged), assume_unique=True)
    for each in scans:
        each.leave_out(later)
    for start in range(0, len(archived), _BATCH):
        some = archived[start : start + _BATCH]
        found = await memory(tx, some, moment)
        embedded = {row[0]: row[1] for row in await tx.all(_VECTORS, handles=some, model=space.model)}
        if found:
            scans = [*scans, scan(await asyncio.to_thread(_segment, found, embedded, space), probe)]
    return scans


async def _changed_since(tx: Tx, position: int) -> NDArray[np.uint32]:
    """As numbers, since they may be all of a tenant's notes."""
    changed = [numbered(())]
    for action in _CHANGES:
        after = position
        while rows := await tx.all(_LATER, action=action, after=after):
            changed.append(numbered(row.note for row in rows))
            after = rows[-1].seq
    return np.unique(np.concatenate(changed))


def _segment(found: dict[str, Note], embedded: dict[str, bytes], space: Space) -> Segment:
    stored = [Stored(int(h, 16), *index.packed(note), embedded.get(h)) for h, note in found.items()]
    return Segment.of(stored, space.dimensions)
