"""Telling a seat, once, that a note it was served has been withdrawn. Only the note's handle is given."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import exc, text

from tenants import limits
from tenants.database import Tx
from tenants.principal import Principal
from tenants.recall import servings

SAY = (
    "A keeper withdrew notes that you were served; their ids end in these handles. "
    "Do not rely on them. If you acted on one, tell your person."
)
# The most that a notice takes besides its handles, in either tool, and what each handle takes.
_FRAME_BYTES, _HANDLE_BYTES = len(SAY) + 60, 11
_CHANGED_SINCE_SNAPSHOT = "40001"

_POST = text(f"""
    INSERT INTO notices (tenant_id, handle, seat_id, partition_id, posted_at)
    SELECT :me_tenant, pair.handle, pair.reader_id, note.partition_id, now() FROM (
        SELECT DISTINCT handle, reader_id FROM ({servings.SERVED}) AS served WHERE reader_id <> caller_id
    ) AS pair, LATERAL (
        SELECT partition_id FROM notes WHERE tenant_id = :me_tenant AND handle = pair.handle LIMIT 1) AS note
    ON CONFLICT DO NOTHING
""")
# A connection that cannot read the partition hears nothing. The notice waits for one that can.
_UNTOLD = """
    FROM notices WHERE tenant_id = :me_tenant AND seat_id = :seat AND told_at IS NULL
    AND partition_id = ANY(CAST(:me_read AS text[]))
"""
_COUNT = text(f"SELECT count(*) {_UNTOLD}")
_TAKE = text(f"""
    UPDATE notices SET told_at = now() WHERE tenant_id = :me_tenant AND seat_id = :seat AND handle = ANY(
        ARRAY(SELECT handle {_UNTOLD} ORDER BY posted_at, handle LIMIT :most FOR UPDATE SKIP LOCKED))
    RETURNING handle
""")


@dataclass(frozen=True, slots=True)
class Notice:
    handles: list[str]
    # How many did not fit, and come with the next call.
    more: int
    # The budget has room for the handles alone.
    terse: bool = False

    def in_reply(self) -> dict[str, Any]:
        return {"notes": self.handles} | ({} if self.terse else {"more": self.more, "say": SAY})


async def post(tx: Tx, handles: Collection[str]) -> None:
    """Leave a notice for every seat that was served one of these notes."""
    await tx.lock(servings.LOCK)
    await tx.run(_POST, handles=list(handles))


async def take(tx: Tx, reader: Principal, budget: int) -> Notice | None:
    """As much as fits in half of the budget and leaves room for the least reply. It must then be sent."""
    most = (min(budget // 2, budget - limits.MIN_BUDGET) - _FRAME_BYTES) // _HANDLE_BYTES
    if terse := most < 1:
        # The least reply leaves room for one.
        most = 1 + max(0, budget - limits.MIN_BUDGET) // 2 // _HANDLE_BYTES
    seat = reader.actor.seat
    if seat is None or not (untold := await tx.scalar(_COUNT, seat=seat)):
        return None
    try:
        async with tx.connection.begin_nested():
            handles = sorted(row.handle for row in await tx.all(_TAKE, seat=seat, most=most))
    except exc.DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != _CHANGED_SINCE_SNAPSHOT:
            raise
        # Another call of this seat has just told it.
        return None
    return Notice(handles, max(0, untold - len(handles)), terse) if handles else None
