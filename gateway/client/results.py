"""What the Python client returns. A field that a newer gateway adds is ignored."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

SourceKind = Literal["user", "system", "tool", "web", "document", "agent", "unknown"]
Kind = Literal["decision", "command", "constraint", "fact", "note"]


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")


class Staged(Result):
    id: str = Field(validation_alias="staged")
    status: Literal["staged", "held", "kept"]
    # The same text was there already, and `id` is that note's.
    existing: bool
    rule: str
    taint: str | None
    duplicate_of: str | None
    # A line for the person.
    say: str


class Hit(Result):
    pointer: str
    # A very small budget leaves room for the pointer alone.
    id: str | None = None
    title: str | None = None
    score: float | None = None
    snippet: str | None = None
    author: str | None = None
    kept_by: str | None = None
    taint: str | None = None
    # On a journal entry, which is not Memory.
    label: str | None = None


class Withdrawn(Result):
    notes: list[str]
    # A very small budget leaves room for the handles alone.
    say: str = "These notes were withdrawn. Do not rely on them:"


class Retrieved(Result):
    # The receipt, for `outcome` and for a later write's `parents`.
    rid: str
    results: list[Hit]
    truncated: bool
    # Notes that this seat was served, and that have been rolled back since.
    withdrawn: Withdrawn | None = None


class Listed(Result):
    id: str
    pointer: str
    title: str
    partition: str
    store: str
    summary: str | None
    tags: list[str]
    kind: str
    project: str | None
    author: str
    written: datetime
    kept_by: str | None
    taint: list[str]


class Origin(Result):
    source: str
    source_kind: str
    model: str | None
    run: str | None
    parents: list[str]
    sha256: str


class Note(Listed):
    body: str
    verified: bool
    expires: datetime | None
    supersedes: list[str]
    provenance: Origin
    rid: str | None


class Page(Result):
    notes: list[Listed]
    next_cursor: str | None


class Partition(Result):
    name: str
    description: str
    stores: list[str]
    approval: str
    write: bool
    keep: bool
    kept: int
    waiting: int


class Status(Result):
    tenant: str
    person: str | None
    agent: str | None
    project: str | None
    partitions: list[Partition]
    console: str
