"""Routes for an auditor."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated, Any, NotRequired, cast

from fastapi import APIRouter, Query
from pydantic import AfterValidator, TypeAdapter
from starlette.responses import StreamingResponse
from typing_extensions import TypedDict

from gateway.api.callers import Calling, Running
from gateway.api.paging import Paging
from gateway.api.walls import SigningSecret
from tenants.directory import checkpoint_deliveries, webhook_secrets
from tenants.errors import KeepgateError
from tenants.inputs import Input, Name
from tenants.ledger import audit, download
from tenants.ledger.entry import Action
from tenants.note import handle_of
from tenants.upkeep import live_check

router = APIRouter(prefix="/ledger", tags=["ledger"])

LINES = "application/x-ndjson"


def _on_the_clock(time: datetime) -> datetime:
    if not 1970 <= time.year <= 9000:
        raise ValueError("must be a time such as 2026-03-01T09:00:00Z")
    return time


Moment = Annotated[datetime, AfterValidator(_on_the_clock)]
Position = Annotated[int, Query(ge=0, le=2**53)]


class EntriesQuery(Paging):
    action: Action | None = None
    note: Name | None = None
    person: Name | None = None
    partition: Name | None = None
    since: Moment | None = None
    until: Moment | None = None


class Entries(TypedDict):
    # Each is the entry's own JSON, with `names` for what its ids stand for.
    entries: list[dict[str, Any]]
    next_cursor: str | None


class NameOfId(TypedDict):
    id: str
    kind: str
    name: str
    # For a person or a workload: who they are to their provider.
    issuer: NotRequired[str]
    subject: NotRequired[str]


class Names(TypedDict):
    names: list[NameOfId]
    next_cursor: str | None


class Consistency(TypedDict):
    proof: list[str]


class WebhookState(TypedDict):
    webhook: checkpoint_deliveries.Webhook | None


class Check(Input):
    # The size of a checkpoint that the caller kept. The result then has the proof from it.
    since: audit.Size | None = None


_STEP = TypeAdapter(dict[str, int | live_check.Checked | str])


@router.get("/entries")
async def entries(asked: Annotated[EntriesQuery, Query()], caller: Calling, runtime: Running) -> Entries:
    """Entries, newest first. A time with no offset is in the tenant's zone."""
    since, until = (
        time and time.replace(tzinfo=time.tzinfo or caller.tenant.time_zone)
        for time in (asked.since, asked.until)
    )
    found = await audit.list_entries(
        runtime.vault,
        caller,
        before=asked.position(),
        count=asked.limit + 1,
        action=asked.action,
        note=asked.note and handle_of(asked.note),
        person=asked.person,
        partition=asked.partition,
        since=since,
        until=until,
    )
    page = [listed.entry | {"names": listed.names} for listed in found[: asked.limit]]
    return {"entries": page, "next_cursor": str(page[-1]["seq"]) if len(found) > asked.limit else None}


@router.get("/checkpoint")
async def checkpoint(caller: Calling, runtime: Running) -> audit.Signed:
    """The latest checkpoint, and the ledger's verifier keys, newest first."""
    return await audit.signed(runtime.vault, caller)


@router.get("/proofs/inclusion")
async def inclusion(seq: Position, size: Position, caller: Calling, runtime: Running) -> audit.Inclusion:
    """An entry, and the RFC 9162 proof that it is among the first `size`."""
    return await audit.inclusion(runtime.vault, caller, seq, size)


@router.get("/proofs/consistency")
async def consistency(earlier: Position, size: Position, caller: Calling, runtime: Running) -> Consistency:
    """The RFC 9162 proof that the first `size` entries start with the first `earlier`."""
    return {"proof": await audit.consistency(runtime.vault, caller, earlier, size)}


@router.post("/exports")
async def begin_export(caller: Calling, runtime: Running, wanted: audit.Wanted | None = None) -> audit.Export:
    """Record an export and sign a checkpoint. Then fetch the leaves from `start` to `end`, and the names."""
    return await audit.begin_export(runtime.vault, caller, wanted or audit.Wanted())


@router.post(
    "/downloads",
    response_class=StreamingResponse,
    responses={200: {"content": {kind: {} for kind in download.MEDIA_TYPES.values()}}},
)
async def download_export(
    caller: Calling, runtime: Running, wanted: download.Wanted | None = None
) -> StreamingResponse:
    """An export in one call: a zip of its files, or its entries alone as `csv` or `jsonl`."""
    begun = await download.begin(runtime.vault, caller, wanted or download.Wanted())
    return StreamingResponse(begun.chunks, headers=begun.headers, media_type=begun.media_type)


@router.post("/checks", response_class=StreamingResponse, responses={200: {"content": {LINES: {}}}})
async def check(caller: Calling, runtime: Running, asked: Check | None = None) -> StreamingResponse:
    """Check the live vault against its ledger. Lines of `progress`, then one of `result` or of `error`."""
    steps = live_check.follow(runtime.vault, caller, asked.since if asked else None)

    async def lines() -> AsyncIterator[bytes]:
        try:
            async for step in steps:
                yield _STEP.dump_json({"progress" if isinstance(step, int) else "result": step}) + b"\n"
        except KeepgateError as error:
            yield _STEP.dump_json({"error": error.message}) + b"\n"

    return StreamingResponse(lines(), media_type=LINES)


@router.get("/webhook")
async def webhook(caller: Calling, runtime: Running) -> WebhookState:
    """Where checkpoints are sent, and how that last went. Null if the tenant has no `auditor_webhook`."""
    return {"webhook": await checkpoint_deliveries.state(runtime.vault, caller)}


@router.get("/webhook-secret")
async def webhook_secret(caller: Calling, runtime: Running) -> SigningSecret:
    """The secret with which the auditor's receiver checks messages, as Standard Webhooks describes."""
    return {"secret": await webhook_secrets.show_auditors(runtime.vault, caller)}


@router.get("/leaves", response_class=StreamingResponse, responses={200: {"content": {LINES: {}}}})
async def leaves(end: Position, caller: Calling, runtime: Running, start: Position = 0) -> StreamingResponse:
    """The Merkle leaves from `start` up to `end`, one a line."""
    batches = audit.leaves(runtime.vault, caller, start, end)

    async def lines() -> AsyncIterator[bytes]:
        async for batch in batches:
            yield b"".join(leaf + b"\n" for leaf in batch)

    return StreamingResponse(lines(), media_type=LINES)


@router.get("/names")
async def list_names(caller: Calling, runtime: Running, cursor: Name | None = None) -> Names:
    """What the ledger's opaque ids stand for."""
    found = await audit.name_records(runtime.vault, caller, cursor or "")
    onward = found[-1]["id"] if len(found) == audit.NAMES_PAGE else None
    return {"names": cast(list[NameOfId], found), "next_cursor": onward}
