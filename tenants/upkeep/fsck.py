"""Checking that a tenant's ledger, notes, index and files agree. It changes nothing."""

import asyncio
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from sqlalchemy import bindparam, select

from tenants.database import in_tenant
from tenants.directory.walls import walls_now
from tenants.errors import Conflict
from tenants.note import NOTE, Note, State
from tenants.notes import note_file, volume
from tenants.schema import file_marks, notes
from tenants.tenant import Tenant
from tenants.trust import replay
from tenants.upkeep import ledger_check
from tenants.upkeep.findings import Fault, Finding, Report
from tenants.upkeep.index_check import IndexCheck
from tenants.vault import Vault

BATCH = 500
# Where `--repair` puts a file that it cannot stage.
SET_ASIDE = "_set_aside"

_NOTES = (
    select(*NOTE)
    .where(in_tenant(notes), notes.c.handle > bindparam("after"))
    .order_by(notes.c.handle)
    .limit(BATCH)
)
_MARKS = select(file_marks.c.handle, file_marks.c.stale_path).where(in_tenant(file_marks))


async def check(
    vault: Vault, tenant: Tenant, progress: Callable[[int], None] = lambda _: None, *, alone: bool = False
) -> Report:
    """Safe while the gateway serves: calls go on, and only the writing of files waits.

    With `alone`, it is refused while another such check runs.
    """
    report, root = Report(tenant.id), vault.volume / tenant.id
    async with vault.transaction(tenant, patient=True) as guard:
        if alone and not await guard.try_lock("check"):
            raise Conflict("This vault is being checked already. Try again when that is done.")
        await guard.lock(volume.LOCK)
        # Taken once no file can change, so that no file is newer than the snapshot.
        async with vault.transaction(tenant, snapshot=True, patient=True) as tx:
            # The files of a partition newer than the caller's walls are no strays.
            tenant = (await walls_now(tx)).tenant
            await ledger_check.check_tree(tx, tenant, vault.keyring, report)
            report.findings += [Finding(Fault.TRUST, words) for words in await replay.disagreements(tx)]
            marks = await tx.all(_MARKS)
            due = {mark.handle for mark in marks}
            unclaimed = await asyncio.to_thread(_files_under, root) - {mark.stale_path for mark in marks}
            index = IndexCheck()
            after = ""
            while batch := [Note.of(row) for row in await tx.all(_NOTES, after=after)]:
                whole = (note for note in batch if note.state != State.ERASED)
                placed = [note for note in whole if tenant.name_of(note.partition_id)]
                unsound = await ledger_check.check_notes(tx, batch)
                # A row that the ledger does not vouch for is no measure of its file.
                skipped = due | {finding.handle for finding in unsound}
                report.findings += unsound + await index.notes(tx, batch)
                report.findings += await asyncio.to_thread(
                    _check_files, root, tenant, [note for note in placed if note.handle not in skipped]
                )
                unclaimed.difference_update(note.path(tenant) for note in placed)
                report.notes, after = report.notes + len(batch), batch[-1].handle
                progress(report.notes)
            report.findings += await index.the_rest(tx)
    report.files_due = len(due)
    # The file of a note whose row is unsound may be the only true copy.
    doubted = {f"{f.handle}.md" for f in report.findings if f.fault is Fault.NOTE}
    strays = sorted(path for path in unclaimed if path.rpartition("-")[2] not in doubted)
    report.findings += [Finding(Fault.STRAY_FILE, "no note belongs here", path=path) for path in strays]
    return report


def _check_files(root: Path, tenant: Tenant, batch: Sequence[Note]) -> list[Finding]:
    findings = []
    for note in batch:
        path, expected = note.path(tenant), note_file.render(note, tenant)
        if not (root / path).is_file():
            findings.append(Finding(Fault.MISSING_FILE, "the file is gone", note.handle, path))
            continue
        with (root / path).open("rb") as file:
            if file.read(len(expected) + 1) != expected:
                findings.append(Finding(Fault.EDITED_FILE, "the file was changed by hand", note.handle, path))
    return findings


def _files_under(root: Path) -> set[str]:
    """Without hidden ones, which are git's and editors'."""
    found = set()
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name != SET_ASIDE]
        within = Path(folder).relative_to(root)
        found |= {(within / name).as_posix() for name in files if not name.startswith(".")}
    return found
