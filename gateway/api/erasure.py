"""Routes that erase: a note, what concerns a person, or all that a tenant holds."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import StreamingResponse
from typing_extensions import TypedDict

from gateway.api.callers import Calling, Running
from gateway.api.paging import Paging
from tenants.erasure import erase, portable, purge, register, subject
from tenants.inputs import Input, Name, Why
from tenants.tenant import Door

router = APIRouter(tags=["erasure"])


class Reason(Input):
    reason: Why


class Erasures(TypedDict):
    erasures: list[register.Line]
    next_cursor: str | None


@router.get("/notes/{note}/erasure")
async def preview_erasure(note: Name, caller: Calling, runtime: Running) -> erase.Erasure:
    """What may repeat a note, and the copies that erasing it would not reach. It gives no text."""
    return await erase.preview(runtime.vault, caller, note)


@router.post("/notes/{note}/erase")
async def erase_note(note: Name, given: Reason, caller: Calling, runtime: Running) -> erase.Erasure:
    """Take a note's text out of every table and file, for good."""
    return await erase.erase(runtime.vault, caller, note, given.reason, Door.TERMINAL)


@router.get("/erasures")
async def list_erasures(asked: Annotated[Paging, Query()], caller: Calling, runtime: Running) -> Erasures:
    """Who erased what and why, newest first."""
    found = await register.erasures(runtime.vault, caller, asked.position(), asked.limit + 1)
    page = found[: asked.limit]
    return {"erasures": page, "next_cursor": str(page[-1].seq) if len(found) > asked.limit else None}


@router.post("/subjects/find")
async def find_subject(asked: subject.Subject, caller: Calling, runtime: Running) -> subject.Found:
    """All that a person wrote or that mentions them, past every wall. The search goes on the ledger."""
    return await subject.find(runtime.vault, caller, asked, Door.TERMINAL)


@router.post(
    "/subjects/export",
    response_class=StreamingResponse,
    responses={200: {"content": {portable.MEDIA_TYPE: {}}}},
)
async def export_subject(asked: portable.Export, caller: Calling, runtime: Running) -> StreamingResponse:
    """The same, whole, as one JSON record a line."""
    lines = await portable.export(runtime.vault, caller, asked, Door.TERMINAL)
    return StreamingResponse(lines, media_type=portable.MEDIA_TYPE)


@router.post("/subjects/erase")
async def erase_subject(asked: subject.Request, caller: Calling, runtime: Running) -> subject.Erased:
    """Erase what a search found. Give the same filter and its `preview`."""
    return await subject.erase(runtime.vault, caller, asked, Door.TERMINAL)


@router.post("/purge")
async def purge_tenant(asked: purge.Purge, caller: Calling, runtime: Running) -> purge.Purged:
    """Erase all that a tenant holds, once no team reaches it. Call again until it is `done`."""
    return await purge.purge(runtime.vault, caller, asked, Door.TERMINAL)
