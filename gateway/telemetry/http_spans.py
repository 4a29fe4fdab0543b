"""A span and a duration for each HTTP request, by its route's template: a path can hold a note's slug."""

import time
from functools import cache
from http import HTTPMethod

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from opentelemetry.trace import NoOpTracer, SpanKind, StatusCode
from starlette.datastructures import Headers
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.serving.readiness import PROBES
from gateway.telemetry.calls import FAILED, KEY, OTHER, TENANT, Calls, callers_trace

_METHOD, _ROUTE, _STATUS = "http.request.method", "http.route", "http.response.status_code"
_NO_SPANS = NoOpTracer()


class Observed:
    """It goes around the whole application, so that it also sees what is refused before any door."""

    def __init__(self, app: ASGIApp, calls: Calls, prefix: str) -> None:
        self._app, self._calls, self._prefix = app, calls, prefix
        # A proxy may leave the public URL's path in front, or strip it.
        self._probes = {f"{start}{probe}" for start in ("", prefix) for probe in PROBES}
        self._mcp = ("/mcp/", f"{prefix}/mcp/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in self._probes:
            return await self._app(scope, receive, send)
        scope[KEY] = self._calls
        known = scope["method"] in HTTPMethod.__members__
        verb = scope["method"] if known else "HTTP"
        facts: dict[str, str | int] = {_METHOD: verb if known else OTHER, "url.scheme": scope["scheme"]}

        async def watched(message: Message) -> None:
            if message["type"] == "http.response.start":
                facts[_STATUS] = message["status"]
                if message["status"] >= 500:
                    facts["error.type"] = str(message["status"])
            await send(message)

        # An MCP message has a span of its own.
        tracer = _NO_SPANS if f"{scope['path']}/".startswith(self._mcp) else self._calls.tracer
        parent = callers_trace(Headers(scope=scope).get("traceparent"))
        path = f"{scope['path']}/"
        path = path.removeprefix(self._prefix) if path.startswith(f"{self._prefix}/") else path
        started = time.perf_counter()
        with tracer.start_as_current_span(
            verb, parent, SpanKind.SERVER, facts, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                return await self._app(scope, receive, watched)
            except Exception as error:
                facts.setdefault("error.type", type(error).__qualname__)
                scope[FAILED] = True
                raise
            finally:
                if route := _template(scope):
                    facts[_ROUTE] = route
                    span.update_name(f"{verb} {route}")
                if TENANT in scope:
                    facts[TENANT] = scope[TENANT]
                if "error.type" in facts:
                    span.set_status(StatusCode.ERROR)
                span.set_attributes(facts)
                self._calls.http_duration.record(time.perf_counter() - started, facts)
                # A client that hung up before any answer has no outcome.
                if _STATUS in facts or scope.get(FAILED):
                    self._calls.outcomes.count(
                        path, int(facts.get(_STATUS, 500)), failed=bool(scope.get(FAILED))
                    )


def _template(scope: Scope) -> str | None:
    route, app = scope.get("route"), scope.get("app")
    if not isinstance(route, Route):
        return None
    if not isinstance(app, FastAPI):
        return route.path_format
    # The root path is where the API is mounted, which is a fixed prefix.
    within = _templates(app).get(id(route))
    return within and f"{scope['root_path']}{within}"


@cache
def _templates(api: FastAPI) -> dict[int, str | None]:
    """A route of an included router does not know the prefix that it was included under."""
    return {id(route.original_route): route.path_format for route in iter_route_contexts(api.routes)}
