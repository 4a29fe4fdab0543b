"""The console as an application: its pages, its files, and the way from `/` to the page that suits."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from gateway.auth.browser import SIGN_OUT
from gateway.console import (
    activity,
    audit,
    choices,
    connect,
    decisions,
    entrance,
    layers,
    memory,
    notes,
    policy,
    privacy,
    prose,
    review,
    rollback,
    sections,
    trust,
    upkeep,
    walls,
    walls_keys,
    walls_people,
)
from gateway.console.flash import Flashes
from gateway.console.visit import Console, Visit
from gateway.pages import wording
from gateway.pages.site import HEADERS, Pages
from gateway.problems import FAILED, plain_problem
from gateway.runtime import Runtime
from tenants.errors import KeepgateError
from tenants.firewall.lineage import crossing


def build_console(runtime: Runtime) -> Starlette:
    pages = Pages(runtime.public_url, "gateway.console")
    pages.environment.globals.update(sign_out_url=pages.url(SIGN_OUT), choices=choices, crossing=crossing)
    pages.environment.filters.update(
        prose=prose.render, verbatim=prose.verbatim, said=prose.said, excerpt=prose.excerpt
    )
    pages.environment.tests.update(hiding=wording.has_unseen)
    app = Starlette(
        routes=[
            Route("/", _start),
            entrance.page("", _home),
            entrance.page("/", _home),
            *review.routes,
            *decisions.routes,
            *memory.routes,
            *notes.routes,
            *layers.routes,
            *rollback.routes,
            *upkeep.routes,
            *walls.routes,
            *walls_people.routes,
            *walls_keys.routes,
            *trust.routes,
            *policy.routes,
            *privacy.routes,
            *activity.routes,
            *audit.routes,
            *connect.routes,
            *pages.static_routes(),
        ],
        exception_handlers={KeepgateError: _refuse, HTTPException: _no_page, Exception: _fail},
    )
    app.router.redirect_slashes = False
    app.state.console = Console(runtime, pages, Flashes(runtime.vault.keyring, runtime.public_url))
    return app


async def _start(request: Request) -> Response:
    console, person = Console.of(request), await entrance.signed_in(request)
    tenants = [each.tenant for each in await console.runtime.gate.tenants_for(person.identity)]
    if len(tenants) == 1:
        return RedirectResponse(console.pages.url(f"/t/{tenants[0].id}"), 303, HEADERS)
    return console.pages.render(
        "tenants.html",
        status=200 if tenants else 403,
        tenants=tenants,
        label=person.identity.label,
        csrf=entrance.csrf_field(person),
    )


async def _home(visit: Visit) -> Response:
    return visit.redirect(visit.at(f"/{sections.home_of(visit.who)}"))


async def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, KeepgateError)
    return entrance.refuse(request, error)


async def _fail(request: Request, _: Exception) -> Response:
    return entrance.refuse(request, KeepgateError(FAILED))


async def _no_page(request: Request, error: Exception) -> Response:
    """Every path that no door has ends here, so programs come by as well as people."""
    assert isinstance(error, HTTPException)
    status, pages = error.status_code, Console.of(request).pages
    message = "Nothing at this address answers that request. Check the address."
    if "text/html" not in request.headers.get("accept", ""):
        return plain_problem(
            status, "not_found" if status == 404 else "invalid", message, dict(error.headers or {})
        )
    link = {"link": pages.url("/"), "link_text": "Go to the start"}
    return pages.render(
        "message.html", status=status, leaves=False, heading="No such page", message=message, **link
    )
