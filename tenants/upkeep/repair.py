"""Rewriting the volume and the index from the database. Text that was put there by hand is staged first."""

import asyncio
import os
import re
import secrets
from dataclasses import replace
from pathlib import Path

from sqlalchemy import select

from tenants import inputs, limits
from tenants.database import in_tenant
from tenants.errors import Invalid, KeepgateError
from tenants.firewall import descent
from tenants.importers.markdown import read_markdown, read_markdown_bytes
from tenants.ledger.entry import Actor
from tenants.note import Note, State
from tenants.notes import erased_files, note_file, records, volume
from tenants.notes.draft import Draft, Provenance
from tenants.notes.stage import stage
from tenants.principal import Principal
from tenants.recall import index
from tenants.schema import partitions
from tenants.tenant import Tenant
from tenants.trust import replay
from tenants.upkeep.findings import Fault, Report
from tenants.upkeep.fsck import SET_ASIDE
from tenants.upkeep.workload import as_workload
from tenants.vault import Vault

_PARTITIONS = select(partitions.c.id).where(in_tenant(partitions))

_PROPOSED = ("title", "tags", "summary", "kind", "priority", "impact", "taint")
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[-+]{3}(.*?)\n[-+]{3}", re.DOTALL)


async def repair(vault: Vault, tenant: Tenant, report: Report) -> None:
    """Marks each finding that it mends. A fault in the ledger or in a note's row is not one of them."""
    doubted = {finding.handle for finding in report.findings if finding.fault is Fault.NOTE}
    await _rebuild_trust(vault, tenant, report)
    for finding in report.findings:
        if finding.fault in (Fault.LEDGER, Fault.NOTE, Fault.TRUST) or finding.handle in doubted:
            continue
        steps = []
        if finding.path and finding.fault is not Fault.MISSING_FILE:
            steps += await _save_text(vault, tenant, finding.path, finding.handle)
        if finding.handle:
            steps.append(await _mend(vault, tenant, finding.handle, finding.fault))
        elif finding.fault is Fault.INDEX:
            if doubted:
                # Counting rows that the ledger does not vouch for would hide what became of them.
                continue
            steps.append(await _recount(vault, tenant))
        finding.repaired = "; ".join(steps)
    while await volume.write_due_files(vault, tenant, wait=True):
        pass
    report.files_due = 0


async def _rebuild_trust(vault: Vault, tenant: Tenant, report: Report) -> None:
    findings = [finding for finding in report.findings if finding.fault is Fault.TRUST]
    # A broken ledger may lack the very violation that the tables still hold.
    if findings and not any(finding.fault is Fault.LEDGER for finding in report.findings):
        await replay.rebuild(vault, tenant)
        for finding in findings:
            finding.repaired = "computed again from the ledger"


async def _mend(vault: Vault, tenant: Tenant, handle: str, fault: Fault) -> str:
    async with vault.transaction(tenant) as tx:
        await tx.lock_partitions((await records.past_walls(tx, [handle]))[handle].partition_id)
        note = (await records.past_walls(tx, [handle]))[handle]
        if fault is not Fault.INDEX:
            await records.mark_file_due(tx, note.handle)
            return "written again from the database"
        await index.rebuild(tx, note)
        return "indexed again"


async def _recount(vault: Vault, tenant: Tenant) -> str:
    async with vault.transaction(tenant) as tx:
        await tx.lock_partitions(*(row.id for row in await tx.all(_PARTITIONS)))
        await index.recount(tx)
        await descent.relink(tx)
    return "counted again"


async def _save_text(vault: Vault, tenant: Tenant, path: str, handle: str | None) -> list[str]:
    """Take the file away. Its text becomes a proposal, and what a proposal cannot hold is set aside."""
    root, note = vault.volume / tenant.id, None
    if handle:
        async with vault.transaction(tenant) as tx:
            note = (await records.past_walls(tx, [handle]))[handle]
    if not await asyncio.to_thread(os.path.lexists, root / path):
        return ["it has gone meanwhile"]
    if await _is_of_erased_note(vault, tenant, root / path):
        await asyncio.to_thread((root / path).unlink, missing_ok=True)
        return ["deleted, as its note was erased"]
    try:
        proposal = await _propose(vault, tenant, root, path, note)
    except KeepgateError as error:
        aside = await asyncio.to_thread(_set_aside, root, path)
        return [f"not staged ({error.message.rstrip('.')})", f"moved to {aside}"]
    staged = f"its text waits as {proposal.id}"
    original = note_file.render(note, tenant) if note else b""
    if _other_fields(await asyncio.to_thread((root / path).read_bytes)) <= _other_fields(original):
        await asyncio.to_thread((root / path).unlink, missing_ok=True)
        return [staged]
    return [staged, f"moved to {await asyncio.to_thread(_set_aside, root, path)} for its other fields"]


async def _is_of_erased_note(vault: Vault, tenant: Tenant, path: Path) -> bool:
    if (handle := await asyncio.to_thread(erased_files.handle_in, path)) is None:
        return False
    async with vault.transaction(tenant) as tx:
        note = (await records.past_walls(tx, [handle])).get(handle)
    return note is not None and note.state == State.ERASED


async def _propose(vault: Vault, tenant: Tenant, root: Path, path: str, note: Note | None) -> Note:
    if not path.lower().endswith(".md") or await asyncio.to_thread((root / path).is_symlink):
        raise Invalid("it is not a markdown file")
    document = await asyncio.to_thread(read_markdown, root / path)
    if len(document.parts) > 1:
        raise Invalid("it is too long for one note, so import it")
    partition, _, store = str(Path(path).parent).partition("/")
    fields: dict[str, object] = {name: getattr(document, name) for name in _PROPOSED}
    fields["body"] = document.parts[0]
    if note:
        if fields == _as_read(note, tenant):
            raise Invalid("its text is unchanged")
        partition, store = tenant.partition_names[note.partition_id], note.store
        # Whoever edited the file could have taken its taint out of it.
        fields["taint"] = list(dict.fromkeys([*note.taint, *document.taint]))[: limits.TAINTS]
        fields |= {"project": note.project, "supersedes": [note.handle] if note.state == State.KEPT else []}
    # A file that someone adds to a person's folder is set aside: only an edit has an owner to ask.
    writer = _the_volume(tenant, note.partition_id if note and note.is_personal else None)
    if partition not in writer.can_write or not store:
        raise Invalid("it is in no store's folder")
    draft = inputs.parse(Draft, {**fields, "partition": partition, "store": store})
    source = Provenance(source="a file changed by hand on the volume", kind="unknown")
    staged = await stage(vault, writer, draft, source)
    if not staged.new:
        raise Invalid(f"{staged.note.id} has the same text")
    return staged.note


def _as_read(note: Note, tenant: Tenant) -> dict[str, object]:
    """What the same reader makes of the untouched file, since reading tidies titles, tags and line ends."""
    try:
        document = read_markdown_bytes(note_file.render(note, tenant), note.id)
    except Invalid:
        return {}
    return {name: getattr(document, name) for name in _PROPOSED} | {"body": "".join(document.parts)}


def _other_fields(data: bytes) -> set[bytes]:
    """The lines of front matter that a proposal does not carry."""
    header = _HEADER.match(data)
    lines = header[1].splitlines() if header else []
    return {line for line in lines if line.partition(b":")[0].decode("latin-1") not in _PROPOSED}


def _set_aside(root: Path, path: str) -> str:
    target = root / SET_ASIDE / secrets.token_hex(4) / Path(path).name
    target.parent.mkdir(parents=True)
    (root / path).replace(target)
    return target.relative_to(root).as_posix()


def _the_volume(tenant: Tenant, personal_id: str | None) -> Principal:
    writer = as_workload(tenant, "volume", "volume", "fsck", Actor())
    return replace(writer, personal_id=personal_id, writes_personal=personal_id is not None)
