"""An admin erases one note. That role reads no text, so nothing here gives any."""

from dataclasses import dataclass, replace
from datetime import datetime

from tenants.database import Tx
from tenants.erasure import copies, repeats, wiping
from tenants.erasure.copies import Copy
from tenants.erasure.repeats import Repeats
from tenants.errors import NotFound
from tenants.firewall import reasons
from tenants.ledger.entry import Action, Entry
from tenants.note import handle_of
from tenants.notes import approval, records, tombstone
from tenants.principal import Principal, Role
from tenants.tenant import Door
from tenants.vault import Vault


@dataclass(frozen=True, slots=True)
class Erasure:
    handle: str
    partition: str | None
    # Its state before this call. `lost` is a note that a rebuild found no file for.
    was: str
    written_at: datetime | None
    may_repeat: Repeats
    out_of_reach: list[Copy]
    erased: bool = False
    # The volume has yet to lose its files. A replica goes on trying.
    files_pending: bool = False


async def preview(vault: Vault, admin: Principal, reference: str) -> Erasure:
    admin.require_role(Role.ADMIN, "erase a note")
    async with vault.transaction(admin, snapshot=True) as tx:
        return await _describe(vault, tx, admin, handle_of(reference))


async def erase(vault: Vault, admin: Principal, reference: str, reason: str, door: Door) -> Erasure:
    """A note in any state. Erasing it again only looks for its files once more."""
    require_eraser(admin, Role.ADMIN, "erase a note")
    found = await preview(vault, admin, reference)
    async with vault.transaction(admin) as tx:
        note = (await wiping.locked(tx, [found.handle])).get(found.handle)
        entry = Entry(Action.NOTE_ERASED)
        if not (note and tombstone.is_blank(note)):
            entry = await reasoned(tx, Action.NOTE_ERASED, admin, door, reason)
        await wiping.wipe(tx, [found.handle], entry)
    pending = not await copies.files_gone(vault, admin.tenant.id)
    return replace(found, was=note.state if note else found.was, erased=True, files_pending=pending)


def require_eraser(person: Principal, role: Role, to: str) -> None:
    person.require_role(role, to)
    person.require_writing(to)


async def reasoned(tx: Tx, action: Action, person: Principal, door: Door, reason: str) -> Entry:
    """The reason belongs to no note, so that it outlives the erasure which it explains."""
    sealed = await reasons.seal(tx, reasons.screened(reason))
    return Entry(action, person.actor, door.value, approval.is_verified(person, door), reason=sealed)


async def _describe(vault: Vault, tx: Tx, admin: Principal, handle: str) -> Erasure:
    note = (await records.past_walls(tx, [handle])).get(handle)
    if note is None and not await wiping.history(tx, handle):
        raise NotFound("This tenant has no note with that id. Use its id, handle or pointer.")
    return Erasure(
        handle=handle,
        partition=admin.tenant.name_of(note.partition_id) if note else None,
        was=note.state if note else "lost",
        written_at=note.written_at if note else None,
        may_repeat=await repeats.of(tx, admin.tenant, [handle], note),
        out_of_reach=await copies.out_of_reach(vault, tx, [handle]),
    )
