"""The hooks' files on this machine, which their owner alone can read."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from gateway.client import home
from gateway.client.whole_files import DRAFT, OWNER_ONLY, replacing

KEPT_SECONDS = 30 * 86_400
_DRAFT_SECONDS = 3600


def folder() -> Path:
    return home.folder() / "hooks"


def name_for(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


def read(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def write(path: Path, value: dict[str, Any], *, durable: bool = False) -> None:
    """Whole or not at all. A `durable` file also outlasts a power cut."""
    for each in (home.folder(), folder(), path.parent):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not is_private():
        folder().chmod(0o700)
    with replacing(path, OWNER_ONLY, durable=durable) as file:
        file.write(json.dumps(value).encode())
    if durable and os.name == "posix":
        for each in (path.parent, folder(), home.folder()):
            _sync(each)


def is_private() -> bool:
    return os.name != "posix" or not folder().exists() or not folder().stat().st_mode & 0o077


def sweep() -> None:
    """Remove what is past its time, and the drafts that a kill left."""
    for path in folder().rglob("*.*"):
        with suppress(OSError):
            age = time.time() - path.stat().st_mtime
            if age > (_DRAFT_SECONDS if path.suffix == DRAFT else KEPT_SECONDS):
                path.unlink()


def note_trouble(message: str | None) -> None:
    """A hook fails in silence, so `doctor` learns of it here."""
    with suppress(OSError):
        if message:
            write(folder() / "trouble.json", {"message": message})
        else:
            (folder() / "trouble.json").unlink(missing_ok=True)


def trouble() -> str | None:
    return read(folder() / "trouble.json").get("message")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        # Some network file systems cannot.
        with suppress(OSError):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
