"""What every reader gives: the notes of a store, and what it left out or could not read."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tenants import limits
from tenants.errors import Invalid
from tenants.importers.files import name_of
from tenants.importers.markdown import Document
from tenants.importers.phrases import line, shortened
from tenants.note import tag_key

# What a note was in its store, where it was not plain memory. No yes to the whole import covers these.
# `superseded` is archived by the note that replaces it, which comes later in the same import.
Was = Literal["waiting", "superseded", "archived", "dropped"]
Place = tuple[str, str]


@dataclass(frozen=True)
class Entry:
    # The file that it is from, within the imported folder.
    file: str
    document: Document
    # A later import knows it by these two. See `earlier.Mark`.
    path: str
    origin: str
    # What its store says about it. Nothing checks these, so they are recorded as part of its source.
    claims: tuple[str, ...] = ()
    place: Place | None = None
    was: Was | None = None
    # Why it was dropped.
    reason: str | None = None
    replaces: "Entry | None" = None
    ttl: int | None = None


@dataclass(frozen=True)
class Skipped:
    file: str
    reason: str


@dataclass(frozen=True)
class Failed:
    file: str
    reason: str


Read = Entry | Skipped | Failed


@dataclass(frozen=True)
class Found:
    """`reads` may be lazy, and has `count` members."""

    count: int
    reads: Iterable[Read]

    @classmethod
    def of(cls, reads: Sequence[Read]) -> "Found":
        return cls(len(reads), reads)


def each_file(root: Path, files: Sequence[Path], read: Callable[[Path, str], Read]) -> Found:
    """`read` gets each file with its path in the folder. One that it refuses fails alone."""
    folder = root if root.is_dir() else root.parent
    within = folder.resolve()

    def reads() -> Iterator[Read]:
        for file in files:
            name = name_of(file.relative_to(folder))
            try:
                # A cloned repository could otherwise have any file of yours shared with the team.
                if file != root and not Path(os.path.realpath(file)).is_relative_to(within):
                    raise Invalid(f"{file} is a link that leaves the folder. To import it, name it alone.")
                yield read(file, name)
            except Invalid as error:
                yield Failed(name, error.message)

    return Found(len(files), reads())


def origin_of(file: Path, *record: str) -> str:
    """Stands for a file on this machine, or for one record of it."""
    words = [os.fsencode(os.path.realpath(file)), *(word.encode(errors="replace") for word in record)]
    return hashlib.sha256(b"\0".join(words)).hexdigest()


def tagged(document: Document, tags: Iterable[str]) -> Document:
    """With as many of these further tags as a note has room for."""
    known = {tag_key(tag): tag for tag in document.tags}
    for tag in filter(None, map(line, tags)):
        if len(known) < limits.TAGS:
            known.setdefault(tag_key(tag), shortened(tag, limits.LABEL_CHARACTERS))
    return replace(document, tags=tuple(known.values()))
