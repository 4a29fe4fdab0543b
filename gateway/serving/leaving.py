"""A replica on its way out: it goes on serving, and tells whoever routes to it to look elsewhere."""

import math
import time

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.problems import problem
from tenants.errors import Unavailable

_KEY = "keepgate.leaving"


class Leaving:
    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app, self._probes = app, ("/readyz", f"{prefix}/readyz")
        self.begun = False
        # On the monotonic clock.
        self.waits_end_at = math.inf

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[_KEY] = self
        if not self.begun or scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def last_on_its_connection(message: Message) -> None:
            # A proxy that kept the connection could send a call down it just as we close it.
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Connection"] = "close"
            await send(message)

        unready = scope["path"] in self._probes
        app = problem(Unavailable("This replica is stopping.")) if unready else self._app
        return await app(scope, receive, last_on_its_connection)


def is_out_of_time(scope: Scope) -> bool:
    """Whether a call that waits for a person must end now, for the replica to stop when it should."""
    return _KEY in scope and time.monotonic() >= scope[_KEY].waits_end_at
