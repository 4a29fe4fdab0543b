"""Bringing the files on the volume up to the database. No call waits for this."""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Mapping
from contextlib import ExitStack
from pathlib import Path

from sqlalchemy import BigInteger, any_, bindparam, delete, select, text
from sqlalchemy.dialects.postgresql import ARRAY

from tenants.database import Tx, in_tenant
from tenants.note import State
from tenants.notes import erased_files, note_file, records
from tenants.schema import file_marks, notes
from tenants.tenant import Tenant
from tenants.vault import Vault

BATCH = 100
# One writer a tenant, so that an older state can never land on a newer one. It locks no note,
# and a change that commits meanwhile leaves a mark of its own.
LOCK = "files"
SCRATCH = ".incoming"

# A writer that is cut off from the database loses the lock. One that waits for the volume keeps it.
_LEASE = text("SELECT set_config('idle_in_transaction_session_timeout', :lease, true)")
_LEASE_SECONDS = 20
_RENEW_SECONDS = 0.5
_MARKS = select(file_marks).where(in_tenant(file_marks)).order_by(file_marks.c.id).limit(BATCH)
_ERASED = select(file_marks.c.id, file_marks.c.handle).where(
    in_tenant(file_marks),
    select(notes.c.state).where(in_tenant(notes), notes.c.handle == file_marks.c.handle).scalar_subquery()
    == State.ERASED.value,
)
_CLEAR = delete(file_marks).where(
    in_tenant(file_marks), file_marks.c.id == any_(bindparam("ids", type_=ARRAY(BigInteger)))
)


async def write_due_files(vault: Vault, tenant: Tenant, *, wait: bool = False) -> bool:
    """Write one batch, and say whether more may be due. If the volume fails, the marks stay."""
    async with vault.transaction(tenant, patient=True) as tx:
        lease = f"{vault.timeout or _LEASE_SECONDS}s"
        await tx.run(_LEASE, lease=lease)
        if wait:
            await tx.lock(LOCK)
        elif not await tx.try_lock(LOCK):
            return False
        marks = await tx.all(_MARKS)
        if not marks:
            return False
        due = list((await records.past_walls(tx, (mark.handle for mark in marks))).values())
        # An erased note's copies are looked for in every folder, so one walk serves all that are due.
        erased = await tx.all(_ERASED) if any(note.state == State.ERASED for note in due) else []
        due = [note for note in due if note.state != State.ERASED]
        if not all(tenant.name_of(note.partition_id) for note in due):
            # Another replica has seen newer walls than this one. The next sweep will have them too.
            return False
        files = {note.path(tenant): note_file.render(note, tenant) for note in due}
        stale = {mark.stale_path for mark in marks if mark.stale_path} - files.keys()
        root, gone = vault.volume / tenant.id, {mark.handle for mark in erased}
        await _renewing(tx, lease, asyncio.to_thread(_write, root, files, stale, gone))
        await tx.run(_CLEAR, ids=[mark.id for mark in (*marks, *erased)])
    return len(marks) == BATCH


async def _renewing(tx: Tx, lease: str, work: Awaitable[None]) -> None:
    writing = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([writing], timeout=_RENEW_SECONDS))[0]:
            await tx.run(_LEASE, lease=lease)
    except Exception:
        # The thread cannot be stopped, and this replica must not start another beside it.
        await asyncio.gather(writing, return_exceptions=True)
        raise
    writing.result()


def _write(root: Path, files: Mapping[str, bytes], stale: set[str], erased: set[str]) -> None:
    scratch = root / SCRATCH
    changed: set[Path] = set()
    _make_folder(scratch, changed)
    for leftover in scratch.iterdir():
        leftover.unlink(missing_ok=True)
    drafts = {scratch / secrets.token_hex(8): root / name for name in files}
    with ExitStack() as opened:
        written = [opened.enter_context(draft.open("wb")) for draft in drafts]
        for file, data in zip(written, files.values(), strict=True):
            file.write(data)
            file.flush()
        # All are written before any is synced, so that a journal can commit them together.
        for file in written:
            os.fsync(file.fileno())
    for folder in {target.parent for target in drafts.values()}:
        _make_folder(folder, changed)
        changed.add(folder)
    for draft, target in drafts.items():
        draft.replace(target)
    for name in stale:
        if (root / name).is_file():
            (root / name).unlink(missing_ok=True)
            changed.add((root / name).parent)
    if erased:
        changed |= erased_files.remove(root, erased)
    for folder in changed:
        sync_folder(folder)


def _make_folder(folder: Path, changed: set[Path]) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, changed)
        folder.mkdir(mode=0o770, exist_ok=True)
        changed.add(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
