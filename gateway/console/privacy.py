"""The Privacy page: a request about one person, and the erasure of one note. No term is ever in a URL."""

from starlette.responses import Response, StreamingResponse

from gateway.console.entrance import action, page
from gateway.console.visit import Visit
from gateway.pages.site import HEADERS
from tenants import inputs
from tenants.erasure import erase, portable, register, subject
from tenants.errors import Conflict, Invalid, KeepgateError, NotFound
from tenants.inputs import Why
from tenants.tenant import Door

ERASURES_SHOWN = 25


class Reason(inputs.Input):
    reason: Why


async def privacy(visit: Visit) -> Response:
    return await _page(visit)


async def find(visit: Visit) -> Response:
    try:
        return await _page(visit, found=await _found(visit))
    except (Invalid, Conflict) as error:
        return await _page(visit, error)


async def export(visit: Visit) -> Response:
    asked = inputs.parse(portable.Export, _asked(visit) | {"leave_out": visit.fields("leave_out")})
    lines = await portable.export(visit.vault, visit.who, asked, Door.CONSOLE)
    saved = {"Content-Disposition": 'attachment; filename="keepgate-subject.jsonl"'}
    return StreamingResponse(lines, media_type=portable.MEDIA_TYPE, headers={**HEADERS, **saved})


async def erase_subject(visit: Visit) -> Response:
    choice = {name: visit.fields(name) for name in ("leave_out", "include")}
    said = {name: visit.field(name) for name in ("preview", "reason")}
    try:
        _require_sure(visit)
        asked = inputs.parse(
            subject.Request, _asked(visit) | choice | said | {"mentions": bool(visit.field("mentions"))}
        )
        done = await subject.erase(visit.vault, visit.who, asked, Door.CONSOLE)
    except (Invalid, Conflict) as error:
        # What is found now comes back with the same choices, so that a refusal loses no work.
        return await _page(visit, error, found=await _found(visit))
    return await _page(visit, done=done)


async def preview_note(visit: Visit) -> Response:
    try:
        return await _page(visit, note=await erase.preview(visit.vault, visit.who, visit.field("note")))
    except NotFound as error:
        return await _page(visit, error)


async def erase_note(visit: Visit) -> Response:
    note = await erase.preview(visit.vault, visit.who, visit.field("note"))
    try:
        _require_sure(visit)
        reason = inputs.parse(Reason, {"reason": visit.field("reason")}).reason
    except Invalid as error:
        return await _page(visit, error, note=note)
    return await _page(
        visit, note=await erase.erase(visit.vault, visit.who, note.handle, reason, Door.CONSOLE)
    )


def _require_sure(visit: Visit) -> None:
    if not visit.field("sure"):
        raise Invalid("Tick the box to say that this cannot be undone. Nothing was erased.")


def _asked(visit: Visit) -> dict[str, object]:
    terms = [line for line in visit.field("terms").splitlines() if line.strip()]
    return {name: visit.field(name).strip() or None for name in ("person", "project")} | {"terms": terms}


async def _found(visit: Visit) -> subject.Found:
    asked = inputs.parse(subject.Subject, _asked(visit))
    return await subject.find(visit.vault, visit.who, asked, Door.CONSOLE)


async def _page(visit: Visit, error: KeepgateError | None = None, **shown: object) -> Response:
    return await visit.render_form(
        "privacy.html",
        error,
        sent=visit.field,
        ticked={*visit.fields("leave_out"), *visit.fields("include")},
        erasures=await register.erasures(visit.vault, visit.who, None, ERASURES_SHOWN),
        **{"found": None, "done": None, "note": None} | shown,
    )


routes = [
    page("/privacy", privacy),
    action("/privacy/find", find),
    action("/privacy/export", export),
    action("/privacy/erase", erase_subject),
    action("/privacy/note", preview_note),
    action("/privacy/note/erase", erase_note),
]
