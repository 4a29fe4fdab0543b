"""Emptying a tenant that nobody uses any more. Its ledger stays, so that auditors can still check it."""

import asyncio
import json
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import func, select

from tenants.database import Tx, in_tenant
from tenants.directory.walls import Walls, walls_now
from tenants.erasure import copies, ranges, traces, wiping
from tenants.erasure.copies import Copy
from tenants.erasure.erase import reasoned, require_eraser
from tenants.erasure.traces import Kind
from tenants.errors import Conflict, Invalid
from tenants.inputs import Input, Name, Why
from tenants.ledger.entry import Action, Entry
from tenants.note import State
from tenants.notes import volume
from tenants.notes.erased_files import GIT
from tenants.principal import Principal, Role
from tenants.schema import handoffs, journal, ledger_entries, ledger_texts, notes, people, quotas
from tenants.scope import listed
from tenants.tenant import Door
from tenants.vault import Vault

# One call erases notes for this long, and the caller calls again.
SECONDS = 20

_COUNT = select(func.greatest(quotas.c.notes, 0)).where(in_tenant(quotas))
_PURGES = (
    select(ledger_entries.c.leaf)
    .where(in_tenant(ledger_entries), ledger_entries.c.action == Action.TENANT_PURGED.value)
    .order_by(ledger_entries.c.seq)
)
_WHOLE = select(notes.c.handle).where(notes.c.state != State.ERASED)


class Purge(Input):
    # The tenant's id once more, so that a stored login cannot choose it unseen.
    confirm: Name
    reason: Why
    dry_run: bool = False


@dataclass(frozen=True, slots=True)
class Purged:
    # The notes that are yet to be erased.
    remaining: int
    done: bool
    # In a dry run, why the purge itself would be refused.
    refusal: str | None
    out_of_reach: list[Copy]


async def purge(vault: Vault, admin: Principal, asked: Purge, door: Door) -> Purged:
    """Call it until it is `done`."""
    require_eraser(admin, Role.ADMIN, "purge a tenant")
    if asked.confirm != admin.tenant.id:
        raise Invalid(
            f"You are calling the tenant `{admin.tenant.id}`, and named another. Nothing was erased."
        )
    async with vault.transaction(admin) as tx:
        refusal = _still_open(await walls_now(tx))
        found = Purged(await tx.scalar(_COUNT), False, refusal, await copies.out_of_reach(vault, tx, []))
        if asked.dry_run:
            return found
        if refusal:
            raise Conflict(refusal)
        entry = await reasoned(tx, Action.TENANT_PURGED, admin, door, asked.reason)
        tx.record(replace(entry, data={"items": found.remaining}))
    # First, which ends every key, so that no workload writes behind the purge.
    await _erase_people(vault, admin)
    if not await _erase_notes(vault, admin, replace(entry, action=Action.NOTE_ERASED, reason=None)):
        async with vault.transaction(admin) as tx:
            return replace(found, remaining=await tx.scalar(_COUNT))
    await _erase_the_rest(vault, admin)
    async with vault.transaction(admin, patient=True) as tx:
        await tx.lock(volume.LOCK)
        await asyncio.to_thread(_empty, vault.volume / admin.tenant.id)
    return replace(found, remaining=0, done=True)


def _still_open(walls: Walls) -> str | None:
    """Where the file owns the teams, no admin can then destroy a tenant without the platform team."""
    if teams := [name for name, team in walls.config.teams.items() if team.read or team.write or team.keep]:
        return f"Teams still reach this tenant's notes: {listed(teams)}. Remove them or their grants first."
    return None


async def _erase_people(vault: Vault, admin: Principal) -> None:
    """The admin keeps their name, as the one who did this."""
    async with vault.transaction(admin) as tx:
        query = select(people.c.id).where(
            in_tenant(people), people.c.issuer != traces.NO_ISSUER, people.c.id != admin.id
        )
        await _erase_all(tx, admin, Kind.PERSON, [row.id for row in await tx.all(query)])


async def _erase_notes(vault: Vault, admin: Principal, entry: Entry) -> bool:
    deadline, after = time.monotonic() + SECONDS, ""
    while True:
        async with vault.transaction(admin) as tx:
            query = _WHOLE.where(in_tenant(notes), notes.c.handle > after).order_by(notes.c.handle)
            if not (handles := [row.handle for row in await tx.all(query.limit(wiping.BATCH))]):
                return True
            await wiping.wipe(tx, handles, entry)
        if time.monotonic() > deadline:
            return False
        after = handles[-1]


async def _erase_the_rest(vault: Vault, admin: Principal) -> None:
    async with vault.transaction(admin) as tx:
        reasons = {json.loads(row.leaf)["reason"] for row in await tx.all(_PURGES)}
        keys = {
            Kind.HANDOFF: handoffs.c.handle,
            Kind.JOURNAL: journal.c.handle,
            Kind.TEXT: ledger_texts.c.commitment,
        }
        for kind, key in keys.items():
            ids = [row[0] async for rows in ranges.pages(tx, select(key), key) for row in rows]
            await _erase_all(tx, admin, kind, [each for each in ids if each not in reasons])
        await traces.erase(tx, admin.actor, Kind.QUERY, [])
        everyone = await tx.all(select(people.c.id).where(in_tenant(people)))
        await _erase_all(tx, admin, Kind.RECEIPTS, [row.id for row in everyone])


async def _erase_all(tx: Tx, admin: Principal, kind: Kind, ids: list[str]) -> None:
    for start in range(0, len(ids), wiping.BATCH):
        await traces.erase(tx, admin.actor, kind, ids[start : start + wiping.BATCH])


def _empty(root: Path) -> None:
    for path in root.iterdir() if root.is_dir() else ():
        if path.name == GIT:
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
