"""A report and a dream, as MCP and the REST API both give them."""

from collections.abc import Sequence
from typing import NotRequired

from typing_extensions import TypedDict

from gateway import links
from tenants.note import timestamp
from tenants.principal import Principal
from tenants.upkeep.dreams.results import Dream, Proposal, Summary
from tenants.upkeep.evaluation.reports import Finding, Point, Report, Scored
from tenants.upkeep.runs.rows import Part


class PartView(TypedDict):
    rule: str
    title: str
    points: float
    weight: int
    found: int
    of: int
    fix: NotRequired[str]


class FindingView(TypedDict):
    rule: str
    partition: str
    # A note's id (to an agent, its handle), or the store that is empty.
    note: NotRequired[str]
    store: NotRequired[str]
    title: NotRequired[str]
    why: str


class QuestionView(TypedDict):
    query: str
    partitions: list[str]
    times: int
    last_asked: str


class PointView(TypedDict):
    report: str
    time: str
    score: float
    notes: int


class Before(TypedDict):
    run: str
    time: str
    notes: int
    score: float
    parts: list[PartView]


class Remark(TypedDict):
    note: str
    remark: str


class Usage(TypedDict):
    # `provider`, `sampling` or `agent`. The last two's tokens are estimates.
    routes: list[str]
    model: str | None
    input_tokens: int
    output_tokens: int
    cost: float


class Positioned(TypedDict):
    # The ledger's size as the run began. Only for a person: it moves with all that happens behind a wall.
    position: NotRequired[int]


class Scorecard(Positioned):
    report: str
    state: str
    scope: list[str]
    time: str
    notes: int | None
    score: float | None
    parts: list[PartView]
    before: Before | None
    findings: list[FindingView]
    trend: list[PointView]
    notices: list[str]


class ReportView(Scorecard):
    unanswered: list[QuestionView]
    remarks: list[Remark]
    usage: Usage | None
    exchanges: list[str]


class ProposalView(TypedDict):
    note: str
    kind: str
    status: str
    partition: str
    title: NotRequired[str]
    sources: list[str]
    similarity: float | None


class RunView(Positioned):
    run: str
    mode: str
    state: str
    scope: list[str]
    time: str
    score_before: float | None


class ListedRun(RunView):
    proposals: int


class DreamView(RunView):
    # Once the proposals that still wait are kept too.
    score_after: float | None
    proposals: list[ProposalView]
    notices: list[str]
    usage: Usage | None
    review: str
    # With `debug_llm`, for the person who asked.
    exchanges: list[str]


def scorecard(who: Principal, found: Report) -> Scorecard:
    now, then = found.scored, found.before
    return {
        "report": found.id,
        "state": found.state,
        "scope": found.scope,
        "time": timestamp(found.time),
        **_position(who, found.position),
        "notes": now.notes if now else None,
        "score": now.score if now else None,
        "parts": _parts(now) if now else [],
        "before": _before(then) if then else None,
        "findings": [*map(_finding, found.findings)],
        "trend": [*map(point, found.trend)],
        "notices": found.notices,
    }


def report(who: Principal, found: Report) -> ReportView:
    return {
        **scorecard(who, found),
        "unanswered": [
            {"query": q.query, "partitions": q.partitions, "times": q.times, "last_asked": str(q.last_asked)}
            for q in found.questions
        ],
        "remarks": [{"note": handle, "remark": remark} for handle, remark in found.remarks],
        "usage": usage(found.rows),
        "exchanges": found.exchanges,
    }


def point(each: Point) -> PointView:
    return {"report": each.id, "time": timestamp(each.time), "score": each.score, "notes": each.notes}


def dream(who: Principal, found: Dream, public_url: str) -> DreamView:
    return {
        **_run(who, found.summary),
        "score_after": found.after.score if found.after else None,
        "proposals": [_proposal(who, each) for each in found.proposals],
        "notices": found.notices,
        "usage": usage(found.rows),
        "review": links.dream(public_url, who.tenant.id, found.summary.id),
        "exchanges": found.exchanges,
    }


def listed(who: Principal, run: Summary) -> ListedRun:
    return {**_run(who, run), "proposals": run.proposals}


def usage(parts: Sequence[Part]) -> Usage | None:
    if not (routes := sorted({part.route for part in parts if part.route})):
        return None
    return {
        "routes": [*routes],
        "model": next((part.model for part in parts if part.model), None),
        "input_tokens": sum(part.input_tokens for part in parts),
        "output_tokens": sum(part.output_tokens for part in parts),
        "cost": round(sum(part.cost for part in parts), 6),
    }


def _position(who: Principal, position: int) -> Positioned:
    return {"position": position} if who.in_person else {}


def _run(who: Principal, run: Summary) -> RunView:
    return {
        "run": run.id,
        "mode": run.mode,
        "state": run.state,
        "scope": run.scope,
        "time": timestamp(run.time),
        **_position(who, run.position),
        "score_before": run.score_before,
    }


def _before(then: Scored) -> Before:
    time = timestamp(then.time)
    return {"run": then.id, "time": time, "notes": then.notes, "score": then.score, "parts": _parts(then)}


def _parts(scored: Scored) -> list[PartView]:
    views: list[PartView] = []
    for part in scored.parts:
        view: PartView = {
            "rule": part.rule,
            "title": part.title,
            "points": part.points,
            "weight": part.weight,
            "found": part.found,
            "of": part.of,
        }
        views.append(view | {"fix": part.fix} if part.found else view)
    return views


def _finding(each: Finding) -> FindingView:
    view: FindingView = {"rule": each.rule, "partition": each.partition, "why": each.why}
    if each.card:
        return view | {"note": each.card.id, "title": each.card.title}
    return view | {"store": each.subject} if each.rule == "coverage" else view | {"note": each.subject}


def _proposal(who: Principal, each: Proposal) -> ProposalView:
    view: ProposalView = {
        "note": each.card.id if who.in_person else each.card.handle,
        "kind": each.kind,
        "status": each.status,
        "partition": who.tenant.partition_names[each.card.partition_id],
        "sources": each.sources,
        "similarity": each.similarity,
    }
    return view | {"title": each.card.title} if who.in_person else view
