"""What every request must pass before any door sees it: its origin, its host and its size."""

import json
import logging
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.auth.resources import origin_of
from gateway.client.addresses import is_loopback
from gateway.problems import failure, problem_at
from gateway.telemetry import logs
from tenants import limits
from tenants.errors import Denied, KeepgateError, OverLimit, TooLarge

logger = logging.getLogger(__name__)

# The key in a request's scope under which its body lies, read and within the limits.
BODY = "keepgate.body"
# Enough for a client to finish sending a body that is somewhat too large, and so to hear why it failed.
_DRAINED_BYTES = 16 * limits.REQUEST_BYTES


class Guard:
    """`prefix` is the public URL's path. Any origin may reach a path that `is_public`: it heeds no cookie."""

    def __init__(
        self,
        app: ASGIApp,
        origins: Collection[str],
        *,
        loopback_only: bool,
        prefix: str = "",
        is_public: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._app, self._prefix, self._is_public = app, prefix, is_public
        self._origins = {origin_of(origin) for origin in origins}
        self._loopback_only = loopback_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Some proxies strip the prefix, and some pass it on.
        if self._prefix and f"{scope['path']}/".startswith(f"{self._prefix}/"):
            scope["path"] = scope["path"].removeprefix(self._prefix) or "/"
        headers = Headers(scope=scope)
        logs.about_request(headers.get("traceparent"))
        try:
            self._check_sender(headers, scope["path"])
            body = await _read(headers, receive)
            if body is None:
                return None
            _check_depth(body)
        except KeepgateError as error:
            return await problem_at(scope["path"], error)(scope, receive, send)
        scope[BODY] = body
        answered = finished = False

        async def watched(message: Message) -> None:
            nonlocal answered, finished
            answered = True
            finished = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        try:
            await self._app(scope, replay(body, receive), watched)
        except Exception:
            logger.exception("A request failed")
            if finished:
                return None
            if answered:
                # The server closes the connection, so that half an answer is not taken for a whole one.
                raise
            await failure()(scope, receive, send)
        finally:
            # The server keeps a connection's last scope for as long as the connection stays open.
            del scope[BODY]
        return None

    def _check_sender(self, headers: Headers, path: str) -> None:
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in self._origins and not self._is_public(path):
            raise Denied("Requests from that web origin are refused. KEEPGATE_ALLOWED_ORIGINS can allow it.")
        # A page can point a name of its own at loopback, and a browser then takes us for that page's site.
        if self._loopback_only and not is_loopback(_host(headers.get("host", ""))):
            raise Denied("A local gateway answers only at localhost or 127.0.0.1.")


def replay(body: bytes, receive: Receive) -> Receive:
    """A channel that gives `body`, and after it whatever `receive` gives."""
    waiting = [{"type": "http.request", "body": body, "more_body": False}]

    async def replayed() -> Message:
        return waiting.pop() if waiting else await receive()

    return replayed


def _host(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


async def _read(headers: Headers, receive: Receive) -> bytes | None:
    """The whole body, or None if the client has hung up."""
    declared = headers.get("content-length", "0")
    size = int(declared) if declared.isdecimal() and len(declared) < 20 else 0
    chunks, read = [], 0
    more = size <= (limits.REQUEST_BYTES if "expect" in headers else _DRAINED_BYTES)
    while more and read <= _DRAINED_BYTES:
        message = await receive()
        if message["type"] != "http.request":
            return None
        read += len(message.get("body", b""))
        if read <= limits.REQUEST_BYTES:
            chunks.append(message.get("body", b""))
        more = message.get("more_body", False)
    if max(size, read) > limits.REQUEST_BYTES:
        raise TooLarge(
            f"The request body is over the limit of 1 MiB ({limits.REQUEST_BYTES:,} bytes). "
            "Send less at once."
        )
    return b"".join(chunks)


def _check_depth(body: bytes) -> None:
    if body.count(b"{") + body.count(b"[") <= limits.JSON_DEPTH:
        return
    too_deep = OverLimit(f"The request's JSON depth is over the limit of {limits.JSON_DEPTH}. Flatten it.")
    try:
        level = [json.loads(body)]
    except RecursionError:
        raise too_deep from None
    except ValueError:
        # The door says what is wrong with it, in its own protocol.
        return
    for _ in range(limits.JSON_DEPTH):
        inside = (
            value.values() if isinstance(value, dict) else value
            for value in level
            if isinstance(value, dict | list)
        )
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
    if level:
        raise too_deep
