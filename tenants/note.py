"""A note, as every operation sees it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal, Self

import rfc8785
from sqlalchemy import Row, func

from tenants import personal
from tenants.errors import NotFound
from tenants.schema import notes
from tenants.tenant import Tenant

Kind = Literal["decision", "command", "constraint", "fact", "note"]
Priority = Literal["high", "normal", "low"]
Impact = Literal["security", "money", "correctness", "process", "info"]

# Stored as its position here, so that a higher priority is a greater number.
PRIORITIES: tuple[Priority, ...] = ("low", "normal", "high")
# What an edit can change, even where title and body stay the same text.
EDITABLE = ("title", "body", "summary", "tags", "kind", "priority", "impact", "store")
CHARTER, DIRECTIVE = "charter", "directive"
# Why an unanswered note was archived. A yes can still keep it.
LAPSED = "lapsed"
# Why a keeper withdrew a note. Nothing brings it back.
ROLLED_BACK = "rolled-back"
EXPIRED = "expired"
# Why a note was archived with nothing in its place, and why the request for that was.
FORGOTTEN, GRANTED = "forgotten", "granted"
# A note whose first tag starts so is a version of a record in an outside store.
SLOT = "slot/"
# In place of a title or a name.
ERASED = "(erased)"

OPENING_CHARACTERS = 400
_REFERENCE = re.compile(r"(?:^|[-/])([0-9a-f]{8})(?:\.md)?$")


class State(StrEnum):
    STAGED = "staged"
    HELD = "held"
    KEPT = "kept"
    DROPPED = "dropped"
    ARCHIVED = "archived"
    ERASED = "erased"


class Layer(StrEnum):
    WORK = "work"
    PERSONAL = "personal"
    # A request to forget the notes that it supersedes. It never becomes Memory.
    REQUEST = "request"


def layer_of(partition_id: str, written_as: str | None = None) -> Layer:
    if written_as == Layer.REQUEST:
        return Layer.REQUEST
    return Layer.PERSONAL if personal.is_one(partition_id) else Layer.WORK


@dataclass(frozen=True, slots=True)
class Brief:
    """Enough of a note to name it and to order it, for a list of hundreds."""

    handle: str
    id: str
    partition_id: str
    store: str
    project: str | None
    state: str
    title: str
    summary: str | None
    priority: int
    taint: list[str]
    standing: int

    @classmethod
    def of(cls, row: Row[*tuple[Any, ...]]) -> Self:
        """From a row that starts with this class's columns."""
        return cls(*row[: len(cls.__dataclass_fields__)])

    def place(self, tenant: Tenant) -> str:
        return f"{tenant.partition_names[self.partition_id]}/{self.store}"

    def pointer(self, tenant: Tenant) -> str:
        return f"mn://{self.place(tenant)}/{self.id}"


@dataclass(frozen=True, slots=True)
class Card(Brief):
    """All of a note but the bulk of its body, for lists."""

    layer: str
    opening: str
    tags: list[str]
    kind: Kind
    impact: Impact
    # A charter or a directive: every agent reads it at boot.
    steers: bool
    commitment: str
    author_id: str
    seat_id: str | None
    sponsor_id: str | None
    author: str
    client: str | None
    claimed_author: str | None
    source: str
    source_kind: str
    model: str | None
    run: str | None
    parents: list[str]
    # Those of its parents that the writer did not name.
    inferred: list[str]
    # The ids of the partitions that its text was derived from. Show them only by `lineage.crossing`.
    drawn_from: list[str]
    supersedes: list[str]
    # The taint that a keeper took off it.
    cleared: list[str]
    # The names of the Sentinel rules that found a secret or a contact detail.
    secrets: list[str]
    contacts: list[str]
    rule: str
    # It was held when it was staged, whatever has become of it since.
    held: bool
    # It supersedes a charter, a directive or a held note.
    replaces_guarded: bool
    flag: float
    novelty: float
    salience: float
    duplicate_of: str | None
    duplicate_similarity: float | None
    written_at: datetime
    expires_at: datetime | None
    lapses_at: datetime | None
    decided_at: datetime | None
    kept_at: datetime | None
    closed_at: datetime | None
    closed_as: str | None
    superseded_by: str | None
    reviewer_id: str | None
    reviewer: str | None
    door: str | None
    verified: bool
    reason: str | None
    # Whose agents a drop refuses the same text to: `everyone`, or its `author`.
    teaches: str | None
    wins: int
    losses: int
    repute: int

    @property
    def waiting(self) -> bool:
        return self.state in (State.STAGED, State.HELD)

    @property
    def is_request(self) -> bool:
        return self.layer == Layer.REQUEST

    @property
    def is_personal(self) -> bool:
        return personal.is_one(self.partition_id)

    @property
    def sealed(self) -> bool:
        """Held and never released. No agent is served any of its text, which includes the slug in its id."""
        return self.held and self.kept_at is None

    @property
    def links(self) -> set[str]:
        """The handles of the notes that it refers to. The reader may not see them all."""
        return set(filter(None, (*self.parents, *self.supersedes, self.superseded_by, self.duplicate_of)))

    @property
    def first_line(self) -> str:
        return next((line.strip() for line in self.opening.splitlines() if line.strip()), "")

    @property
    def yield_text(self) -> str:
        return f"+{self.wins}/-{self.losses}"

    def path(self, tenant: Tenant) -> str:
        """Where its file belongs, within the tenant's folder."""
        unkept = [] if self.state == State.KEPT else ["_staging" if self.waiting else "_archive"]
        if self.is_personal:
            return "/".join([personal.folder_of(self.partition_id), *unkept, f"{self.id}.md"])
        return "/".join([*(unkept or [self.place(tenant)]), f"{self.id}.md"])


@dataclass(frozen=True, slots=True)
class Note(Card):
    body: str
    salt: bytes
    fingerprint: bytes
    bands: list[int]

    def content(self) -> bytes:
        return content_of({name: getattr(self, name) for name in CONTENT_FIELDS})


# What a note's commitment covers: all that its writer put into words. Its place and state can change.
CONTENT_FIELDS = (
    *("title", "body", "summary", "tags", "kind", "priority", "impact", "project"),
    *("source", "claimed_author", "model", "run"),
)


def content_of(values: Mapping[str, Any]) -> bytes:
    content = {name: values[name] for name in CONTENT_FIELDS}
    return rfc8785.dumps(content | {"priority": PRIORITIES[values["priority"]]})


def _columns(shape: type[Brief]) -> list[Any]:
    opening = func.substr(notes.c.body, 1, OPENING_CHARACTERS).label("opening")
    return [opening if field.name == "opening" else notes.c[field.name] for field in fields(shape)]


BRIEF = _columns(Brief)
CARD = _columns(Card)
NOTE = _columns(Note)


def id_of(written_at: datetime, slug: str, handle: str) -> str:
    return f"{written_at.astimezone(UTC):%Y%m%d}-{slug}-{handle}"


def handle_of(reference: str) -> str:
    """The handle in an id, a pointer, a file's path or a handle."""
    found = _REFERENCE.search(reference.strip().lower())
    if not found:
        raise missing()
    return found[1]


def tag_key(tag: str) -> str:
    """A tag as it is compared."""
    return unicodedata.normalize("NFKC", tag).casefold().strip().removeprefix("#")


def steers(*tags: str) -> bool:
    """Whether one of these tags makes its note a charter or a directive."""
    return not {CHARTER, DIRECTIVE}.isdisjoint(map(tag_key, tags))


def is_record(tags: Sequence[str]) -> bool:
    return bool(tags) and tag_key(tags[0]).startswith(SLOT)


def missing(what: str = "note") -> NotFound:
    """The same words for a note that does not exist and for one behind a wall."""
    return NotFound(
        f"There is no {what} with that id within your reach. Use an id, handle or pointer from a result."
    )


def timestamp(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
