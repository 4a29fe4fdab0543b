"""What a writer sends, and the same once Sentinel has read every field of it."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tenants import limits
from tenants.durations import Duration
from tenants.firewall.labels import project_name
from tenants.firewall.provenance import SourceKind, taint_label
from tenants.firewall.sentinel import Screening, screen
from tenants.inputs import Input, Label, Listed, Name, NotBlank, Omittable, PastLimit, Storable, Tags, Word
from tenants.note import EDITABLE, PRIORITIES, Impact, Kind, Note, Priority, tag_key

# A longer body is screened in a thread: hostile text can take long enough to hold up other calls.
_INLINE_CHARACTERS = 4096


def _within_body_limit(body: str) -> str:
    if len(body) > limits.BODY_BYTES or len(body.encode()) > limits.BODY_BYTES:
        raise PastLimit(
            f"is over the limit of 64 KiB ({limits.BODY_BYTES:,} bytes); split it into several notes"
        )
    return body


Place = Annotated[Name, AfterValidator(lambda name: name.strip().strip("/").lower())]
Project = Annotated[str, Storable, AfterValidator(project_name)]


class Draft(Input):
    title: Annotated[str, Field(max_length=limits.TITLE_CHARACTERS), Storable, NotBlank]
    body: Annotated[str, Storable, AfterValidator(_within_body_limit), NotBlank]
    partition: Place
    store: Place
    tags: Tags = ()
    supersedes: Annotated[tuple[Name, ...], Field(max_length=limits.SUPERSEDES), Listed] = ()
    impact: Annotated[Impact, Word] = "info"
    priority: Annotated[Priority, Word] = "normal"
    taint: Annotated[tuple[Label, ...], Field(max_length=limits.TAINTS), Listed] = ()
    summary: Annotated[
        Annotated[str, Field(max_length=limits.SUMMARY_CHARACTERS), Storable] | None, Omittable
    ] = None
    kind: Annotated[Kind, Word] = "note"
    ttl: Annotated[Duration | None, Omittable] = None
    project: Annotated[Project | None, Omittable] = None


class Provenance(Input):
    source: Annotated[str, Field(max_length=limits.SOURCE_CHARACTERS), Storable, NotBlank]
    author: Annotated[Label | None, Omittable] = None
    kind: Annotated[Annotated[SourceKind, Word] | None, Omittable] = None
    parents: Annotated[tuple[Name, ...], Field(max_length=limits.PARENTS), Listed] = ()
    model: Annotated[Label | None, Omittable] = None
    run: Annotated[Label | None, Omittable] = None


@dataclass(frozen=True, slots=True)
class Screened:
    """A draft whose secrets are gone. Only this form is stored, hashed or indexed."""

    draft: Draft
    provenance: Provenance
    secrets: list[str]
    injections: list[str]
    contacts: list[str]


def carried_over(note: Note, now: datetime) -> dict[str, Any]:
    """A draft's fields for a new note with the same words, project and end."""
    left = note.expires_at and max(1, round((note.expires_at - now).total_seconds()))
    fields = {name: getattr(note, name) for name in (*EDITABLE, "project")}
    return fields | {"priority": PRIORITIES[note.priority], "ttl": left}


async def screened(draft: Draft, provenance: Provenance) -> Screened:
    if len(draft.body) > _INLINE_CHARACTERS:
        return await asyncio.to_thread(_screened, draft, provenance)
    return _screened(draft, provenance)


def _screened(draft: Draft, provenance: Provenance) -> Screened:
    findings: list[Screening] = []

    def clean(text: str | None) -> str | None:
        if text is None:
            return None
        findings.append(screen(text))
        return findings[-1].text

    tags = {tag_key(tag): tag for written in reversed(draft.tags) if (tag := (clean(written) or "").strip())}
    words = {name: clean(getattr(draft, name)) for name in ("title", "body", "summary")}
    taint = {taint_label(clean(label) or "") for label in draft.taint}
    claims = {name: clean(getattr(provenance, name)) for name in ("source", "author", "model", "run")}
    return Screened(
        draft.model_copy(
            update={**words, "tags": tuple(reversed(tags.values())), "taint": tuple(sorted(taint))}
        ),
        provenance.model_copy(update=claims),
        secrets=sorted({rule for found in findings for rule in found.secrets}),
        injections=sorted({rule for found in findings for rule in found.injections}),
        contacts=sorted({rule for found in findings for rule in found.contacts}),
    )
