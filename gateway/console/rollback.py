"""A note's lineage with who was served it, and a rollback with its preview."""

from starlette.responses import Response

from gateway.console import lineage_graph
from gateway.console.entrance import action, page
from gateway.console.visit import Visit
from gateway.plurals import count
from tenants import inputs
from tenants.errors import KeepgateError, Unavailable
from tenants.inputs import Reason
from tenants.recall import trace
from tenants.rollback import withdrawal
from tenants.rollback.plan import OBSTACLES
from tenants.rollback.selection import Selection
from tenants.tenant import Door
from tenants.times import exactly


class Why(inputs.Input):
    reason: Reason


async def lineage(visit: Visit) -> Response:
    found = await trace.trace(visit.vault, visit.who, visit.param("handle"))
    return await visit.render(
        "lineage.html",
        section="memory" if found.subject.note.kept_at else "review",
        trace=found,
        graph=lineage_graph.draw(found.line),
        cards={each.note.handle: each.note for each in found.line},
    )


async def preview(visit: Visit) -> Response:
    asked = _filled({name: visit.param(name) for name in Selection.model_fields})
    # A link that names only a seat or a source fills the form in.
    sent = "note" in asked or "run" in asked or "since" in visit.request.query_params
    return await _page(visit, asked, sent=sent)


async def roll_back(visit: Visit) -> Response:
    asked = _filled({name: visit.field(name) for name in Selection.model_fields})
    try:
        selection = inputs.parse(Selection, asked)
        reason = inputs.parse(Why, {"reason": visit.field("reason")}).reason
        done = await withdrawal.roll_back(
            visit.vault, visit.who, selection, visit.field("preview"), reason, Door.CONSOLE
        )
    except KeepgateError as error:
        return await _page(visit, asked, sent=True, error=error)
    plan = done.plan
    said = (
        f"Withdrew {count(len(plan.withdraw), 'note')} and restored {count(len(plan.restore), 'note')}. "
        f"{count(plan.seats, 'seat')} will be told."
    )
    if plan.remaining:
        return visit.redirect(visit.at("/rollback", **asked), f"{said} The next round is below.", "warn")
    if selection.run:
        return visit.redirect(visit.at("/upkeep"), said)
    if selection.note:
        return visit.redirect(visit.at(f"/notes/{plan.selected.handles[0]}/lineage"), said)
    return visit.redirect(visit.at("/rollback", **asked), said)


async def _page(
    visit: Visit, asked: dict[str, str], *, sent: bool, error: KeepgateError | None = None
) -> Response:
    """After a conflict it shows the plan as it now is, with the reason that was typed."""
    plan, pinned = None, asked
    try:
        if sent:
            plan = await withdrawal.preview(visit.vault, visit.who, inputs.parse(Selection, asked))
            period = {"since": exactly(plan.selected.since), "until": exactly(plan.selected.until)}
            pinned = asked | {name: time for name, time in period.items() if time}
    except Unavailable:
        raise
    except KeepgateError as refusal:
        error = refusal
    return await visit.render_form(
        "rollback.html",
        error,
        section="memory",
        asked=asked,
        pinned=pinned,
        plan=plan,
        reason=visit.field("reason"),
        obstacles=OBSTACLES,
    )


def _filled(fields: dict[str, str]) -> dict[str, str]:
    return {name: value.strip() for name, value in fields.items() if value.strip()}


routes = [
    page("/notes/{handle}/lineage", lineage),
    page("/rollback", preview),
    action("/rollback", roll_back),
]
