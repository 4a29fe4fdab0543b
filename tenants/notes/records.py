"""Writing a note's row. Its indexes and the mark that its file is due always move with it."""

import dataclasses
import re
import secrets
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import bindparam, exc, select, update
from sqlalchemy.dialects.postgresql import insert

from tenants import personal
from tenants.database import TENANT, Tx, among, in_tenant
from tenants.errors import Conflict
from tenants.events import FilesDue
from tenants.firewall import descent
from tenants.ledger.entry import Action, Actor, Entry
from tenants.note import NOTE, OPENING_CHARACTERS, Note, State, id_of
from tenants.notes import duplicates
from tenants.recall import index
from tenants.schema import file_marks, notes, partitions
from tenants.tenant import Tenant

SLUG_CHARACTERS = 48

_INSERT = insert(notes).values(tenant_id=TENANT).on_conflict_do_nothing().returning(notes.c.handle)
_UPDATE = update(notes).where(in_tenant(notes), notes.c.handle == bindparam("which"))
_PAST_WALLS = (
    select(*NOTE).where(in_tenant(notes), notes.c.handle == among("handles")).order_by(notes.c.handle)
)
_OPEN = (
    insert(partitions).values(tenant_id=TENANT, indexed_notes=0, indexed_length=0).on_conflict_do_nothing()
)
_FIELDS = [field.name for field in dataclasses.fields(Note)]
_COLUMNS = [name for name in _FIELDS if name in notes.c]
_values = attrgetter(*_COLUMNS)
_TAKEN = "23505"


def slug(title: str) -> str:
    """ASCII only, so that every file system spells it the same way."""
    letters = unicodedata.normalize("NFKD", title.casefold())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "-".join(re.findall("[a-z0-9]+", plain))[:SLUG_CHARACTERS].strip("-") or "note"


def named(tx: Tx, values: Mapping[str, Any]) -> Note:
    """A new note, under a random handle that may prove to be taken."""
    handle = secrets.token_hex(4)
    id_ = id_of(tx.now, slug(values["title"]), handle)
    given = {**values, "handle": handle, "id": id_, "opening": values["body"][:OPENING_CHARACTERS]}
    known: list[Any] = [given.get(name) for name in _FIELDS]
    return Note(*known)


async def _open_personal(tx: Tx, partition_ids: Iterable[str]) -> None:
    """A personal partition gets its row with its first note."""
    for partition_id in filter(personal.is_one, sorted(set(partition_ids))):
        await tx.run(_OPEN, id=partition_id, name=personal.NAME, owner_id=personal.owner_of(partition_id))


async def add(tx: Tx, **values: Any) -> Note:
    await _open_personal(tx, [values["partition_id"]])
    while True:
        note = named(tx, values)
        if await tx.scalar(_INSERT, **values, handle=note.handle, id=note.id):
            break
    await duplicates.follow(tx, None, note)
    await descent.link(tx, note)
    await mark_file_due(tx, note.handle)
    return note


async def add_all(tx: Tx, added: Sequence[tuple[Note, Mapping[str, Any]]]) -> None:
    """Notes with no parents that replace none, in any state, each with the row that it began as."""
    new = [note for note, _ in added]
    await _open_personal(tx, (note.partition_id for note in new))
    try:
        await tx.insert_all(
            notes, [{**row, **dict(zip(_COLUMNS, _values(note), strict=True))} for note, row in added]
        )
    except exc.DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) == _TAKEN:
            raise Conflict("One of the new handles is taken.") from None
        raise
    await duplicates.add_all(tx, new)
    await index.add_many(tx, [note for note in new if note.state == State.KEPT])
    await tx.insert_all(file_marks, [{"handle": note.handle, "marked_at": tx.now} for note in new])
    tx.events.append(FilesDue(tx.tenant_id))


async def past_walls(tx: Tx, handles: Iterable[str]) -> dict[str, Note]:
    """For the volume, repair and erasure. Whatever a caller is shown comes from `sight`."""
    return {row.handle: Note.of(row) for row in await tx.all(_PAST_WALLS, handles=list(handles))}


def as_decided(tx: Tx) -> dict[str, Any]:
    return {"decided_at": tx.now, "lapses_at": None}


async def change(tx: Tx, tenant: Tenant, before: Note, **changes: Any) -> Note:
    if "state" in changes and before.state == State.ERASED:
        raise Conflict(f"{before.handle} was erased, and nothing brings it back.")
    if "state" in changes and before.kept_at is None:
        changes |= as_decided(tx)
    after = dataclasses.replace(before, **changes)
    await tx.run(_UPDATE, which=before.handle, **changes)
    if (before.state, before.partition_id) != (after.state, after.partition_id):
        await duplicates.follow(tx, before, after)
        if before.state == State.KEPT:
            await index.remove(tx, before)
        if after.state == State.KEPT:
            await index.add(tx, after)
    await mark_file_due(tx, before.handle, before.path(tenant))
    return after


async def archive(
    tx: Tx, tenant: Tenant, note: Note, actor: Actor, why: str, successor: str | None = None
) -> None:
    await change(
        tx, tenant, note, state=State.ARCHIVED, closed_at=tx.now, closed_as=why, superseded_by=successor
    )
    data = {"why": why, "by": successor, "was": note.state}
    tx.record(Entry(Action.NOTE_ARCHIVED, actor, note=note.handle, partition=note.partition_id, data=data))


async def mark_file_due(tx: Tx, handle: str, stale_path: str | None = None) -> None:
    await tx.insert(file_marks, handle=handle, stale_path=stale_path, marked_at=tx.now)
    tx.events.append(FilesDue(tx.tenant_id))
