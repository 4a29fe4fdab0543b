"""The stores that `import` reads, and how it tells which one it was given."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tenants.errors import Invalid
from tenants.importers import fabric, folders, graph, magnemo, mem0, rules
from tenants.importers.entries import Found
from tenants.importers.files import markdown_files, name_of, read_text
from tenants.importers.records import MAX_EXPORT_BYTES


class Format(NamedTuple):
    name: str
    called: str
    read: Callable[[Path], Found]
    # Its notes have partitions and stores of their own, and it is read whole before any is sent.
    has_places: bool = False


FORMATS = {
    each.name: each
    for each in (
        Format("markdown", "markdown", folders.read_plain),
        Format("magnemo", "a MAGNEMO vault", magnemo.read_magnemo, has_places=True),
        Format("memory-fabric", "a Memory Fabric folder", fabric.read_fabric),
        Format("obsidian", "an Obsidian vault", folders.read_obsidian),
        Format("basic-memory", "a Basic Memory project", folders.read_basic_memory),
        Format("rules", "agents' rules", rules.read_rules),
        Format("mem0", "a Mem0 export", mem0.read_mem0),
        Format("mcp-memory", "an MCP memory server's graph", graph.read_graph),
    )
}

# The first of these keys tells the two apart. Inside a string, its quotation marks would be escaped.
_TELLING_KEY = re.compile(
    r'"(?:(?P<graph>entityType|relationType|entities)|results|memories|memory|content)"\s*:'
)


def recognise(path: Path, named: str | None = None) -> Format:
    if named and named.lower() not in FORMATS:
        raise Invalid(f"`--from` takes one of: {', '.join(FORMATS)}.")
    # This also refuses a path that cannot be read.
    files = markdown_files(path)
    return FORMATS[named.lower() if named else _of_folder(path, files) if path.is_dir() else _of_file(path)]


def _of_folder(root: Path, files: list[Path]) -> str:
    if magnemo.is_magnemo(root):
        return "magnemo"
    if fabric.is_fabric(root):
        return "memory-fabric"
    # A Basic Memory project is often opened in Obsidian, whose reader also takes its titles and tags.
    if folders.is_obsidian(root):
        return "obsidian"
    if all(map(rules.is_rules_file, files)) and rules.rules_files(root):
        return "rules"
    return "basic-memory" if folders.is_basic_memory(files) else "markdown"


def _of_file(file: Path) -> str:
    if rules.is_rules_file(file):
        return "rules"
    if file.suffix.lower() == ".zip":
        return "mem0"
    if file.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return "markdown"
    if key := _TELLING_KEY.search(read_text(file, MAX_EXPORT_BYTES)):
        return "mcp-memory" if key["graph"] else "mem0"
    raise Invalid(
        f"{name_of(file)} holds no Mem0 memories and no MCP memory graph. "
        "To import its text as one note, add `--from markdown`."
    )
