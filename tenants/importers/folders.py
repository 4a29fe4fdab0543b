"""Reads a folder of markdown: a plain one, an Obsidian vault or a Basic Memory project."""

import json
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tenants.errors import Invalid
from tenants.importers import rules
from tenants.importers.entries import Entry, Found, Read, Skipped, each_file, origin_of, tagged
from tenants.importers.files import markdown_files, name_of, read_text
from tenants.importers.header import split_header
from tenants.importers.markdown import KEYS, document_of
from tenants.importers.phrases import line
from tenants.note import steers

_CODE = r"^[ \t]*+(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:\n[ \t]*+(?P=fence)|\Z)|`[^`\n]*+`"
# Code and links come first in each, so that what they hold is stepped over.
_TAG = re.compile(
    rf"{_CODE}|\[\[[^\[\]\n]*+\]\]|(?<!\S)#(?P<tag>(?!\d++(?![\w/-]))\w[\w/-]*+)", re.MULTILINE | re.DOTALL
)
_COMMENT = re.compile(rf"{_CODE}|(?P<comment>%%.*?%%)", re.MULTILINE | re.DOTALL)
_EMPTY = "It has no text."
_SAMPLED = 20


def read_plain(root: Path) -> Found:
    def read(file: Path, name: str) -> Read:
        header, body = split_header(read_text(file), KEYS)
        if rules.is_rules_file(file) and body.strip() and not (body := rules.own_words(body)).strip():
            return Skipped(name, rules.GENERATED)
        return Entry(name, document_of(header, body, name_of(file)), name, origin_of(file))

    return each_file(root, markdown_files(root), read)


def is_obsidian(root: Path) -> bool:
    return (root / ".obsidian").is_dir()


def read_obsidian(root: Path) -> Found:
    templates = _template_folders(root)

    def read(file: Path, name: str) -> Read:
        if name.startswith(templates):
            return Skipped(name, "It is a template.")
        header, body = split_header(read_text(file), {*KEYS, "aliases", "excalidraw-plugin"})
        if "excalidraw-plugin" in header:
            return Skipped(name, "It is a drawing.")
        # Obsidian shows a comment to no reader, so its author does not expect the team to get it.
        body = _COMMENT.sub(lambda found: "" if found["comment"] else found[0], body)
        if not body.strip():
            return Skipped(name, _EMPTY)
        # Links name a note by its file.
        header["title"] = header.get("title") or unicodedata.normalize("NFC", name_of(Path(file.stem)))
        if (aliases := line(header.get("aliases", ""))) and not header.get("summary"):
            header["description"] = header.get("description") or f"Also called {aliases}."
        document = tagged(document_of(header, body, name_of(file)), _inline_tags(body))
        return Entry(name, document, name, origin_of(file))

    return each_file(root, markdown_files(root), read)


def is_basic_memory(files: list[Path]) -> bool:
    """It keeps its settings elsewhere, and gives each note a permalink. A web site's start with a slash."""
    for file in files[:_SAMPLED]:
        with suppress(Invalid):
            header, _ = split_header(read_text(file), {"title", "type", "permalink"})
            if len(header) == 3 and not line(header["permalink"]).startswith("/"):
                return True
    return False


def read_basic_memory(root: Path) -> Found:
    def read(file: Path, name: str) -> Read:
        header, body = split_header(read_text(file), {*KEYS, "permalink"})
        if not body.strip():
            return Skipped(name, _EMPTY)
        document = document_of(header, body, name_of(file))
        own_type = [] if document.kind else [line(header.get("type", ""))]
        document = tagged(document, [*_harmless(own_type), *_inline_tags(body)])
        entry = Entry(name, document, name, origin_of(file))
        permalink = line(header.get("permalink", ""))
        return replace(entry, claims=(f"Basic Memory permalink {permalink}",)) if permalink else entry

    return each_file(root, markdown_files(root), read)


def _inline_tags(body: str) -> list[str]:
    return _harmless([found["tag"] for found in _TAG.finditer(body) if found["tag"]])


def _harmless(tags: list[str]) -> list[str]:
    """A word in passing does not put a note into every agent's boot pack."""
    return [tag for tag in tags if not steers(tag)]


def _template_folders(root: Path) -> tuple[str, ...]:
    folders = []
    for file, key in (
        ("templates.json", "folder"),
        ("plugins/templater-obsidian/data.json", "templates_folder"),
    ):
        with suppress(Invalid, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            folders.append(json.loads(read_text(root / ".obsidian" / file))[key].strip("/"))
    return tuple(f"{folder}/" for folder in folders if folder)
