"""Errors as HTTP answers, in the form of RFC 9457."""

from http import HTTPStatus

from authlib.oauth2.rfc6750 import InsufficientScopeError, InvalidTokenError
from starlette.responses import JSONResponse

from gateway.auth.tokens import NoCredential
from tenants import errors
from tenants.errors import KeepgateError

MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = 2
# An unforeseen error's own words can quote a note.
FAILED = "The gateway failed. Its log has the cause."
_INVALID_REQUEST = -32600

_STATUSES: dict[type[KeepgateError], int] = {
    errors.Invalid: 400,
    errors.Unauthenticated: 401,
    errors.Denied: 403,
    errors.ScopeWall: 403,
    errors.NeedsStrongerYes: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.Blocked: 422,
    errors.RateLimited: 429,
    errors.Unavailable: 503,
    errors.Misconfigured: 503,
}


def problem(error: KeepgateError) -> JSONResponse:
    status = status_of(error)
    return plain_problem(status, error.code, error.message, _headers(error, status, None))


def rpc_problem(error: KeepgateError, resource_metadata: str | None = None) -> JSONResponse:
    """For the MCP endpoint, whose clients show their user only a JSON-RPC error's message.

    `resource_metadata` is where a client that is refused can learn how to get a token.
    """
    status = status_of(error)
    said = {"code": _INVALID_REQUEST, "message": error.message, "data": {"code": error.code}}
    return JSONResponse(
        {"jsonrpc": "2.0", "id": None, "error": said}, status, _headers(error, status, resource_metadata)
    )


def problem_at(path: str, error: KeepgateError) -> JSONResponse:
    """For a request that is refused before any door sees it, in the form that its door would use."""
    return rpc_problem(error) if path.split("/")[1:2] == ["mcp"] else problem(error)


def failure() -> JSONResponse:
    return plain_problem(500, "internal", FAILED)


def status_of(error: KeepgateError) -> int:
    return next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)


def plain_problem(status: int, code: str, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "code": code,
    }
    return JSONResponse(body, status, headers, MEDIA_TYPE)


def _headers(error: KeepgateError, status: int, resource_metadata: str | None) -> dict[str, str]:
    if status in (429, 503):
        return {"Retry-After": str(getattr(error, "retry_after", RETRY_SECONDS))}
    if status == 401 or (status == 403 and resource_metadata):
        return {"WWW-Authenticate": _challenge(error, resource_metadata)}
    return {}


def _challenge(error: KeepgateError, resource_metadata: str | None) -> str:
    attributes = {"resource_metadata": resource_metadata} if resource_metadata else {}
    if isinstance(error, NoCredential):
        return f'Bearer resource_metadata="{resource_metadata}"' if resource_metadata else "Bearer"
    kind = InvalidTokenError if isinstance(error, errors.Unauthenticated) else InsufficientScopeError
    description = "".join(c for c in error.message if " " <= c <= "~" and c not in '"\\')
    return dict(kind(description, extra_attributes=attributes).get_headers())["WWW-Authenticate"]
