"""Finds the files to import, and reads each as text within a limit."""

import os
import stat
from pathlib import Path, PurePath

from tenants.errors import Invalid, TooLarge
from tenants.importers.decoding import decode
from tenants.importers.phrases import printable

MAX_FILE_BYTES = 16 * 1024 * 1024

_SUFFIXES = (".md", ".markdown", ".mdx")
# What macOS and Emacs leave beside a file, under the same suffix.
_SIDE_FILES = ("._", ".#")


def markdown_files(root: Path) -> list[Path]:
    """`root` if it is a file, else the markdown files under it, sorted. Links to folders are not followed.

    A folder that cannot be listed is in the result, so that reading it reports it by name.
    """
    try:
        if not stat.S_ISDIR(root.stat().st_mode):
            return [root]
    except OSError as error:
        raise _unreadable(root, error) from None
    found: list[Path] = []
    errors: list[OSError] = []
    for folder, folders, names in os.walk(root, onerror=errors.append):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        found += (Path(folder, name) for name in names if _is_markdown(name))
    return sorted(found + [Path(error.filename) for error in errors])


def read_text(path: Path, most: int = MAX_FILE_BYTES) -> str:
    return text_of(read_bytes(path, most), name_of(path), most)


def name_of(path: PurePath) -> str:
    """From the bytes, so that the name is the same under every locale."""
    return os.fsencode(path.as_posix()).decode(errors="replace")


def read_bytes(path: Path, most: int = MAX_FILE_BYTES) -> bytes:
    """One byte more than `most` of a file that is longer."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            os.scandir(path).close()  # says why the folder could not be listed
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(mode):
            raise Invalid(f"{printable(str(path))} is not a regular file. Name a markdown file.")
        with path.open("rb") as file:
            return file.read(most + 1)
    except OSError as error:
        raise _unreadable(path, error) from None


def text_of(data: bytes, name: str, most: int = MAX_FILE_BYTES) -> str:
    name = printable(name)
    if len(data) > most:
        raise TooLarge(f"{name} is over the limit of {most >> 20} MiB. Split it into smaller files.")
    return decode(data, name)


def _is_markdown(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(_SIDE_FILES)


def _unreadable(path: Path, error: OSError) -> Invalid:
    return Invalid(
        f"{printable(str(path))} cannot be read: {error.strerror}. Check its path and permissions."
    )
