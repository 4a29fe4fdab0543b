"""Where a backup goes: a file that only its owner reads, whole or absent, and the newest few of its kind."""

import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Self

from tenants.backups import pruning
from tenants.backups.archive import SEAL
from tenants.errors import Invalid
from tenants.notes.volume import sync_folder

_DRAFT = ".unfinished-backup-"
# A draft that nothing has written to for this long was left by a process that was killed.
_ABANDONED_SECONDS = 6 * 3600


@dataclass(frozen=True, slots=True)
class Destination:
    folder: Path
    # None where each backup gets a name of its own.
    name: str | None
    stem: str
    keep: int | None

    @classmethod
    def parse(cls, out: str, tenant_id: str | None, keep: int | None) -> Self:
        """A folder, unless it is a file already or is named like one."""
        path, stem = Path(out).expanduser(), f"keepgate-{tenant_id}" if tenant_id else "keepgate"
        if not out.strip() or out == "-":
            raise Invalid("Give --out a folder, or a file such as keepgate.zip.")
        if path.is_dir() or out.endswith(os.sep) or not (path.suffix or os.path.lexists(path)):
            return cls(path, None, stem, keep)
        if keep:
            raise Invalid(f"--keep needs a folder, and {out} names a file. End a new folder's name with `/`.")
        if os.path.lexists(path) and not _is_a_backup(path):
            raise Invalid(f"{out} is there already and is not a backup. Move it, or choose another name.")
        return cls(path.parent, path.name, stem, None)

    @contextmanager
    def draft(self) -> Iterator[BinaryIO]:
        path = self.folder / f"{_DRAFT}{secrets.token_hex(8)}"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._remove_abandoned_drafts()
            with open(path, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                yield file
        except OSError as error:
            raise Invalid(f"Cannot write a backup in {self.folder}: {error.strerror or error}.") from error
        finally:
            with suppress(OSError):
                path.unlink()

    def publish(self, draft: BinaryIO, made_at: datetime, digest: str) -> Path:
        draft.flush()
        os.fsync(draft.fileno())
        name = self.name or f"{self.stem}-{made_at.astimezone(UTC):%Y%m%dT%H%M%SZ}-{digest[:8]}.zip"
        path = Path(draft.name).replace(self.folder / name)
        sync_folder(self.folder)
        return path

    def prune(self, newest: Path) -> tuple[list[Path], list[Path]]:
        """What it removed, and what it spared past `keep`. Other tenants' backups and renamed ones stay."""
        if not self.keep:
            return [], []
        named = re.compile(rf"{re.escape(self.stem)}-(\d{{8}}T\d{{6}}Z)-[0-9a-f]{{8}}\.zip")
        older = sorted(
            (found[1], path.stat().st_mtime_ns, path)
            for path in self.folder.iterdir()
            if (found := named.fullmatch(path.name)) and path != newest and path.is_file()
        )
        removed, spared = pruning.sort_out([newest, *(path for *_, path in reversed(older))], self.keep)
        for path in removed:
            path.unlink(missing_ok=True)
        return removed, spared

    def _remove_abandoned_drafts(self) -> None:
        """Before writing, since they may be what fills the disk."""
        for draft in self.folder.glob(f"{_DRAFT}*"):
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    draft.unlink()


def _is_a_backup(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 128))
        # `mktemp` makes an empty file.
        return size == 0 or SEAL in file.read()
