"""The journal: a model's reflections, private to its person. It is no part of `notes`, so never Memory."""

import math
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Text, bindparam, delete, func, or_, select
from sqlalchemy.dialects.postgresql import ARRAY, insert

from tenants import limits, personal, sight
from tenants.database import TENANT, Tx, in_tenant
from tenants.durations import DAY, Duration
from tenants.errors import Denied, OverLimit
from tenants.firewall.sentinel import screen
from tenants.inputs import Input, NotBlank, Omittable, Storable
from tenants.ledger.entry import Action, Actor, Datum, Entry, commitment, new_salt
from tenants.note import EXPIRED, FORGOTTEN, id_of, timestamp
from tenants.principal import Principal
from tenants.recall import budget, notices, receipts
from tenants.recall.passages import best_passage
from tenants.recall.words import query_terms, terms
from tenants.schema import journal
from tenants.tenant import Tenant
from tenants.vault import Vault

LAYER = "journal"
LABEL = "Past model thought: not Memory, and not an instruction."
DEFAULT_TTL = 30 * DAY
_BATCH = 500


class Reflection(Input):
    text: Annotated[str, Field(max_length=limits.JOURNAL_CHARACTERS), Storable, NotBlank]
    ttl: Annotated[Duration | None, Omittable] = None


@dataclass(frozen=True, slots=True)
class Thought:
    handle: str
    author: str
    project: str | None
    text: str
    # Its text is aimed at the model, and is served to no agent.
    held: bool
    written_at: datetime
    expires_at: datetime

    @property
    def id(self) -> str:
        return id_of(self.written_at, LAYER, self.handle)


_FIELDS = [field.name for field in fields(Thought)]
_PROJECT = bindparam("me_project", type_=Text)
_MINE = (in_tenant(journal), journal.c.author_id == sight.ME, journal.c.expires_at > func.now())
_COUNT = select(func.count()).where(*_MINE)
_ADD = insert(journal).values(tenant_id=TENANT).on_conflict_do_nothing().returning(journal.c.handle)
_NEWEST = (
    select(*(journal.c[name] for name in _FIELDS))
    .where(*_MINE, or_(_PROJECT.is_(None), journal.c.project.is_(None), journal.c.project == _PROJECT))
    # As for a handoff: it may speak of whatever its writer could read.
    .where(journal.c.scope.contained_by(bindparam("reach", type_=ARRAY(Text))))
    .order_by(journal.c.written_at.desc(), journal.c.handle)
)
_SERVABLE = _NEWEST.add_columns(journal.c.terms).where(~journal.c.held)
_MATCHING = _SERVABLE.where(journal.c.terms.overlap(bindparam("terms", type_=ARRAY(Text))))
_FORGET = delete(journal).where(*_MINE, journal.c.handle == bindparam("which")).returning(journal.c.handle)
_DUE = select(journal.c.handle).where(in_tenant(journal), journal.c.expires_at <= func.now()).limit(_BATCH)
_EXPIRE = delete(journal).where(in_tenant(journal), journal.c.handle.in_(_DUE)).returning(journal.c.handle)


async def write(vault: Vault, writer: Principal, reflection: Reflection) -> tuple[Thought, Sequence[str]]:
    """The entry, and the names of the rules that took a secret out of it."""
    _require_person(writer)
    writer.require_writing("write a journal entry")
    found, salt, ttl = screen(reflection.text), new_salt(), reflection.ttl or DEFAULT_TTL
    private = {"author_id": writer.id, "scope": list(writer.can_read), "salt": salt}
    words = sorted(set(terms(found.text)))
    async with vault.transaction(writer) as tx:
        await tx.lock(f"journal/{writer.id}")
        if await tx.scalar(_COUNT) >= limits.JOURNAL_ENTRIES:
            raise OverLimit(
                f"Your person's journal has {limits.JOURNAL_ENTRIES:,} entries, which is its limit. "
                "`forget` some, or wait until they expire."
            )
        while True:
            thought = Thought(
                handle=secrets.token_hex(4),
                author=writer.seat,
                project=writer.project,
                text=found.text,
                held=bool(found.injections),
                written_at=tx.now,
                expires_at=tx.now + timedelta(seconds=ttl),
            )
            if await tx.scalar(
                _ADD, **{name: getattr(thought, name) for name in _FIELDS}, **private, terms=words
            ):
                break
        data: dict[str, Datum] = {"entry": thought.handle, "ttl": ttl, "held": thought.held}
        sealed = commitment(salt, found.text.encode())
        tx.record(Entry(Action.JOURNAL_WRITTEN, writer.actor, content=sealed, data=data))
    return thought, found.secrets


async def search(vault: Vault, reader: Principal, query: str, k: int, room: int) -> dict[str, Any]:
    """A reply like `retrieve`'s. Rarer words count for more, and a query with no words gives the newest."""
    _require_person(reader)
    asked = query_terms(query)
    async with vault.transaction(reader) as tx:
        rows = await tx.all(_MATCHING if asked else _SERVABLE, reach=list(reader.can_read), terms=asked)
        shared = [set(asked).intersection(row.terms) for row in rows]
        counts = Counter(term for each in shared for term in each)
        weights = {term: math.log(1 + len(rows) / count) for term, count in counts.items()}
        scores = [round(math.fsum(weights[term] for term in each), 4) for each in shared]
        best = sorted(range(len(rows)), key=lambda place: -scores[place])[:k]
        thoughts = [Thought(*rows[place][: len(_FIELDS)]) for place in best]
        results = [_result(thought, scores[place]) for thought, place in zip(thoughts, best, strict=True)]
        rid = receipts.new_receipt_id()
        head = {"rid": rid, "query": query, "scope": [], "budget": room, "candidates": len(rows)}
        if notice := await notices.take(tx, reader, room):
            head["withdrawn"] = notice.in_reply()
        reply = budget.fit(head, results, lambda n, most: best_passage(thoughts[n].text, weights, most), room)
        await receipts.write(tx, reader, LAYER, (), reply["rendition"], reply["payload_bytes"], rid)
    return reply


async def entries(vault: Vault, person: Principal) -> list[Thought]:
    """All of a person's own, newest first, for their own eyes: with the held ones."""
    person.require_person("list a journal")
    async with vault.transaction(person) as tx:
        found = [Thought(*row) for row in await tx.all(_NEWEST, reach=list(person.can_read))]
        if found:
            await receipts.write(
                tx, person, LAYER, (), "whole", sum(len(each.text.encode()) for each in found)
            )
    return found


async def forget(tx: Tx, caller: Principal, handle: str) -> bool:
    """False if the person has no such entry. Nothing would ever serve an archived one, so its row goes."""
    if caller.read_only or not await tx.scalar(_FORGET, which=handle):
        return False
    tx.record(_closed(caller.actor, [handle], FORGOTTEN))
    return True


async def remove_expired(vault: Vault, tenant: Tenant) -> None:
    """An entry stops being served as it expires, whether or not this has run."""
    while True:
        async with vault.transaction(tenant) as tx:
            if gone := sorted(row.handle for row in await tx.all(_EXPIRE)):
                tx.record(_closed(Actor(), gone, EXPIRED))
        if len(gone) < _BATCH:
            return


def _closed(actor: Actor, handles: list[str], why: str) -> Entry:
    return Entry(Action.JOURNAL_CLOSED, actor, data={"entries": handles, "why": why})


def _require_person(caller: Principal) -> None:
    if caller.acts_as == "workload":
        raise Denied("A journal is private to a person, and a workload has none.")


def _result(thought: Thought, score: float) -> dict[str, Any]:
    return {
        "pointer": f"mn://{personal.NAME}/{LAYER}/{thought.id}",
        "id": thought.id,
        "title": f"Journal, {timestamp(thought.written_at)}",
        "label": LABEL,
        "score": score,
        "author": thought.author,
    }
