"""The ledger's entries about notes, past every wall, for checking, rebuilding and erasing those notes."""

from collections.abc import Collection

from sqlalchemy import exists, func, select

from tenants.database import Tx, among, in_tenant
from tenants.ledger.entry import Action
from tenants.schema import ledger_entries, notes

_LEAVES = (
    select(ledger_entries.c.note, ledger_entries.c.leaf)
    .where(in_tenant(ledger_entries), ledger_entries.c.note == among("handles"))
    .order_by(ledger_entries.c.note, ledger_entries.c.seq)
)
_VANISHED = (
    select(ledger_entries.c.note, func.min(ledger_entries.c.partition_id))
    .where(in_tenant(ledger_entries), ledger_entries.c.note.is_not(None))
    .where(~exists().where(in_tenant(notes), notes.c.handle == ledger_entries.c.note))
    .group_by(ledger_entries.c.note)
    .having(func.bool_and(ledger_entries.c.action != Action.NOTE_LOST.value))
    .order_by(ledger_entries.c.note)
)


async def leaves(tx: Tx, handles: Collection[str]) -> dict[str, list[bytes]]:
    """For each of these handles, oldest first."""
    found: dict[str, list[bytes]] = {handle: [] for handle in handles}
    for handle, leaf in await tx.all(_LEAVES, handles=list(found)):
        found[handle].append(leaf)
    return found


async def vanished(tx: Tx) -> dict[str, str | None]:
    """The notes that have entries and no row, and are not recorded as lost, each with its partition."""
    return {row[0]: row[1] for row in await tx.all(_VANISHED)}
