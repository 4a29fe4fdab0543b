"""Reads what Mem0's `get_all` returns, saved as JSON, and the backup of its OpenMemory server."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Any

from tenants import limits
from tenants.dates import read_date
from tenants.errors import Invalid
from tenants.importers.entries import Entry, Failed, Found, Read, Skipped, Was, tagged
from tenants.importers.files import name_of, read_bytes, text_of
from tenants.importers.markdown import document_of
from tenants.importers.phrases import keyword, line, shortened
from tenants.importers.records import MAX_EXPORT_BYTES, values, words

_TITLE_CHARACTERS = 80
_OWNERS = {"user_id": "user", "agent_id": "agent", "app_id": "app"}
_CLAIMS = {"user_id": "user", "agent_id": "agent", "run_id": "run", "role": "role", "updated_at": "updated"}
_WAS: dict[str, Was] = {"paused": "waiting", "archived": "archived"}


def read_mem0(file: Path) -> Found:
    name = name_of(Path(file.name))
    reads: list[Read] = []
    for _, value in values(_text(file, name), name):
        if isinstance(value, Invalid):
            reads.append(Failed(name, value.message))
            continue
        for record in _records(value):
            reads.append(_read(record, name, len(reads) + 1))
        if isinstance(value, dict) and value.get("next") and not name.endswith(".jsonl"):
            reads.append(Skipped(name, "It is one page of several. Export and import the other pages too."))
    return Found.of(reads)


def _text(file: Path, name: str) -> str:
    data = read_bytes(file, MAX_EXPORT_BYTES)
    if data.startswith(b"PK\x03\x04") and len(data) <= MAX_EXPORT_BYTES:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open("memories.json") as member:
                data = member.read(MAX_EXPORT_BYTES + 1)
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError):
            raise Invalid(
                f"{name} has no memories.json that can be read. Unpack it, and name that."
            ) from None
    return text_of(data, name, MAX_EXPORT_BYTES)


def _records(value: Any) -> Iterator[Any]:
    match value:
        case {"memories": list(memories), "user": dict(user), "categories": list(categories)}:
            # OpenMemory gives its tables, in which a memory has its user and categories by id.
            names = {words(each.get("id")): each.get("name") for each in categories if isinstance(each, dict)}
            for memory in memories:
                if isinstance(memory, dict):
                    named = [names.get(words(each)) for each in _listed(memory.get("category_ids"))]
                    memory |= {"user_id": user.get("user_id"), "app_id": None, "categories": named}
                yield memory
        case {"results": list(memories)} | {"memories": list(memories)} | list(memories):
            yield from memories
        case _:
            yield value


def _read(record: Any, name: str, number: int) -> Read:
    text = record.get("memory", record.get("content")) if isinstance(record, dict) else None
    if not isinstance(text, str):
        return Failed(
            name, f"{name}: record {number} has no text under `memory`. Save what `get_all` returns."
        )
    if not (text := words(text)):
        return Skipped(name, "A memory has no text.")
    if (state := keyword(words(record.get("state")))) == "deleted":
        return Skipped(name, "A memory was deleted.")
    ttl = None
    if expiry := words(record.get("expiration_date")):
        if not (last_day := read_date(expiry)):
            return Failed(name, f"{name}: record {number} has an unclear `expiration_date`. Use YYYY-MM-DD.")
        left = datetime.combine(last_day, time(), UTC) - datetime.now(UTC) + timedelta(days=1)
        if (ttl := min(int(left.total_seconds()), limits.MAX_TTL_SECONDS)) < 1:
            return Skipped(name, "A memory has expired.")

    metadata = record.get("metadata") or {}
    details = metadata.items() if isinstance(metadata, dict) else [("metadata", metadata)]
    listed = "\n".join(sorted(f"- {line(key)}: {line(words(value))}" for key, value in details))
    authors = (words(record.get(key)) for key in ("actor_id", "agent_id", "user_id"))
    header = {
        "title": shortened(line(text.partition("\n")[0]), _TITLE_CHARACTERS),
        "kind": "fact",
        "author": next(filter(None, authors), ""),
        "date": words(record.get("created_at")),
    }
    tags = [f"{word}:{words(record[key])}" for key, word in _OWNERS.items() if record.get(key)]
    tags += [f"category:{words(each)}" for each in _listed(record.get("categories")) if each]
    document = tagged(document_of(header, f"{text}\n\n{listed}", name), tags)
    # By its id, a memory is the same one in every export, whatever the file is called.
    known_as = line(words(record.get("id")))[: limits.LABEL_CHARACTERS] or _digest(text)
    claims = [f"{word} {words(record[key])}" for key, word in _CLAIMS.items() if record.get(key)]
    return Entry(
        name,
        document,
        f"mem0/{known_as}",
        _digest(f"mem0/{known_as}"),
        (f"Mem0 memory {known_as}", *claims),
        was=_WAS.get(state),
        ttl=ttl,
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
