"""Reads the knowledge graph of the reference MCP memory server. Each entity becomes a note."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tenants import limits
from tenants.errors import Invalid
from tenants.importers.entries import Entry, Failed, Found, Read, origin_of, tagged
from tenants.importers.files import name_of, read_text
from tenants.importers.markdown import document_of
from tenants.importers.phrases import line, shortened
from tenants.importers.records import MAX_EXPORT_BYTES, values, words
from tenants.note import steers


@dataclass
class _Entity:
    declared: bool = False
    type: str = ""
    observations: list[str] = field(default_factory=list)
    relations: list[str] = field(default_factory=list)


def read_graph(file: Path) -> Found:
    name = name_of(Path(file.name))
    entities: dict[str, _Entity] = defaultdict(_Entity)
    failed: list[Read] = []
    for number, value in values(read_text(file, MAX_EXPORT_BYTES), name):
        for record in _records(value):
            if isinstance(record, Invalid):
                failed.append(Failed(name, record.message))
            elif not _add(entities, record):
                shapes = "an entity (`name`, `observations`) nor a relation (`from`, `to`, `relationType`)"
                failed.append(Failed(name, f"{name}: line {number} is neither {shapes}. Correct it."))
    # The line that failed may be the entity, and its relations alone must not replace its note.
    notes = [_entry(file, name, *each) for each in entities.items() if each[1].declared or not failed]
    return Found.of([*notes, *failed])


def _records(value: Any) -> Iterator[Any]:
    """Its `read_graph` tool gives the same records in two lists."""
    if isinstance(value, dict) and isinstance(value.get("entities"), list):
        yield from value["entities"]
        yield from relations if isinstance(relations := value.get("relations", []), list) else [relations]
    else:
        yield from value if isinstance(value, list) else [value]


def _add(entities: dict[str, _Entity], record: Any) -> bool:
    match record:
        case {"from": str(start), "to": str(end), "relationType": str(relation)} if line(start):
            entities[line(start)].relations.append(f"{line(start)} {line(relation)} [[{line(end)}]]")
        case {"name": str(name), "observations": list(observations)} if line(name):
            entity = entities[line(name)]
            entity.declared, entity.type = True, line(words(record.get("entityType"))) or entity.type
            entity.observations += filter(None, map(words, observations))
        case _:
            return False
    return True


def _entry(file: Path, name: str, title: str, entity: _Entity) -> Entry:
    sections = [
        f"{title} ({entity.type})" if entity.type else title,
        _bullets(entity.observations),
        _bullets(entity.relations) and f"## Relations\n\n{_bullets(entity.relations)}",
    ]
    document = document_of({"title": title, "kind": "fact"}, "\n\n".join(filter(None, sections)), name)
    # An agent chose the type, and must not choose what steers every other agent.
    document = tagged(document, [entity.type] * (not steers(entity.type)))
    path = shortened(f"{name}#{title}", limits.SOURCE_CHARACTERS)
    return Entry(name, document, path, origin_of(file, title))


def _bullets(texts: list[str]) -> str:
    return "\n".join("- " + text.replace("\n", "\n  ") for text in dict.fromkeys(texts))
