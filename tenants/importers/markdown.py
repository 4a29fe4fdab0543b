"""Finds a team's markdown files and reads each as a document, however it was saved."""

import os
import re
import stat
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePath, PurePosixPath

from tenants import limits
from tenants.dates import read_date
from tenants.errors import Invalid, OverLimit, TooLarge
from tenants.firewall.provenance import FIXED_TAINTS, taint_label
from tenants.importers.decoding import decode
from tenants.importers.header import Value, split_header
from tenants.importers.sections import split_body, title_heading

MAX_FILE_BYTES = 16 * 1024 * 1024

_SUFFIXES = (".md", ".markdown", ".mdx")
# What macOS and Emacs leave beside a file, under the same suffix.
_SIDE_FILES = ("._", ".#")

# Each field, with the keys that it goes by. The first one present counts.
_KEYS = {
    "title": ("title",),
    "tags": ("tags", "tag"),
    "summary": ("summary", "description"),
    "author": ("author", "authors"),
    "date": ("date", "created"),
    "kind": ("kind", "type"),
    "priority": ("priority",),
    "impact": ("impact",),
    "taint": ("taint",),
}
KEYS = frozenset(key for keys in _KEYS.values() for key in keys)
_KINDS = ("decision", "command", "constraint", "fact", "note")
_PRIORITIES = ("high", "normal", "low")
_IMPACTS = ("security", "money", "correctness", "process", "info")

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Document:
    """`parts` add up to the body, less the blank lines around it. Each fits in one note."""

    title: str
    parts: tuple[str, ...]
    tags: tuple[str, ...]
    summary: str | None
    author: str | None
    dated: date | None
    kind: str | None
    priority: str | None
    impact: str | None
    # A note's file says what tainted it, and copying the file does not clean it.
    taint: tuple[str, ...] = ()


def markdown_files(root: Path) -> list[Path]:
    """`root` if it is a file, else the markdown files under it, sorted. Links to folders are not followed.

    A folder that cannot be listed is in the result, so that `read_markdown` reports it by name.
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


def read_markdown(path: Path) -> Document:
    return read_markdown_bytes(read_bytes(path), name_of(path))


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
            raise Invalid(f"{_printable(str(path))} is not a regular file. Name a markdown file.")
        with path.open("rb") as file:
            return file.read(most + 1)
    except OSError as error:
        raise _unreadable(path, error) from None


def text_of(data: bytes, name: str, most: int = MAX_FILE_BYTES) -> str:
    name = _printable(name)
    if len(data) > most:
        raise TooLarge(f"{name} is over the limit of {most >> 20} MiB. Split it into smaller files.")
    return decode(data, name)


def read_markdown_bytes(data: bytes, name: str) -> Document:
    """`name` is the file's name or path: errors cite it, and it is the title of last resort."""
    return document_of(*split_header(text_of(data, name), KEYS), name)


def document_of(header: Mapping[str, Value], body: str, name: str) -> Document:
    name = _printable(name)
    body = _without_blank_ends(body)
    if not body:
        raise Invalid(f"{name} is empty, or has front matter only. Write its text, or leave it out.")

    fields = {field: next(filter(None, map(header.get, keys)), "") for field, keys in _KEYS.items()}
    tags = tags_of(fields["tags"])
    if len(tags) > limits.TAGS:
        raise OverLimit(f"{name} has {len(tags)} tags, and the limit is {limits.TAGS}. Remove some.")
    title = line(fields["title"]) or line(title_heading(body)) or _title_from(name)
    return Document(
        title=shortened(title or "Untitled", limits.TITLE_CHARACTERS),
        parts=split_body(body),
        tags=tags,
        summary=shortened(line(fields["summary"]), limits.SUMMARY_CHARACTERS) or None,
        author=shortened(line(fields["author"]), limits.LABEL_CHARACTERS) or None,
        dated=read_date(line(fields["date"])),
        kind=_one_of(fields["kind"], _KINDS),
        priority=_one_of(fields["priority"], _PRIORITIES),
        impact=_one_of(fields["impact"], _IMPACTS),
        taint=_taint(fields["taint"]),
    )


def _title_from(name: str) -> str:
    """`on-call_rota.md` gives `On call rota`. A name with spaces is a title already."""
    # macOS stores the accents of a file's name as separate characters.
    stem = unicodedata.normalize("NFC", PurePosixPath(name).stem.strip())
    if " " in stem:
        return stem
    words = " ".join(re.sub(r"_|(?<!\d)-|-(?!\d)", " ", stem).split())
    return words.capitalize() if words.islower() else words


def _is_markdown(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(_SIDE_FILES)


def _unreadable(path: Path, error: OSError) -> Invalid:
    return Invalid(
        f"{_printable(str(path))} cannot be read: {error.strerror}. Check its path and permissions."
    )


def _without_blank_ends(body: str) -> str:
    """The first line keeps its indentation, which can make it code."""
    first_text = len(body) - len(body.lstrip())
    return body[body.rfind("\n", 0, first_text) + 1 :].rstrip()


def _printable(text: str) -> str:
    """File names and YAML escapes can hold controls and surrogates. A pair of those is one character."""
    return _CONTROL.sub(" ", text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace"))


def line(value: Value) -> str:
    return " ".join(_printable(value if isinstance(value, str) else ", ".join(value)).split())


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def _one_of(value: Value, words: Collection[str]) -> str | None:
    word = line(value).lower()
    return word if word in words else None


def _taint(value: Value) -> tuple[str, ...]:
    labels = {taint_label(label) for label in tags_of(value)} - {"none", "no", "false"}
    # Past the limit, the labels that a policy is sure to know come first.
    return tuple(sorted(labels, key=lambda label: (label not in FIXED_TAINTS, label))[: limits.TAINTS])


def tags_of(value: Value) -> tuple[str, ...]:
    if isinstance(value, str):
        text = line(value).strip("[]")
        # Between commas a tag may have spaces in it.
        written = re.split("[,;，、]| (?=#)", text) if re.search("[,;，、]", text) else text.split()
        value = [tag.strip(" \"'[]") for tag in written]
    return tuple(dict.fromkeys(filter(None, (line(tag).lstrip("# ") for tag in value))))
