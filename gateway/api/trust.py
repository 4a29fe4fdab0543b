"""Routes for trust: scorecards, reports, grants, and the gates that other systems ask."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from gateway.api.callers import Calling, Running
from gateway.api.paging import ByName, Paging
from tenants.autonomy import ActionClass
from tenants.inputs import Name
from tenants.trust import gates, grants, history, reports, scorecards
from tenants.trust.levels import Standing

router = APIRouter(tags=["trust"])


class HistoryQuery(Paging):
    seat: Name | None = None


class ScorecardView(TypedDict):
    seat: str
    # It can stand for `seat` in any request, and never changes.
    reference: str
    # False where `stage` counts only the partitions that the caller reads.
    whole: bool
    classes: dict[ActionClass, Standing]


class Seats(TypedDict):
    seats: list[ScorecardView]
    next_cursor: str | None


class ReportedView(ScorecardView):
    new: bool


EventView = TypedDict(
    "EventView",
    {
        "time": datetime,
        "event": str,
        "class": str,
        "weight": float | None,
        "seat": str | None,
        "by": str | None,
        "partition": str | None,
        "note": str | None,
        "level": int | None,
        "until": datetime | None,
        "reason": str | None,
    },
)


class Events(TypedDict):
    events: list[EventView]
    next_cursor: str | None


class Timeline(TypedDict):
    days: list[history.Day]


GateView = TypedDict("GateView", {"gate": str, "class": ActionClass, "level": int})


class GateAnswer(GateView):
    seat: str
    passes: bool
    why: str


@router.get("/trust/seats")
async def list_seats(asked: Annotated[ByName, Query()], caller: Calling, runtime: Running) -> Seats:
    """The scorecard of each seat that has a record, by name."""
    found, cursor = await scorecards.scorecards(
        runtime.vault, caller, search=asked.search, after=asked.cursor, count=asked.limit
    )
    return {"seats": [_card(card) for card in found], "next_cursor": cursor}


@router.get("/trust/scorecard")
async def show_scorecard(caller: Calling, runtime: Running, seat: Name | None = None) -> ScorecardView:
    """One seat's levels and scores. `seat` is such as `dana/claude-code`; without it, the caller's."""
    return _card(await scorecards.scorecard(runtime.vault, caller, seat))


@router.get("/trust/events")
async def list_events(asked: Annotated[HistoryQuery, Query()], caller: Calling, runtime: Running) -> Events:
    """What has moved a seat's trust, newest first."""
    found, cursor = await history.history(
        runtime.vault, caller, asked.seat, cursor=asked.cursor, count=asked.limit
    )
    return {"events": [_event(happened) for happened in found], "next_cursor": cursor}


@router.get("/trust/timeline")
async def show_timeline(
    caller: Calling,
    runtime: Running,
    seat: Name | None = None,
    days: Annotated[int, Query(ge=1, le=history.MOST_DAYS)] = 90,
) -> Timeline:
    """A seat's levels and scores at the end of each day, oldest first."""
    return {"days": await history.timeline(runtime.vault, caller, seat, days)}


@router.post("/trust/events")
async def report_event(given: reports.Report, caller: Calling, runtime: Running) -> ReportedView:
    """Report what a seat did. With an `id`, it is safe to send again."""
    reported = await reports.report(runtime.vault, caller, given)
    return {**_card(reported.scorecard), "new": reported.new}


@router.post("/trust/grants")
async def grant_level(given: grants.Grant, caller: Calling, runtime: Running) -> ScorecardView:
    """Set the highest level that a seat may reach in a class."""
    return _card(await grants.grant(runtime.vault, caller, given))


@router.post("/trust/reinstatements")
async def end_freeze(given: grants.Reinstatement, caller: Calling, runtime: Running) -> grants.Reinstated:
    """End the freeze of a class, for every seat of a person or workload."""
    return await grants.reinstate(runtime.vault, caller, given)


@router.get("/gates")
async def list_gates(caller: Calling) -> list[GateView]:
    """The tenant's gates, and what each needs."""
    found = caller.tenant.gates.items()
    return [{"gate": name, "class": gate.action_class, "level": gate.level} for name, gate in found]


@router.get("/gates/{gate}")
async def ask_gate(gate: Name, caller: Calling, runtime: Running, seat: Name | None = None) -> GateAnswer:
    """Whether a seat passes a gate now. Go ahead only on status 200 with `passes` true."""
    answer = await gates.ask(runtime.vault, caller, gate, seat)
    return {
        "gate": answer.gate,
        "class": answer.needs.action_class,
        "level": answer.needs.level,
        "seat": answer.seat,
        "passes": answer.passes,
        "why": answer.why,
    }


def _card(card: scorecards.Scorecard) -> ScorecardView:
    seat = card.seat
    return {"seat": seat.name, "reference": seat.reference, "whole": card.whole, "classes": card.classes}


def _event(happened: history.Happened) -> EventView:
    return {
        "time": happened.time,
        "event": happened.event,
        "class": happened.action_class,
        "weight": happened.weight,
        "seat": happened.seat,
        "by": happened.by,
        "partition": happened.partition,
        "note": happened.note,
        "level": happened.level,
        "until": happened.until,
        "reason": happened.reason,
    }
