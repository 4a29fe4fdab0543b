"""A write to an outside store, or a removal from it. Either is staged, like any change to Memory."""

import hashlib
from dataclasses import dataclass, replace
from typing import Annotated

from tenants import inputs, limits, scope, sight
from tenants.database import Tx
from tenants.durations import Duration
from tenants.errors import Conflict
from tenants.inputs import Input, Omittable, Word
from tenants.note import FORGOTTEN, Card, Kind, Note, State
from tenants.notes import forget, records
from tenants.notes.draft import Draft, Place, Provenance, screened
from tenants.notes.stage import Staged, lock_writer, make_room, stage_in
from tenants.outside import slots
from tenants.outside.slots import Occupants, Slot, StoreName
from tenants.principal import Principal
from tenants.recall import receipts
from tenants.vault import Vault


class Removal(Input):
    name: StoreName
    slot: Slot
    partition: Place
    store: Place
    provenance: Provenance


class Write(Removal):
    # `Draft` sets their limits.
    title: str
    body: str
    kind: Annotated[Kind, Word] = "note"
    ttl: Annotated[Duration | None, Omittable] = None


@dataclass(frozen=True, slots=True)
class Changed:
    slot: str
    # For a removal, the request to forget, if anything was kept.
    staged: Staged | None
    # The digests of the person's own unkept versions. Only those may be overwritten without a yes.
    own: list[str]
    # The version that the store may be given now.
    storable: Note | None = None


def digest(body: str) -> str:
    return hashlib.sha256(body.rstrip("\n").encode()).hexdigest()


async def write(vault: Vault, writer: Principal, asked: Write) -> Changed:
    """Stage a new version, as an edit of what its slot holds."""
    given = asked.model_dump(include={"title", "body", "partition", "store", "kind", "ttl"})
    draft = inputs.parse(Draft, given | {"tags": [slots.prefix(asked.name) + asked.slot]})
    text = await screened(draft, _marked(asked.provenance))
    async with vault.transaction(writer) as tx:
        there = await _open(tx, writer, asked, withdraws=False)
        for request in there.requests:
            await _withdraw(tx, writer, request)
        replaced = [*there.kept[-(limits.SUPERSEDES - 1) :], *await _last_unbroken(tx, there)]
        edit = text.draft.model_copy(update={"supersedes": tuple(card.handle for card in replaced)})
        staged = await stage_in(tx, writer, replace(text, draft=edit))
        if (slot := slots.slot_of(asked.name, staged.note.tags)) is None:
            raise Conflict(
                f"{staged.note.handle} has the same text and is no record of `{asked.name}`. "
                "Have it dropped or forgotten, then write this again."
            )
        own = await _own_digests(tx, there)
        note = staged.note
        # What was there already is read, not written, so it needs a receipt and heeds a freeze.
        storable = note.state != State.HELD and (staged.new or not tx.read_frozen)
        if storable and not staged.new:
            await receipts.read_whole(tx, writer, [note])
        await make_room(tx, writer, staged.new, waits=True)
    return Changed(slot, staged, own, note if storable else None)


async def remove(vault: Vault, writer: Principal, asked: Removal) -> Changed:
    """The person's own waiting versions go at once. For Memory, it stages a request to forget."""
    async with vault.transaction(writer) as tx:
        there = await _open(tx, writer, asked, withdraws=True)
        own, requests = await _own_digests(tx, there), []
        for card in there.own:
            await _withdraw(tx, writer, card)
        for card in there.kept:
            reason = f"An agent deleted it from the outside store `{asked.name}`."
            text = await forget.worded(card, reason, _marked(asked.provenance), writer.tenant)
            requests.append(await forget.request_in(tx, writer, text))
        for request in requests:
            await make_room(tx, writer, request.new, waits=True)
    return Changed(asked.slot, requests[-1] if requests else None, own)


def _marked(provenance: Provenance) -> Provenance:
    """Nothing tells where the text of an unmarked write came from."""
    return provenance if provenance.kind else provenance.model_copy(update={"kind": "unknown"})


async def _open(tx: Tx, writer: Principal, asked: Removal, *, withdraws: bool) -> Occupants:
    await lock_writer(tx, writer)
    partition = scope.writable(tx, writer, asked.partition, asked.store)
    there = (await slots.occupants(tx, partition.id, asked.name, [asked.slot]))[asked.slot]
    if there.requests or (withdraws and there.own):
        # A keeper may be deciding on what is about to be withdrawn.
        await tx.lock_partitions(partition.id)
        there = (await slots.occupants(tx, partition.id, asked.name, [asked.slot]))[asked.slot]
    return there


async def _last_unbroken(tx: Tx, there: Occupants) -> list[Card]:
    """The person's last waiting version, unless to build on it would make every later yes a conflict."""
    if not there.fresh:
        return []
    last = there.fresh[-1]
    earlier = await sight.cards(tx, last.supersedes)
    overtaken = any(card.superseded_by not in (None, *last.supersedes) for card in earlier.values())
    return [] if overtaken else [last]


async def _withdraw(tx: Tx, writer: Principal, card: Card) -> None:
    await records.archive(tx, writer.tenant, await sight.note(tx, card.handle), writer.actor, FORGOTTEN)


async def _own_digests(tx: Tx, there: Occupants) -> list[str]:
    staged = [] if there.kept else [card.handle for card in there.own if card.state == State.STAGED]
    return sorted(
        digest(note.body) for note in (await sight.whole(tx, staged[-limits.SUPERSEDES :])).values()
    )
