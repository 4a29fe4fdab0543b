"""What the sign-in and consent pages share: their templates, forms and refusals."""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from gateway.pages.site import HEADERS, Pages
from gateway.problems import status_of
from gateway.serving import guard
from tenants.errors import Invalid, KeepgateError

Fields = ImmutableMultiDict[str, str]
Handler = Callable[[Request], Awaitable[Response]]

_MAX_FIELDS = 64


def page_route(pages: Pages, path: str, handler: Handler, *methods: str) -> Route:
    """A route whose refusals are pages too."""

    async def answer(request: Request) -> Response:
        try:
            return await handler(request)
        except KeepgateError as error:
            status = status_of(error)
            heading = "Sign-in is not available" if status >= 500 else "That did not work"
            return pages.render("message.html", status=status, heading=heading, message=error.message)

    return Route(path, answer, methods=list(methods))


def see(url: str) -> Response:
    return RedirectResponse(url, 303, HEADERS)


def form_of(request: Request) -> Fields:
    return _fields(request.scope[guard.BODY])


def query_of(request: Request) -> Fields:
    return _fields(request.scope["query_string"])


def _fields(encoded: bytes) -> Fields:
    """A field with no value counts as left out, as OAuth has it."""
    try:
        fields = parse_qsl(encoded.decode(), errors="strict", max_num_fields=_MAX_FIELDS)
    except ValueError:
        raise Invalid(
            "The request's fields cannot be read. Send a short, URL-encoded form in UTF-8."
        ) from None
    if any("\0" in value for _, value in fields):
        raise Invalid("A field of the request holds a NUL character. Take it out.")
    return ImmutableMultiDict(fields)
