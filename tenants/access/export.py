"""An auditor's export of who could reach what at a moment."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from sqlalchemy import bindparam, select, true

from tenants.access import report
from tenants.access.history import ACTIONS, History
from tenants.access.holders import Holders
from tenants.database import Tx, each, in_tenant
from tenants.directory import people
from tenants.errors import Conflict, Invalid
from tenants.inputs import Input, Name, Omittable, Word
from tenants.ledger import names, signing
from tenants.ledger.entry import Action, Entry
from tenants.ledger.period import stamp
from tenants.ledger.spreadsheet import ids_in
from tenants.note import timestamp
from tenants.principal import Principal, Role
from tenants.schema import ledger_entries
from tenants.times import read_as_of
from tenants.vault import Vault

BATCH = 2000
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv"}

_BEGAN = select(ledger_entries.c.time).where(in_tenant(ledger_entries), ledger_entries.c.seq == 0)
_ACTION = each("actions")
# Each action's next entries come straight off its index, so the entries about notes are never read.
_NEXT = (
    select(ledger_entries.c.seq, ledger_entries.c.leaf)
    .where(in_tenant(ledger_entries), ledger_entries.c.action == _ACTION.c.value)
    .where(ledger_entries.c.seq > bindparam("after"))
    .order_by(ledger_entries.c.seq)
    .limit(BATCH)
    .lateral()
)
_ENTRIES = select(_NEXT).select_from(_ACTION.join(_NEXT, true())).order_by(_NEXT.c.seq).limit(BATCH)


class Wanted(Input):
    # A time as people write it, in the tenant's zone. A day alone means its end. Default: now.
    as_of: Annotated[Name | None, Omittable] = None
    format: Annotated[Literal["json", "csv"], Word] = "json"


@dataclass(frozen=True, slots=True)
class Export:
    media_type: str
    headers: dict[str, str]
    # A holder at a time, worked out as it is read, with no database.
    chunks: Iterator[str]


async def export(vault: Vault, auditor: Principal, wanted: Wanted) -> Export:
    """The export goes on the ledger first, so every entry up to its moment has been committed."""
    auditor.require_role(Role.AUDITOR, "export who could reach what")
    tenant = auditor.tenant
    async with vault.transaction(auditor) as tx:
        at = await _moment(tx, auditor, wanted.as_of)
        as_of = stamp(at) or ""
        tx.record(Entry(Action.ACCESS_EXPORTED, auditor.actor, data={"as_of": as_of}))
    checkpoint = await signing.sign_checkpoint(vault, tenant)
    holders = await _holders(vault, auditor, at, as_of)
    heading: report.Heading = {
        "format": report.FORMAT,
        "tenant": tenant.id,
        "as_of": as_of,
        "time_zone": tenant.time_zone.key,
        "checkpoint": checkpoint,
        "partitions": holders.partitions(),
    }
    name = f"{tenant.id}-access-{at:%Y%m%dT%H%M%SZ}.{wanted.format}"
    return Export(
        MEDIA_TYPES[wanted.format],
        {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"},
        report.sheet(as_of, holders) if wanted.format == "csv" else _document(heading, holders),
    )


async def _moment(tx: Tx, auditor: Principal, written: str | None) -> datetime:
    if not written or not written.strip():
        return tx.now
    at = min(read_as_of(written, tx.now, auditor.tenant.time_zone), tx.now)
    if at < (began := await tx.scalar(_BEGAN) or at):
        raise Invalid(
            f"`as_of` is before this tenant's ledger began, at {timestamp(began)}. Give a later time."
        )
    return at


async def _holders(vault: Vault, auditor: Principal, at: datetime, as_of: str) -> Holders:
    history, after, done = History(), -1, False
    known: dict[str, str] = {}
    today: dict[str, people.Person] = {}
    while not done:
        async with vault.transaction(auditor) as tx:
            rows = await tx.all(_ENTRIES, actions=[action.value for action in ACTIONS], after=after)
            new = ids_in(row.leaf for row in rows).difference(known)
            known |= await names.names_of(tx, new)
            today |= await people.by_ids(tx, new)
        batch = [(row.seq, row.leaf) for row in rows]
        done = await asyncio.to_thread(_hear, history, batch, as_of) or len(rows) < BATCH
        after = rows[-1].seq if rows else after
    return await asyncio.to_thread(Holders, history, at, known, today)


def _hear(history: History, batch: list[tuple[int, bytes]], as_of: str) -> bool:
    """Whether the batch goes past that moment."""
    for seq, leaf in batch:
        try:
            entry = json.loads(leaf)
            if entry["time"] > as_of:
                return True
            history.hear(entry)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Conflict(f"Ledger entry {seq} cannot be read. Run `keepgate verify --live`.") from None
    return False


def _document(heading: report.Heading, holders: Holders) -> Iterator[str]:
    yield json.dumps(heading).removesuffix("}") + ', "holders": ['
    for place, holder in enumerate(holders):
        yield f"{',' if place else ''}\n{json.dumps(holder)}"
    yield "\n]}\n"
