"""Reads the `.ai-memory` folder of Memory Fabric."""

from dataclasses import replace
from pathlib import Path

from tenants.importers.entries import Entry, Found, Read, Skipped, Was, each_file, origin_of, tagged
from tenants.importers.files import markdown_files, name_of, read_text
from tenants.importers.header import split_header
from tenants.importers.markdown import KEYS, document_of
from tenants.importers.phrases import keyword, line
from tenants.note import DIRECTIVE

FOLDER = ".ai-memory"

_LEFT_OUT = {
    "private": "It is private.",
    "evals": "It is a report on the store.",
    "snapshots": "It is an older copy.",
    "candidates": "It is a draft that was not applied.",
}
_MAPS = ("index.md", "memory-store/index.md", "consolidated_memory.md")
_STEERING = ("framework-rules.md", "ubiquitous-language.md")
_OWN_KEYS = ("generated", "role", "review_status", "superseded_by", "promoted_to", "last_updated", "evidence")
_WAS: dict[str, Was] = {
    "pending": "waiting",
    "stale": "waiting",
    "broken-evidence": "waiting",
    "promoted": "archived",
    "dropped": "dropped",
}
_KINDS = {"decisions": "decision", "rules": "constraint"}
# How the one paragraph of a steering file opens until someone writes in it.
_BLANK_FORM = "Hand-curated steering section, always loaded into context"


def is_fabric(root: Path) -> bool:
    renamed = (root / "memory-store").is_dir() and any((root / name).is_file() for name in _STEERING)
    return renamed or root.absolute().name == FOLDER or (root / FOLDER).is_dir()


def read_fabric(root: Path) -> Found:
    folder = root / FOLDER if (root / FOLDER).is_dir() and not (root / FOLDER).is_symlink() else root
    found = each_file(folder, markdown_files(folder), _read)
    if folder == root:
        return found
    beside = f"It is outside {FOLDER}. `--from markdown` or `--from rules` reads it."
    others = [Skipped(name_of(file.relative_to(root)), beside) for file in markdown_files(root)]
    return Found.of([*found.reads, *others])


def _read(file: Path, name: str) -> Read:
    *folders, _ = name.lower().split("/")
    if reason := next(filter(None, map(_LEFT_OUT.get, folders)), None):
        return Skipped(name, reason)
    header, body = split_header(read_text(file), {*KEYS, *_OWN_KEYS})
    own = {key: line(header.get(key, "")) for key in _OWN_KEYS}
    if name in _MAPS or keyword(own["generated"]) == "true":
        return Skipped(name, "It is a generated map.")
    steers = not folders and (keyword(own["role"]) == "steering" if own["role"] else name in _STEERING)
    if steers:
        body = "\n".join(text for text in body.split("\n") if not text.startswith(_BLANK_FORM))
    if all(text.startswith("# ") for text in body.split("\n") if text.strip()):
        return Skipped(name, "It has no text.")

    document = document_of({"date": own["last_updated"], **header}, body, name_of(file))
    kind = "constraint" if steers else _KINDS.get(folders[1]) if len(folders) > 1 else None
    document = tagged(replace(document, kind=document.kind or kind), [DIRECTIVE] if steers else folders[1:2])
    was = "archived" if own["superseded_by"] else _WAS.get(keyword(own["review_status"]))
    if not was and (steers or "needs-review" in document.tags):
        was = "waiting"
    claims = tuple(
        f"{key.replace('_', ' ')} {own[key]}"
        for key in ("review_status", "superseded_by", "promoted_to", "evidence")
        if own[key]
    )
    reason = "Dropped in Memory Fabric." if was == "dropped" else None
    return Entry(name, document, name, origin_of(file), claims, was=was, reason=reason)
