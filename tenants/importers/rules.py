"""Reads the files that instruct a repository's agents: CLAUDE.md, AGENTS.md and each editor's rules."""

import os
import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tenants.importers.entries import Entry, Found, Read, Skipped, each_file, origin_of, tagged
from tenants.importers.files import name_of, read_text
from tenants.importers.header import split_header
from tenants.importers.markdown import KEYS, document_of
from tenants.importers.phrases import Value, keyword, line
from tenants.note import DIRECTIVE

GENERATED = "It holds only what a memory tool wrote about itself."

_NAMES = frozenset(
    {"claude.md", "claude.local.md", "agents.md", "gemini.md", "copilot-instructions.md"}
    | {".cursorrules", ".windsurfrules", ".clinerules", ".rules"}
)
_TOOLS = (".claude", ".cursor", ".windsurf", ".continue", ".agent", ".agents", ".roo")
_FOLDERS = (*(f"/{tool}/rules/" for tool in _TOOLS), "/.clinerules/", "/.github/instructions/")
_HIDDEN = frozenset({*_TOOLS, ".clinerules", ".github"})
# The keys under which Cursor and Windsurf, Claude Code and Cline, and Copilot limit a rule to some files.
_PATTERNS = ("globs", "paths", "applyto")
_EVERY_FILE = ("", "*", "**", "**/*")

_BLOCK_MARK = re.compile(
    r"^<!-- (?:(?P<begin>keepgate:begin|>>> memory-fabric:)|keepgate:end|<<< memory-fabric:)[^\n]*\n?",
    re.MULTILINE,
)
# Memory Fabric also writes whole files with no marks. Its directives are imported from its own folder.
_WHOLE_FILE = re.compile(r"\s*## (?:Memory Fabric — |Project Directives — Memory Fabric\n)")


def is_rules_file(file: Path) -> bool:
    name = file.name.lower()
    if name in _NAMES:
        return True
    in_folder = any(folder in file.absolute().as_posix() for folder in _FOLDERS)
    return name.endswith(".mdc") or (in_folder and name.endswith(".md") and not name.startswith("."))


def rules_files(root: Path) -> list[Path]:
    if not root.is_dir():
        return [root]
    found: list[Path] = []
    for folder, folders, names in os.walk(root):
        folders[:] = [
            name for name in folders if name in _HIDDEN or (name[0] != "." and name != "node_modules")
        ]
        found += filter(is_rules_file, (Path(folder, name) for name in names))
    return sorted(found)


def read_rules(root: Path) -> Found:
    seen: dict[str, str] = {}

    def read(file: Path, name: str) -> Read:
        if file != root and file.name.lower() == "claude.local.md":
            return Skipped(name, "It is one person's own. To import it, name it alone.")
        header, written = split_header(read_text(file), {*KEYS, *_PATTERNS, "alwaysapply", "trigger"})
        body = own_words(written).strip("\n")
        if not body.strip():
            return Skipped(name, GENERATED if written.strip() else "It has no text.")
        if all(word.startswith("@") for word in body.split()):
            return Skipped(name, "It only points to other files.")
        patterns = _patterns(header, file, name)
        document = document_of(
            header, f"Applies to: {patterns}\n\n{body}" if patterns else body, name_of(file)
        )
        # Teams link or copy one text for each of their tools.
        if (first := seen.setdefault("".join(document.parts), name)) != name:
            return Skipped(name, f"It has the same text as {first}.")
        always = not patterns and _is_always_on(header, file)
        document = tagged(replace(document, kind=document.kind or "constraint"), [DIRECTIVE] * always)
        return Entry(name, document, name, origin_of(file))

    return each_file(root, rules_files(root), read)


def own_words(body: str) -> str:
    """Without the blocks that `mount` and Memory Fabric maintain. A block that never ends is left."""
    if _WHOLE_FILE.match(body):
        return ""
    pieces, position, begun = [], 0, None
    for mark in _BLOCK_MARK.finditer(body):
        if mark["begin"]:
            begun = mark.start()
        elif begun is not None:
            pieces.append(body[position:begun])
            position, begun = mark.end(), None
    return "".join([*pieces, body[position:]])


def _patterns(header: dict[str, Value], file: Path, name: str) -> str:
    written = "" if _is_forced(header) else line(next(filter(None, map(header.get, _PATTERNS)), ""))
    folder = _own_folder(file, name)
    if written not in _EVERY_FILE:
        return f"`{written}`" + (f" in `{folder}/`" if folder else "")
    return f"`{folder}/**`" if folder else ""


def _own_folder(file: Path, name: str) -> str:
    """A CLAUDE.md or a `.cursor` deeper in the tree speaks of the folder that holds it."""
    folders = name.split("/")[:-1]
    above = [*takewhile(lambda folder: folder not in _HIDDEN, folders)]
    return "/".join(above) if above != folders or file.name.lower() in _NAMES else ""


def _is_forced(header: dict[str, Value]) -> bool:
    return (
        keyword(header.get("alwaysapply", "")) == "true" or keyword(header.get("trigger", "")) == "always_on"
    )


def _is_always_on(header: dict[str, Value], file: Path) -> bool:
    """Of a rule that is limited to no files. Cursor's and Copilot's apply only where they say so."""
    if header.get("alwaysapply") or header.get("trigger"):
        return _is_forced(header)
    name = file.name.lower()
    return bool(header.get("applyto")) if name.endswith(".instructions.md") else not name.endswith(".mdc")
