"""Reading and replacing a person's files, and the copies that let `unmount` give back their exact bytes."""

import errno
import hashlib
import json
import os
import stat
from dataclasses import asdict, dataclass
from pathlib import Path

from gateway.client import home
from gateway.client.mounting.text import Unreadable, encode
from gateway.client.whole_files import ORDINARY, OWNER_ONLY, replacing
from tenants.errors import Conflict

MAX_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Original:
    """A file as it was before `mount` wrote to it."""

    # None if it did not exist.
    text: str | None
    # A digest of the mounted file with our piece taken out. While that holds, nobody else has changed it.
    rest: str


def real(path: Path) -> Path:
    """A link stays a link, and the file behind it is edited."""
    return Path(os.path.realpath(path))


def digest(text: str) -> str:
    return hashlib.sha256(encode(text)).hexdigest()


def read(path: Path) -> bytes | None:
    try:
        facts = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(facts.st_mode):
        raise Unreadable("it is not a file")
    if facts.st_size > MAX_BYTES:
        raise Unreadable(f"it is over the limit of {MAX_BYTES >> 20} MiB")
    return path.read_bytes()


def require_writable(path: Path) -> None:
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not nearest.stat().st_mode & 0o222 or not os.access(nearest, os.W_OK):
        raise PermissionError(errno.EACCES, f"{'it' if nearest == path else nearest} is read-only")


def replace(path: Path, before: bytes | None, after: bytes | None, *, private: bool) -> None:
    """None is no file. A new `private` file is for its owner alone, and any other keeps its mode."""
    if read(path) != before:
        raise Conflict("another program has just changed it, so try again")
    if after is None:
        path.unlink()
        for folder in path.parents:
            if not _kept(folder, "folder").exists() or any(folder.iterdir()):
                break
            folder.rmdir()
            _kept(folder, "folder").unlink()
        return
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        _keep(folder, "folder", b"")
        folder.mkdir(exist_ok=True)
    if before is None:
        _write(path, after, OWNER_ONLY if private else ORDINARY)
    else:
        _rewrite(path, after)


def original(path: Path) -> Original | None:
    try:
        return Original(**json.loads(_kept(path, "json").read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def remember(path: Path, was: Original) -> None:
    _keep(path, "json", json.dumps(asdict(was)).encode())


def forget(path: Path) -> None:
    _kept(path, "json").unlink(missing_ok=True)


def back_up(path: Path, data: bytes) -> Path:
    """Not beside the file, where a copy of other servers' keys could be committed."""
    return _keep(path, "bak", data)


def _kept(path: Path, kind: str) -> Path:
    return home.folder() / "mounts" / f"{digest(str(path))[:16]}-{path.name[-64:]}.{kind}"


def _keep(path: Path, kind: str, data: bytes) -> Path:
    copy = _kept(path, kind)
    for folder in (home.folder(), copy.parent):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    _write(copy, data, OWNER_ONLY)
    return copy


def _rewrite(path: Path, data: bytes) -> None:
    facts = path.stat()
    try:
        if facts.st_nlink == 1:
            return _write(path, data, OWNER_ONLY, like=facts)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EPERM, errno.EACCES):
            raise
    # A rename cannot do for a file with two names, one mounted into a container, or someone else's.
    path.write_bytes(data)
    return None


def _write(path: Path, data: bytes, mode: int, like: os.stat_result | None = None) -> None:
    with replacing(path, mode) as file:
        file.write(data)
        if like:
            draft = Path(file.name)
            if (draft.stat().st_uid, draft.stat().st_gid) != (like.st_uid, like.st_gid):
                os.chown(draft, like.st_uid, like.st_gid)
            draft.chmod(stat.S_IMODE(like.st_mode))
