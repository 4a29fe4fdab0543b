"""What an outside store's slots hold for one caller. The store finds a record, and this says what it is."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import bindparam, case, func, literal_column, or_, select, true, tuple_

from tenants import limits, scope, sight
from tenants.inputs import Input, Omittable
from tenants.note import Note, State
from tenants.notes.draft import Place
from tenants.outside import slots
from tenants.outside.slots import TAG, Slot, StoreName
from tenants.principal import Principal
from tenants.recall import receipts
from tenants.schema import notes
from tenants.vault import Vault

Handle = Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")]

_HANDLE_DIGITS = 8
# An editor ends a text with a line break, and no rendered record ends in one.
_AS_RENDERED = func.rtrim(notes.c.body, func.chr(literal_column("10")))
_STANDING = case(
    (~sight.UNEXPIRED | notes.c.closed_at.is_not(None), "closed"), (sight.KEPT, "kept"), else_="staged"
)
_VERSIONS = (
    select(
        TAG.label("tag"),
        notes.c.handle,
        _STANDING.label("standing"),
        func.encode(func.sha256(func.convert_to(_AS_RENDERED, literal_column("'UTF8'"))), "hex").label("sha"),
        func.coalesce(notes.c.kept_at, notes.c.written_at).label("since"),
    )
    .where(sight.SEES, slots.SLOTTED, slots.IN_PARTITION)
    # Anybody can write a tag, and one that names no slot must not reach a cursor.
    .where(TAG.regexp_match(literal_column("'^slot/[^/]+/[0-9a-f]{24}$'")))
    .where(bindparam("after_tag") <= TAG, bindparam("end") > TAG)
    .where((tuple_(TAG, notes.c.handle) > tuple_(bindparam("after_tag"), bindparam("after"))).is_(true()))
    # Whoever holds the token, this tells of no held text and of nobody else's unkept text.
    .where(or_(notes.c.kept_at.is_not(None), (notes.c.author_id == sight.ME) & ~notes.c.held).is_(true()))
    .order_by(TAG, notes.c.handle)
    .limit(bindparam("most"))
)


class Look(Input):
    name: StoreName
    partition: Place
    slots: Annotated[tuple[Slot, ...], Field(max_length=limits.PAGE)] = ()
    # The notes that the store's records name, to learn which were erased. An erased note is in no slot.
    notes: Annotated[tuple[Handle, ...], Field(max_length=limits.MAX_PAGE)] = ()
    # Memory alone, without the caller's own waiting changes.
    kept_only: bool = False


class Inventory(Input):
    name: StoreName
    partition: Place
    cursor: Annotated[Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")] | None, Omittable] = None
    limit: Annotated[int, Field(ge=1, le=limits.MAX_PAGE)] = limits.MAX_PAGE


@dataclass(frozen=True, slots=True)
class Seen:
    records: dict[str, Note]
    erased: list[str]
    rid: str | None


@dataclass(frozen=True, slots=True)
class Version:
    slot: str
    note: str
    status: Literal["kept", "staged", "closed"]
    sha256: str
    # Seconds since 1970, of its yes or else of its writing. Of two in one slot, the later counts.
    since: float


async def look(vault: Vault, reader: Principal, asked: Look) -> Seen:
    """A slot with nothing for this caller is left out, whatever it holds for others."""
    async with vault.transaction(reader) as tx:
        [partition] = reader.partition_ids(scope.readable(tx, reader, [asked.partition]))
        found = await slots.occupants(tx, partition, asked.name, asked.slots) if asked.slots else {}
        chosen = {
            slot: card.handle
            for slot, there in found.items()
            if (card := (there.kept[-1] if there.kept else None) if asked.kept_only else there.served)
        }
        whole = await sight.whole(tx, chosen.values())
        # One may have been closed or erased since the first look.
        served = {
            slot: note
            for slot, handle in chosen.items()
            if (note := whole.get(handle)) and note.state in (State.KEPT, State.STAGED)
        }
        rid = await receipts.read_whole(tx, reader, served.values())
        named = await sight.cards(tx, asked.notes)
    return Seen(served, sorted(handle for handle, card in named.items() if card.state == State.ERASED), rid)


async def versions(vault: Vault, reader: Principal, asked: Inventory) -> tuple[list[Version], str | None]:
    """A page of digests to compare a store with, and the next page's cursor. It serves no text."""
    prefix, cursor = slots.prefix(asked.name), asked.cursor or ""
    async with vault.transaction(reader) as tx:
        [partition] = reader.partition_ids(scope.readable(tx, reader, [asked.partition]))
        rows = await tx.all(
            _VERSIONS,
            partition=partition,
            after_tag=prefix + cursor[:-_HANDLE_DIGITS],
            after=cursor[-_HANDLE_DIGITS:],
            end=f"{prefix}g",
            most=asked.limit,
        )
    page = [
        Version(row.tag.removeprefix(prefix), row.handle, row.standing, row.sha, row.since.timestamp())
        for row in rows
    ]
    return page, page[-1].slot + page[-1].note if len(page) == asked.limit else None
