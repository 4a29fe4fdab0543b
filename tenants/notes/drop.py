"""A person's no, which teaches agents not to stage the same text again, and the lifting of it."""

from tenants import scope
from tenants.database import Tx
from tenants.errors import Conflict, Denied
from tenants.firewall import reasons
from tenants.ledger.entry import Action
from tenants.note import Note, State
from tenants.notes import approval, records
from tenants.notes.duplicates import AUTHOR, EVERYONE
from tenants.notes.keep import lock_for_decision, require_waiting, signature
from tenants.principal import Principal
from tenants.tenant import Approval, Door
from tenants.vault import Vault


async def drop(vault: Vault, keeper: Principal, reference: str, reason: str | None, door: Door) -> Note:
    """A keeper drops any waiting note, and an author may withdraw their own."""
    approval.require_door(keeper, door)
    async with vault.transaction(keeper) as tx:
        return await drop_in(tx, keeper, reference, reason, door)


async def drop_in(
    tx: Tx, keeper: Principal, reference: str, reason: str | None, door: Door, *, binds: bool = True
) -> Note:
    """Without `binds`, the no teaches only the note's author."""
    note = await lock_for_decision(tx, keeper, reference)
    partition = keeper.tenant.partition(note.partition_id)
    if note.author_id != keeper.id or partition.name not in keeper.can_write:
        scope.keepable(tx, keeper, partition)
    await require_waiting(tx, note)
    # A no binds colleagues only where a yes by the same person and door would have.
    believed = partition.approval is Approval.CHAT or approval.is_verified(keeper, door)
    teaches = EVERYONE if binds and believed and partition.name in keeper.can_keep else AUTHOR
    words = reasons.screened(reason)
    dropped = await records.change(
        tx,
        keeper.tenant,
        note,
        state=State.DROPPED,
        closed_at=tx.now,
        reason=words,
        teaches=teaches,
        **signature(keeper, door),
    )
    sealed = await reasons.seal(tx, words, note.handle)
    tx.record(approval.entry(Action.NOTE_DROPPED, keeper, note, door, sealed, teaches=teaches))
    return dropped


async def lift(vault: Vault, keeper: Principal, reference: str, door: Door) -> Note:
    """Let a dropped note's text be staged again."""
    approval.require_door(keeper, door)
    if not keeper.in_person:
        raise Denied("Only a person can lift a rejection.")
    async with vault.transaction(keeper) as tx:
        note = await lock_for_decision(tx, keeper, reference)
        if note.teaches != AUTHOR or note.author_id != keeper.id:
            scope.keepable(tx, keeper, keeper.tenant.partition(note.partition_id))
        if note.teaches is None:
            raise Conflict(f"{note.handle} is {note.state} and refuses nothing, so there is nothing to lift.")
        lifted = await records.change(tx, keeper.tenant, note, teaches=None)
        tx.record(approval.entry(Action.REJECTION_LIFTED, keeper, note, door))
    return lifted
