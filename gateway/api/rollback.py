"""Routes for finding where a note went, and for taking it back."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field
from typing_extensions import TypedDict

from gateway import views
from gateway.api.callers import Calling, Running
from tenants.inputs import Name, Reason
from tenants.note import Card, timestamp
from tenants.recall import trace
from tenants.rollback import withdrawal
from tenants.rollback.plan import OBSTACLES, Obstacle, Plan
from tenants.rollback.selection import Selection
from tenants.tenant import Door, Tenant
from tenants.times import exactly

router = APIRouter(tags=["review"])


class Previewed(Selection):
    # The `preview` that POST /rollbacks/preview gave.
    preview: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    reason: Reason | None = None


class Traced(views.Listing):
    source: str
    source_kind: str
    kept_at: str | None
    door: str | None
    verified: bool
    # Why it is archived.
    closed_as: str | None


class Link(TypedDict):
    id: str
    link: trace.Link


class Relative(Traced):
    built_on: list[Link]
    # False where you neither keep nor audit its partition, and so are not told who was served it.
    served_shown: bool


class ServedNote(TypedDict):
    id: str
    times: int
    first: str
    last: str
    # For a seat and a withdrawn note: whether the seat has had the notice, and when.
    notice: Literal["waiting", "told"] | None
    told: str | None


class Served(TypedDict):
    # A seat, or a person who read it themselves.
    who: str
    in_person: bool
    notes: list[ServedNote]


class TraceView(TypedDict):
    note: Relative
    ancestors: list[Relative]
    descendants: list[Relative]
    complete: bool
    unseen_waiting: int
    served: list[Served]
    served_complete: bool


class Withdrawn(Traced):
    # False for one that goes because it was built on a selected note.
    selected: bool


class Restored(Traced):
    body: str
    in_place_of: str


class NotRestored(Traced):
    why: Obstacle
    detail: str


class PlanView(TypedDict):
    preview: str
    # The period, as it was understood.
    since: str | None
    until: str | None
    # Each note as it stood before the rollback.
    withdraw: list[Withdrawn]
    restore: list[Restored]
    remaining: int
    left: list[Traced]
    left_in_all: int
    not_restored: list[NotRestored]
    seats: int
    complete: bool


class RollbackView(PlanView):
    rollback: str | None


@router.get("/notes/{note}/trace")
async def trace_note(note: Name, caller: Calling, runtime: Running) -> TraceView:
    """A note's ancestors and descendants within your walls, and who was served any of them."""
    found = await trace.trace(runtime.vault, caller, note)
    ids = {each.note.handle: each.note.id for each in found.line}

    def relative(each: trace.Relative) -> Relative:
        links: list[Link] = [{"id": ids[handle], "link": link} for handle, link in each.links.items()]
        return {**_traced(caller.tenant, each.note), "built_on": links, "served_shown": each.overseen}

    return {
        "note": relative(found.subject),
        "ancestors": [*map(relative, found.ancestors)],
        "descendants": [*map(relative, found.descendants)],
        "complete": found.complete,
        "unseen_waiting": found.unseen_waiting,
        "served": [_served(reader, ids) for reader in found.readers],
        "served_complete": found.readers_complete,
    }


@router.post("/rollbacks/preview")
async def preview_rollback(selection: Selection, caller: Calling, runtime: Running) -> PlanView:
    """What a rollback would do. Give `note`, `run`, or `seat` or `source` with `since`."""
    return _plan(caller.tenant, await withdrawal.preview(runtime.vault, caller, selection))


@router.post("/rollbacks")
async def roll_back(given: Previewed, caller: Calling, runtime: Running) -> RollbackView:
    """Do exactly what the same selection's `preview` showed, or nothing. Repeat while any are `remaining`."""
    selection = Selection(**given.model_dump(include=set(Selection.model_fields)))
    done = await withdrawal.roll_back(
        runtime.vault, caller, selection, given.preview, given.reason, Door.TERMINAL
    )
    return {**_plan(caller.tenant, done.plan), "rollback": done.id}


def _traced(tenant: Tenant, card: Card) -> Traced:
    return {
        **views.listing(tenant, card),
        "source": card.source,
        "source_kind": card.source_kind,
        "kept_at": _time(card.kept_at),
        "door": card.door,
        "verified": card.verified,
        "closed_as": card.closed_as,
    }


def _served(reader: trace.Reader, ids: dict[str, str]) -> Served:
    notes: list[ServedNote] = [
        {
            "id": ids[each.handle],
            "times": each.times,
            "first": timestamp(each.first_at),
            "last": timestamp(each.last_at),
            "notice": "told" if each.told_at else "waiting" if each.posted_at else None,
            "told": _time(each.told_at),
        }
        for each in reader.servings
    ]
    return {"who": reader.name, "in_person": reader.in_person, "notes": notes}


def _plan(tenant: Tenant, plan: Plan) -> PlanView:
    selected = set(plan.selected.handles)
    return {
        "preview": plan.digest,
        "since": exactly(plan.selected.since),
        "until": exactly(plan.selected.until),
        "withdraw": [
            {**_traced(tenant, card), "selected": card.handle in selected} for card in plan.withdraw
        ],
        "restore": [
            {**_traced(tenant, each.note), "body": each.note.body, "in_place_of": each.in_place_of}
            for each in plan.restore
        ],
        "remaining": plan.remaining,
        "left": [_traced(tenant, card) for card in plan.left],
        "left_in_all": plan.left_in_all,
        "not_restored": [
            {**_traced(tenant, card), "why": why, "detail": OBSTACLES[why]} for card, why in plan.not_restored
        ],
        "seats": plan.seats,
        "complete": plan.complete,
    }


def _time(time: datetime | None) -> str | None:
    return timestamp(time) if time else None
