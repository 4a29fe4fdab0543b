"""Answering one call as an event stream, on the revisions with a handshake.

The SDK cannot send a request when it keeps no session. So the question goes out here, ahead of the
SDK's own answer to the call, which then becomes the stream's last event.
"""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import anyio
from mcp import types
from sse_starlette import ServerSentEvent
from starlette.requests import Request
from starlette.types import Message, Send

from gateway.serving.leaving import is_out_of_time
from tenants.errors import OverLimit, Unavailable

MEDIA_TYPE = "text/event-stream"
WAITS_PER_REPLICA = 200
_LOOK_SECONDS = 0.25
_LOOKS_PER_SECOND = 100

_HEADERS = [
    (b"content-type", MEDIA_TYPE.encode()),
    (b"cache-control", b"no-store, no-transform"),
    # Or nginx would hold the question back until the call ends.
    (b"x-accel-buffering", b"no"),
]


class Waits:
    """The calls on this replica that wait for a person."""

    def __init__(self) -> None:
        self._count = 0

    @property
    def pause(self) -> float:
        """Seconds between two looks for an answer. With many waits it grows, to spare the database."""
        return max(_LOOK_SECONDS, self._count / _LOOKS_PER_SECOND)

    @contextmanager
    def one_more(self) -> Iterator[None]:
        if self._count >= WAITS_PER_REPLICA:
            raise OverLimit(
                f"This gateway has {WAITS_PER_REPLICA} forms open already. Try again in a minute."
            )
        self._count += 1
        try:
            yield
        finally:
            self._count -= 1


class Stream:
    """A request's response. It stays the SDK's plain JSON unless something is sent ahead of that."""

    def __init__(self, request: Request, send: Send, waits: Waits) -> None:
        self._scope, self._receive, self._send = request.scope, request.receive, send
        self.accepted = MEDIA_TYPE in request.headers.get("accept", "")
        self.waits = waits
        self._started = False
        self._hung_up = False
        self._answer = b""

    @property
    def over(self) -> bool:
        return self._hung_up or is_out_of_time(self._scope)

    async def request(
        self,
        request_id: str,
        method: str,
        params: dict[str, Any],
        is_settled: Callable[[], Awaitable[bool]],
        seconds: float,
    ) -> bool:
        """Send a request, and say whether it was settled in time. Its reply may reach another replica."""
        await self._send_ahead(
            types.JSONRPCRequest(jsonrpc="2.0", id=request_id, method=method, params=params)
        )
        deadline = time.monotonic() + seconds
        while not self.over and time.monotonic() < deadline:
            await self._pause()
            with suppress(Unavailable):
                if await is_settled():
                    return True
        return False

    async def withdraw(self, request_id: str) -> None:
        """So that the client takes down a question whose answer would no longer count."""
        cancel = {"requestId": request_id}
        await self._send_ahead(
            types.JSONRPCNotification(jsonrpc="2.0", method="notifications/cancelled", params=cancel)
        )

    async def _send_ahead(self, message: types.JSONRPCRequest | types.JSONRPCNotification) -> None:
        if not self._started:
            self._started = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        await self._write(_event(message.model_dump_json(by_alias=True, exclude_none=True)))

    async def _pause(self) -> None:
        """It ends early if the client hangs up. A comment keeps proxies from closing a quiet stream."""
        with anyio.move_on_after(self.waits.pause):
            while not self._hung_up:
                self._hung_up = (await self._receive())["type"] == "http.disconnect"
        await self._write(ServerSentEvent(comment="", sep="\n"))

    async def respond(self, message: Message) -> None:
        """What the SDK is given to send its response with."""
        if not self._started:
            await self._send(message)
        elif message["type"] == "http.response.body":
            self._answer += message.get("body", b"")
            if not message.get("more_body"):
                await self._write(_event(self._answer.decode()), last=True)

    async def _write(self, event: ServerSentEvent, *, last: bool = False) -> None:
        if not self._hung_up:
            await self._send({"type": "http.response.body", "body": event.encode(), "more_body": not last})


def _event(data: str) -> ServerSentEvent:
    return ServerSentEvent(data, event="message", sep="\n")
