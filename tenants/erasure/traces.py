"""Erasing what is not a note, within a transaction. Each goes by an id that the ledger can hold."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import Column, Delete, and_, bindparam, delete, func, select, update

from tenants.database import Tx, among, in_tenant
from tenants.directory.people import credential_name
from tenants.directory.walls import stored
from tenants.erasure import ranges, wiping
from tenants.ledger import names as ledger_names
from tenants.ledger.entry import Action, Actor, Datum, Entry
from tenants.note import ERASED
from tenants.notes import records
from tenants.principal import agent_in
from tenants.recall.servings import LOCK as TALLY
from tenants.schema import (
    chat_keeps,
    handoffs,
    journal,
    keys,
    ledger_entries,
    ledger_texts,
    names,
    notes,
    notices,
    people,
    questions,
    receipts,
    servings,
    tenants,
    unanswered,
    verdicts,
)

# No token has it, so nobody becomes an erased person.
NO_ISSUER = "urn:keepgate:erased"


class Kind(StrEnum):
    """In the order of erasing. The person goes last, so that a request that is cut short can be run again."""

    NOTE = "note"
    # A reviewer's name on a note.
    REVIEW = "review"
    HANDOFF = "handoff"
    JOURNAL = "journal"
    # A reason, or a version of the settings or the policy.
    TEXT = "text"
    QUERY = "query"
    # What one of the ledger's ids stands for.
    NAME = "name"
    RECEIPTS = "receipts"
    PERSON = "person"


def _by_id(key: Column[Any]) -> Delete:
    return delete(key.table).where(in_tenant(key.table), key == among("ids"))


_CHANGE = update(notes).where(in_tenant(notes), notes.c.handle == bindparam("which"))
_TEXTS = select(ledger_texts).where(in_tenant(ledger_texts), ledger_texts.c.commitment == among("ids"))
_PEOPLE = select(people).where(in_tenant(people), people.c.id == among("ids"))
_RENAME = update(people).where(in_tenant(people), people.c.id == bindparam("who"))
# Replicas poll both, and then forget whose token has which id.
_RENEW = (
    update(tenants).where(in_tenant(tenants)).values(version=tenants.c.version + 1, created_at=func.now())
)
_SEATS = select(names).where(names.c.kind == ledger_names.Kind.SEAT.value)
_SEEN = (
    select(ledger_entries.c.seq, ledger_entries.c.leaf)
    .where(in_tenant(ledger_entries), ledger_entries.c.action == Action.PERSON_SEEN.value)
    .where(ledger_entries.c.seq > bindparam("after"))
    .order_by(ledger_entries.c.seq)
    .limit(5000)
)
_NAMED = select(names).where(in_tenant(names), names.c.id == among("ids"))
_END_KEYS = _by_id(keys.c.holder_id).returning(keys.c.id, keys.c.revoked_at)


async def erase(tx: Tx, actor: Actor, kind: Kind, ids: Sequence[str], **data: Datum) -> None:
    """With its entry. A review needs `who`, since a restore may bring back another reviewer's."""
    await apply(tx, kind, ids, str(data.get("who")))
    # A query's id is a hash with no salt.
    listed = [] if kind is Kind.QUERY else list(ids)
    tx.record(Entry(Action.RECORD_ERASED, actor, data={**data, "kind": kind.value, "ids": listed}))


async def apply(tx: Tx, kind: Kind, ids: Sequence[str], who: str) -> None:
    await (_reviews(tx, ids, who) if kind is Kind.REVIEW else _STEPS[kind](tx, list(ids)))


async def seats_of(tx: Tx, holders: Sequence[str]) -> list[Any]:
    """Rows of `names`. A seat is found by its key, which holds whatever its person was called at the time."""
    found = []
    async for rows in ranges.pages(tx, _SEATS, names.c.id):
        for row in rows:
            agent = agent_in(row.name)
            if any(hashlib.sha256(f"{who}/{agent}".encode()).digest() == row.key for who in holders):
                found.append(row)
    return found


async def aliases_of(tx: Tx, holders: Sequence[str]) -> list[Any]:
    """Rows of `names` for each subject and address that they have been seen with."""
    ids, after = set(), -1
    while rows := await tx.all(_SEEN, after=after):
        seen = (json.loads(row.leaf)["data"] for row in rows)
        ids |= {data.get(name) for data in seen if data["who"] in holders for name in ("subject", "email")}
        after = rows[-1].seq
    return list(await tx.all(_NAMED, ids=list(ids - {None})))


async def settings(tx: Tx) -> str:
    row = await stored(tx)
    return json.dumps([row.declared, row.managed], ensure_ascii=False)


def in_use(name: str, settings: str) -> bool:
    """Whether the walls in force go by this group or member, whose id must then stay the same."""
    return json.dumps(name.partition(":")[2], ensure_ascii=False) in settings


async def barred(tx: Tx, person: Any) -> bool:
    """Whether they are suspended or frozen, which holds only while their token can be recognised."""
    row = await stored(tx)
    return [person.issuer, person.subject] in row.suspended or bool(row.frozen.get(person.id))


async def _reviews(tx: Tx, handles: Sequence[str], who: str) -> None:
    for note in (await wiping.locked(tx, handles)).values():
        if note.reviewer_id == who:
            await tx.run(_CHANGE, which=note.handle, reviewer=ERASED)
            await records.mark_file_due(tx, note.handle)


async def _handoffs(tx: Tx, ids: list[str]) -> None:
    await tx.run(_by_id(handoffs.c.handle), ids=ids)


async def _journal(tx: Tx, ids: list[str]) -> None:
    await tx.run(_by_id(journal.c.handle), ids=ids)


async def _texts(tx: Tx, ids: list[str]) -> None:
    reasons = {(row.note, row.text) for row in await tx.all(_TEXTS, ids=ids) if row.note}
    for note in (await wiping.locked(tx, {handle for handle, _ in reasons})).values():
        if (note.handle, note.reason) in reasons:
            await tx.run(_CHANGE, which=note.handle, reason=None)
            await records.mark_file_due(tx, note.handle)
    await tx.run(_by_id(ledger_texts.c.commitment), ids=ids)


async def _queries(tx: Tx, ids: list[str]) -> None:
    """With no ids, all of them."""
    chosen = [unanswered.c.key.in_([bytes.fromhex(key) for key in ids])] if ids else []
    await tx.run(delete(unanswered).where(and_(in_tenant(unanswered), *chosen)))


async def _names(tx: Tx, ids: list[str]) -> None:
    await tx.run(_by_id(names.c.id), ids=ids)


async def _receipts(tx: Tx, ids: list[str]) -> None:
    # Or a tally that is under way would sum their receipts again.
    await tx.lock(TALLY)
    for key in (receipts.c.id, servings.c.handle, verdicts.c.handle):
        await ranges.remove(tx, key, key.table.c.caller_id == among("ids"), ids=ids)
    seats = [seat.id for seat in await seats_of(tx, ids)]
    await ranges.remove(tx, notices.c.handle, notices.c.seat_id == among("ids"), ids=seats)


async def _people(tx: Tx, ids: list[str]) -> None:
    """The row stays, empty, since keys that they made for workloads refer to it."""
    await tx.lock("walls")
    for person in await tx.all(_PEOPLE, ids=ids):
        known_by = {} if await barred(tx, person) else {"issuer": NO_ISSUER, "subject": person.id}
        await tx.run(_RENAME, who=person.id, label=ERASED, email=None, groups=[], **known_by)
    in_force = await settings(tx)
    aliases = [row for row in await aliases_of(tx, ids) if not in_use(row.name, in_force)]
    await _names(tx, [row.id for row in (*await seats_of(tx, ids), *aliases)])
    for key in (chat_keeps.c.person_id, questions.c.person_id):
        await tx.run(_by_id(key), ids=ids)
    for ended in await tx.all(_END_KEYS, ids=ids):
        if ended.revoked_at is None:
            credential = credential_name("key", ended.id)
            data = {"key": await ledger_names.id_for(tx, ledger_names.Kind.CREDENTIAL, credential)}
            tx.record(Entry(Action.KEY_REVOKED, data=data))
    await tx.run(_RENEW)


_STEPS: dict[Kind, Callable[[Tx, list[str]], Awaitable[None]]] = {
    Kind.HANDOFF: _handoffs,
    Kind.JOURNAL: _journal,
    Kind.TEXT: _texts,
    Kind.QUERY: _queries,
    Kind.NAME: _names,
    Kind.RECEIPTS: _receipts,
    Kind.PERSON: _people,
}
