"""Routes for a keeper: the queue, the yes and the no. Each needs a person's token."""

from typing import Annotated

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from gateway import saying, views
from gateway.api.callers import Calling, Running
from gateway.api.paging import Paging
from tenants.inputs import Input, Name, Reason, shown
from tenants.note import Card
from tenants.notes import approval, clear, drop, keep
from tenants.principal import Principal
from tenants.recall import waiting
from tenants.tenant import Door

router = APIRouter(tags=["review"])


class QueueQuery(Paging):
    partition: list[Name] = []


class Yes(Input):
    # The `sha256` that came with the text that the person read.
    sha256: Name | None = None
    # Where the note was then.
    partition: Name | None = None
    # Also take its taint off.
    clear: bool = False


class No(Input):
    reason: Reason | None = None


class WaitingNote(views.Listing):
    held: bool
    rule: str
    redacted: list[str]
    first_line: str
    salience: float
    duplicate_of: str | None
    supersedes: list[str]
    sha256: str
    steers: bool
    crosses_wall: str | None
    can_keep: bool


class QueueView(TypedDict):
    header: str
    pending: int
    held: int
    notes: list[WaitingNote]
    next_cursor: str | None


class KeptNote(views.Listing):
    replaced: list[str]
    confirmed: bool


@router.get("/pending")
async def pending(asked: Annotated[QueueQuery, Query()], caller: Calling, runtime: Running) -> QueueView:
    """What the caller can review, with their own notes that others will, most salient first."""
    queue = await waiting.queue(runtime.vault, caller, tuple(asked.partition), asked.cursor, asked.limit)
    return {
        "header": saying.header(queue.waiting, queue.held),
        "pending": queue.waiting,
        "held": queue.held,
        "notes": [_waiting(caller, card) for card in queue.notes],
        "next_cursor": queue.next_cursor,
    }


@router.post("/notes/{note}/keep")
async def say_yes(note: Name, caller: Calling, runtime: Running, yes: Yes | None = None) -> KeptNote:
    """A verified yes. To a note kept in the chat, it is a confirmation."""
    yes = yes or Yes()
    say = clear.keep_and_clear if yes.clear else keep.keep
    kept = await say(runtime.vault, caller, note, Door.TERMINAL, yes.sha256, yes.partition)
    return {
        **views.listing(caller.tenant, kept.note),
        "replaced": list(kept.replaced),
        "confirmed": kept.confirmed,
    }


@router.post("/notes/{note}/drop")
async def say_no(note: Name, caller: Calling, runtime: Running, no: No | None = None) -> views.Listing:
    """Drop a waiting note. The same text is then refused, with the reason."""
    dropped = await drop.drop(runtime.vault, caller, note, no.reason if no else None, Door.TERMINAL)
    return views.listing(caller.tenant, dropped)


@router.post("/notes/{note}/lift")
async def lift(note: Name, caller: Calling, runtime: Running) -> views.Listing:
    """Let a dropped note's text be staged again."""
    return views.listing(caller.tenant, await drop.lift(runtime.vault, caller, note, Door.TERMINAL))


def _waiting(keeper: Principal, card: Card) -> WaitingNote:
    return {
        **views.listing(keeper.tenant, card),
        "held": card.held,
        "rule": card.rule,
        "redacted": card.secrets,
        "first_line": shown(card.first_line, 160),
        "salience": card.salience,
        "duplicate_of": card.duplicate_of,
        "supersedes": card.supersedes,
        "sha256": card.commitment,
        "steers": card.steers,
        "crosses_wall": views.crosses_wall(keeper, card),
        "can_keep": approval.route(keeper, card) != "team",
    }
