"""Reads a markdown file as a document, however it was saved."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath
from typing import get_args

from tenants import limits
from tenants.dates import read_date
from tenants.errors import Invalid, OverLimit
from tenants.firewall.provenance import FIXED_TAINTS, taint_label
from tenants.importers.files import name_of, read_bytes, text_of
from tenants.importers.header import split_header
from tenants.importers.phrases import Value, keyword, line, printable, shortened
from tenants.importers.sections import split_body, title_heading
from tenants.note import Impact, Kind, Priority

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


def read_markdown(path: Path) -> Document:
    return read_markdown_bytes(read_bytes(path), name_of(path))


def read_markdown_bytes(data: bytes, name: str) -> Document:
    """`name` is the file's name or path: errors cite it, and it is the title of last resort."""
    return document_of(*split_header(text_of(data, name), KEYS), name)


def document_of(header: Mapping[str, Value], body: str, name: str) -> Document:
    name = printable(name)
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
        kind=_one_of(fields["kind"], Kind),
        priority=_one_of(fields["priority"], Priority),
        impact=_one_of(fields["impact"], Impact),
        taint=_taint(fields["taint"]),
    )


def _title_from(name: str) -> str:
    """`on-call_rota.md` gives `On call rota`. A name with spaces is a title already."""
    # macOS stores the accents of a file's name as separate characters.
    stem = unicodedata.normalize("NFC", PurePosixPath(name).stem.removesuffix(".instructions").strip())
    if " " in stem:
        return stem
    words = " ".join(re.sub(r"_|(?<!\d)-|-(?!\d)", " ", stem).split())
    return words.capitalize() if words.islower() else words


def _without_blank_ends(body: str) -> str:
    """The first line keeps its indentation, which can make it code."""
    first_text = len(body) - len(body.lstrip())
    return body[body.rfind("\n", 0, first_text) + 1 :].rstrip()


def _one_of(value: Value, words: object) -> str | None:
    word = keyword(value)
    return word if word in get_args(words) else None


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
