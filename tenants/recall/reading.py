"""Reading one note whole, and listing notes by place."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import func, or_, select, true, tuple_

from tenants import scope, sight
from tenants.autonomy import ActionClass
from tenants.database import among, each
from tenants.errors import Denied, Invalid, NotFound
from tenants.firewall import lineage
from tenants.note import CARD, LAPSED, Card, Note, State, handle_of, missing, tag_key
from tenants.principal import Principal
from tenants.recall import cursors, past, receipts
from tenants.schema import notes
from tenants.trust import freeze
from tenants.vault import Vault

_STILL_OPEN = {
    "unconfirmed": (State.KEPT, ~notes.c.verified),
    "lapsed": (State.ARCHIVED, notes.c.closed_as == LAPSED),
    "teaching": (State.DROPPED, notes.c.teaches.is_not(None)),
}


@dataclass(frozen=True, slots=True)
class Reading:
    note: Note
    # The notes that it refers to, by handle, without those that the reader may not see.
    related: Mapping[str, Card]
    rid: str | None


@dataclass(frozen=True, slots=True)
class Page:
    notes: list[Card]
    next_cursor: str | None


async def read(vault: Vault, reader: Principal, reference: str) -> Reading:
    """Memory for an agent. A person also reads what waits for them and what has been archived."""
    async with vault.transaction(reader) as tx:
        freeze.enforce(tx, reader, ActionClass.READ)
        note = await sight.note(tx, handle_of(reference))
        sight.require_unexpired(note, tx)
        if not reader.in_person and note.state != State.KEPT:
            if note.waiting and note.kept_at is None:
                raise NotFound(f"{note.handle} is not Memory: it waits for a yes. `pending` shows it.")
            raise NotFound(
                f"Not Memory: {lineage.no_longer_current(note, await lineage.successor_of(tx, note))}"
            )
        related = await sight.cards(tx, note.links)
        rid = await receipts.read_whole(tx, reader, [note])
    return Reading(note, {h: card for h, card in related.items() if reader.in_person or not card.sealed}, rid)


async def read_waiting(vault: Vault, author: Principal, reference: str) -> Note:
    """One of the person's own waiting notes."""
    async with vault.transaction(author) as tx:
        freeze.enforce(tx, author, ActionClass.READ)
        note = await sight.note(tx, handle_of(reference), "waiting note")
        if note.author_id != author.id or not note.waiting:
            raise missing("waiting note")
        if note.taint and not note.sealed:
            # A policy let it through, so this agent now has tainted text that it may repeat.
            await receipts.read_whole(tx, author, [note])
    return note


async def list_notes(
    vault: Vault,
    reader: Principal,
    path: str,
    *,
    tags: tuple[str, ...] = (),
    state: State = State.KEPT,
    only: Literal["unconfirmed", "lapsed", "teaching"] | None = None,
    cursor: str | None = None,
    then: past.Moment | None = None,
    count: int,
) -> Page:
    """Newest first. `path` is empty, a partition, or a partition and a store.

    `only` gives a keeper the notes that they can still confirm, keep late or lift, and sets the state.
    `then` gives what was Memory at that moment.
    """
    if only:
        reader.require_person("review notes")
        state = _STILL_OPEN[only][0]
    if then and (only or state != State.KEPT):
        raise Invalid("`as_of` lists Memory as it was. Leave out `status` and `only`.")
    if state != State.KEPT and not reader.in_person:
        raise Denied("An agent lists Memory only. Use a person's token to list notes in other states.")
    name, _, store = path.strip().lower().removeprefix("mn://").strip("/").partition("/")
    place, status = each("partitions"), each("states")
    order = (notes.c.written_at.desc(), notes.c.handle.desc())
    within = select(*CARD).where(
        sight.SEES,
        sight.IN_PROJECT,
        notes.c.partition_id == place.c.value,
        notes.c.state == status.c.value,
        notes.c.tag_keys.contains([tag_key(tag) for tag in tags]),
    )
    if only:
        within = within.where(_STILL_OPEN[only][1], notes.c.partition_id == among("me_review"))
    if then:
        within = within.where(past.WAS_MEMORY, notes.c.written_at <= then.time)
    if store:
        within = within.where(or_(notes.c.store == store, func.starts_with(notes.c.store, f"{store}/")))
    if cursor:
        within = within.where(tuple_(notes.c.written_at, notes.c.handle) < cursors.decode(cursor)[1:])
    # Each partition's newest come straight off its index, and only those are merged.
    newest = within.order_by(*order).limit(count + 1).lateral()
    query = select(newest).select_from(place.join(status, true()).join(newest, true()))
    query = query.order_by(newest.c.written_at.desc(), newest.c.handle.desc()).limit(count + 1)
    async with vault.transaction(reader) as tx:
        ids = reader.partition_ids(scope.readable(tx, reader, [name] if name else [], personal=True))
        when = {"states": past.STATES, "position": then.position} if then else {"states": [state.value]}
        cards = [Card.of(row) for row in await tx.all(query, partitions=ids, **when)]
        shown = cards[:count]
        await receipts.listed(tx, reader, shown)
    last = shown[-1] if len(cards) > count else None
    return Page(shown, cursors.encode(0, last.written_at, last.handle) if last else None)
