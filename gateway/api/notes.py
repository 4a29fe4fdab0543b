"""Routes for staging, importing, searching and reading notes."""

from typing import Annotated, Literal, cast

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from gateway import saying, views
from gateway.api.callers import Calling, Running
from gateway.api.paging import Paging
from tenants.importers import intake
from tenants.inputs import Input, Label, Name, Omittable
from tenants.note import State, timestamp
from tenants.notes import stage as staging
from tenants.notes.draft import Draft, Provenance
from tenants.recall import outcome, reading, retrieve, waiting
from tenants.recall.as_of import moment_of

router = APIRouter(tags=["notes"])


class NewNote(Input):
    note: Draft
    provenance: Provenance


class Listing(Paging):
    path: Annotated[Name | None, Omittable] = None
    status: State = State.KEPT
    # In place of `status`, for a keeper: what they can still confirm, keep late or lift.
    only: Literal["unconfirmed", "lapsed", "teaching"] | None = None
    tag: Annotated[list[Label], Query(max_length=32)] = []
    # A time or a position in the ledger: what was Memory then.
    as_of: Annotated[Name | None, Omittable] = None


class NoteInFull(views.NoteView):
    rule: str
    cleared: list[str]
    crosses_wall: str | None
    redacted: list[str]
    contacts: list[str]
    reviewed_by: str | None
    closed_at: str | None
    closed_as: str | None
    reason: str | None
    superseded_by: str | None
    duplicate_of: str | None


class Imported(TypedDict):
    result: Literal["imported", "unchanged", "failed"]
    id: str | None
    status: str | None
    reason: str | None


class Moved(TypedDict):
    moved: list[str]


@router.get("/status")
async def status(caller: Calling, runtime: Running) -> views.StatusView:
    """Who the caller is, and what they can reach."""
    counts = await waiting.counts(runtime.vault, caller)
    return views.status(runtime.vault, caller, counts, runtime.public_url)


@router.post("/search")
async def search(query: retrieve.Inquiry, caller: Calling, runtime: Running) -> views.Searched:
    """Search Memory. It is a POST so that no query lands in a proxy's log."""
    then = await moment_of(runtime.vault, caller, query.as_of)
    return cast(views.Searched, await retrieve.retrieve(runtime.vault, caller, query, then))


@router.post("/outcomes")
async def report_outcome(given: outcome.Outcome, caller: Calling, runtime: Running) -> Moved:
    """Report how work went that drew on a search."""
    return {"moved": [card.id for card in await outcome.report(runtime.vault, caller, given)]}


@router.get("/notes")
async def list_notes(asked: Annotated[Listing, Query()], caller: Calling, runtime: Running) -> views.PageView:
    """Notes in one state, newest first."""
    found = await reading.list_notes(
        runtime.vault,
        caller,
        asked.path or "",
        tags=tuple(asked.tag),
        state=asked.status,
        only=asked.only,
        cursor=asked.cursor,
        then=await moment_of(runtime.vault, caller, asked.as_of),
        count=asked.limit,
    )
    return views.page(caller, found)


@router.post("/notes")
async def stage(given: NewNote, caller: Calling, runtime: Running) -> views.StagedView:
    """Stage a note to wait for a yes."""
    result = await staging.stage(runtime.vault, caller, given.note, given.provenance)
    return views.staged(caller.tenant, result, saying.after_staging(caller, result, runtime.public_url))


@router.get("/notes/{note}")
async def show(note: Name, caller: Calling, runtime: Running) -> NoteInFull:
    """One note whole, by id or handle."""
    found = await reading.read(runtime.vault, caller, note)
    read, ids = found.note, {handle: card.id for handle, card in found.related.items()}
    return {
        **views.note(caller, found),
        "rule": read.rule,
        "cleared": read.cleared,
        "crosses_wall": views.crosses_wall(caller, read),
        "redacted": read.secrets,
        "contacts": read.contacts,
        "reviewed_by": read.reviewer,
        "closed_at": timestamp(read.closed_at) if read.closed_at else None,
        "closed_as": read.closed_as,
        "reason": read.reason,
        "superseded_by": ids.get(read.superseded_by or ""),
        "duplicate_of": ids.get(read.duplicate_of or ""),
    }


@router.post("/imports")
async def import_notes(batch: intake.Batch, caller: Calling, runtime: Running) -> list[Imported]:
    """Stage a batch of notes, and with `keep` give the importer's yes to each. One result for each item."""
    return [
        {
            "result": taken.result,
            "id": taken.note.id if taken.note else None,
            "status": str(taken.note.state) if taken.note else None,
            "reason": taken.reason,
        }
        for taken in await intake.take_in(runtime.vault, caller, batch)
    ]
