"""Bringing a restored tenant's folder in line. A file whose note is gone may be its last copy, and stays."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from itertools import islice
from pathlib import Path

from tenants.backups.soundness import stored_tenant
from tenants.note import Note, State
from tenants.notes import records, volume
from tenants.tenant import Tenant
from tenants.upkeep.fsck import SET_ASIDE
from tenants.vault import Vault

BATCH = 500


def files_under(root: Path) -> Iterator[Path]:
    """Without hidden ones, which are git's and editors'."""
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != SET_ASIDE)
        yield from (Path(folder, name) for name in sorted(files) if not name.startswith("."))


async def rewrite_volume(vault: Vault, tenant: Tenant) -> int:
    """Returns how many files it set aside."""
    root, moved = vault.volume / tenant.id, 0
    async with vault.transaction(tenant, patient=True) as tx:
        await tx.lock(volume.LOCK)
        aside = root / SET_ASIDE / f"restore-{tx.now.astimezone(UTC):%Y%m%dT%H%M%S.%fZ}"
        paths = files_under(root)
        while batch := await asyncio.to_thread(list, islice(paths, BATCH)):
            known = await records.past_walls(tx, map(_handle, batch))
            tenant = await stored_tenant(tx)
            moved += await asyncio.to_thread(_clear, root, aside, tenant, batch, known)
    while await volume.write_due_files(vault, tenant, wait=True):
        pass
    return moved


def _handle(path: Path) -> str:
    return path.stem[-8:] if path.stem.isascii() else ""


def _clear(root: Path, aside: Path, tenant: Tenant, batch: Sequence[Path], known: Mapping[str, Note]) -> int:
    moved = 0
    for path in batch:
        note = known.get(_handle(path))
        if note and note.state == State.ERASED:
            path.unlink()
            continue
        if note and path.name == f"{note.id}.md" and _has_body(path, note):
            # Its own file, perhaps where a later decision had put it.
            if path != root / note.path(tenant):
                path.unlink()
            continue
        target = aside / path.relative_to(root)
        target.parent.mkdir(mode=0o770, parents=True, exist_ok=True)
        path.replace(target)
        moved += 1
    return moved


def _has_body(path: Path, note: Note) -> bool:
    ending = f"\n---\n{note.body}".encode()
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(ending)))
        return file.read() == ending
