"""Receipts: who was served which notes, and at what cost. They live outside the ledger's tree."""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from datetime import timedelta

from sqlalchemy import bindparam, delete, select, text
from sqlalchemy.dialects.postgresql import insert

from tenants import personal
from tenants.autonomy import ActionClass
from tenants.database import TENANT, Tx, in_tenant
from tenants.events import Served
from tenants.firewall.sentinel import screen
from tenants.ledger.entry import Action
from tenants.note import Brief, Note
from tenants.principal import Principal
from tenants.recall import servings
from tenants.schema import receipts, unanswered
from tenants.tenant import Tenant
from tenants.trust import freeze
from tenants.vault import Vault

UNANSWERED_DAYS = 30
_BATCH = 5000

_NOTE_UNANSWERED = (
    insert(unanswered)
    .values(tenant_id=TENANT, count=1)
    .on_conflict_do_update(
        index_elements=["tenant_id", "day", "key"], set_={"count": unanswered.c["count"] + 1}
    )
)
# People search for an erased note to see that it has gone, which must not store its words again.
_JUST_ERASED = text(f"""
    SELECT 1 FROM unnest(CAST(:partitions AS text[])) AS place (id), LATERAL (
        SELECT time FROM ledger_entries
        WHERE tenant_id = :me_tenant AND partition_id = place.id COLLATE "C"
          AND action = '{Action.NOTE_ERASED}' ORDER BY seq DESC LIMIT 1) AS last
    WHERE last.time > now() - interval '1 day' LIMIT 1
""")
_OLD = (
    select(receipts.c.id).where(in_tenant(receipts), receipts.c.served_at < bindparam("before")).limit(_BATCH)
)
_FORGET_RECEIPTS = (
    delete(receipts).where(in_tenant(receipts), receipts.c.id.in_(_OLD)).returning(receipts.c.id)
)
_FORGET_QUERIES = delete(unanswered).where(in_tenant(unanswered), unanswered.c.day < bindparam("before"))


def new_receipt_id() -> str:
    return secrets.token_hex(8)


async def write(
    tx: Tx,
    reader: Principal,
    kind: str,
    served: Iterable[Brief],
    rendition: str,
    size: int,
    rid: str | None = None,
) -> str:
    # Whatever serves a note comes by here, so no way of reading can miss a freeze.
    freeze.enforce(tx, reader, ActionClass.READ)
    rid = rid or new_receipt_id()
    served = list(served)
    # A person who pages through titles has read nothing, and would crowd out what their agents were served.
    browsing = kind == "list" and reader.in_person
    tainted = [] if browsing else [note.handle for note in served if note.taint]
    places = {note.handle: reader.tenant.partition_names[note.partition_id] for note in served}
    await tx.insert(
        receipts,
        id=rid,
        served_at=tx.now,
        kind=kind,
        caller_id=reader.id,
        seat_id=reader.actor.seat,
        agent=reader.agent,
        teams=list(reader.teams),
        handles=list(places),
        tainted=tainted or None,
        rendition=rendition,
        bytes=size,
    )
    tx.events.append(Served(tx.tenant_id, rid, kind, reader.actor.seat or reader.id, places, rendition, size))
    return rid


async def read_whole(tx: Tx, reader: Principal, served: Collection[Note]) -> str | None:
    size = sum(len(f"{note.title}{note.body}".encode()) for note in served)
    return await write(tx, reader, "read", served, "whole", size) if served else None


async def listed(tx: Tx, reader: Principal, served: Collection[Brief]) -> None:
    """For notes that are shown by their title and summary."""
    if served:
        size = sum(len(f"{note.title}{note.summary or ''}".encode()) for note in served)
        await write(tx, reader, "list", served, "pointer", size)


async def note_unanswered(tx: Tx, query: str, partition_ids: list[str]) -> None:
    """Keep a question that Memory could not answer, screened and without its asker."""
    searched, partition_ids = partition_ids, [each for each in partition_ids if not personal.is_one(each)]
    # The id of a personal partition would name the asker, and a search of that alone is no team's gap.
    if not partition_ids or await tx.scalar(_JUST_ERASED, partitions=searched):
        return
    query = screen(query).text
    key = hashlib.sha256("\n".join([*partition_ids, query]).encode()).digest()
    await tx.run(_NOTE_UNANSWERED, day=tx.now.date(), key=key, query=query, partition_ids=partition_ids)


async def forget_old(vault: Vault, tenant: Tenant) -> None:
    while True:
        async with vault.transaction(tenant) as tx:
            await tx.run(_FORGET_QUERIES, before=tx.now.date() - timedelta(days=UNANSWERED_DAYS - 1))
            before = tx.now - timedelta(days=tenant.limits.receipt_days)
            gone, more = await tx.all(_FORGET_RECEIPTS, before=before), await servings.forget(tx, before)
        if len(gone) < _BATCH and not more:
            return
