"""The Policy page: the editor, a replay of the draft over past writes, and every version."""

from starlette.responses import Response

from gateway.console.entrance import action, page
from gateway.console.visit import Visit
from tenants import inputs
from tenants.directory import policies
from tenants.errors import Conflict, Denied, Invalid, KeepgateError
from tenants.notes import replay

CHANGES_SHOWN = 100


class Which(inputs.Input):
    version: policies.VersionNumber | None = None


async def editor(visit: Visit) -> Response:
    version = inputs.parse(Which, {"version": visit.param("version") or None}).version
    opened = await policies.show(visit.vault, visit.who, version)
    return await _page(visit, opened.text, opened=opened)


async def try_draft(visit: Visit) -> Response:
    text = visit.field("text")
    try:
        asked = inputs.parse(replay.Replay, {"text": text, "cursor": visit.field("cursor")})
        checked = await policies.check(visit.vault, visit.who, asked)
        replayed = await replay.replay(visit.vault, visit.who, asked)
    except Invalid as error:
        return await _page(visit, text, error=error)
    return await _page(visit, text, checked=checked, replayed=replayed, older=bool(asked.cursor))


async def save(visit: Visit) -> Response:
    text = visit.field("text")
    try:
        new = inputs.parse(policies.NewPolicy, {"text": text, "after": visit.field("after")})
        saved = await policies.set_policy(visit.vault, visit.who, new)
    except (Invalid, Conflict, Denied) as error:
        # The draft comes back as it was sent, so that a refusal loses no work.
        return await _page(visit, text, error=error)
    await visit.runtime.roster.current(max_age=0)
    said = f"Saved as version {saved.version}. It holds on every connection within 5 seconds."
    said = " ".join([said if saved.saved else "There was nothing to change.", *saved.warnings[:3]])
    return visit.redirect(visit.at("/policy"), said, "warn" if saved.warnings else "good")


async def _page(visit: Visit, text: str, error: KeepgateError | None = None, **shown: object) -> Response:
    current = await policies.show(visit.vault, visit.who)
    # Once told of a colleague's version, the admin may save over it.
    stale = visit.field("after") and not isinstance(error, Conflict)
    return await visit.render_form(
        "policy.html",
        error,
        text=text,
        current=current,
        after=visit.field("after") if stale else current.version,
        versions=await policies.versions(visit.vault, visit.who),
        most=CHANGES_SHOWN,
        **{"opened": None, "checked": None, "replayed": None, "older": False} | shown,
    )


routes = [page("/policy", editor), action("/policy/replay", try_draft), action("/policy/save", save)]
