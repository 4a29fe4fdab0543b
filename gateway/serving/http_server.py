"""Uvicorn, made to stop without failing a call: unready first, then drained, and never late."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

import uvicorn
from sse_starlette.sse import AppStatus
from starlette.types import ASGIApp

from gateway.serving.leaving import Leaving
from gateway.settings import Settings

logger = logging.getLogger(__name__)

# Longer than a proxy's usual minute, so that it is the proxy that closes an idle connection.
KEEP_ALIVE_SECONDS = 75
# For the last files and the last telemetry, after the drain.
CLOSING_SECONDS = 8
# For a call to arrive on a connection that was made just before the port closed.
_ARRIVAL_SECONDS = 0.5
# For a call whose form is withdrawn to say so.
_LAST_WORD_SECONDS = 3


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, settings: Settings, ready: Callable[[], None]) -> None:
        self._leaving = Leaving(app, unquote(urlsplit(settings.needed("public_url")).path))
        self._ready = ready
        self._unready_seconds, self._drain_seconds = settings.unready_time(), settings.drain_seconds
        super().__init__(
            uvicorn.Config(
                self._leaving,
                log_config=None,
                # A path can hold a note's slug, which is part of its text.
                access_log=False,
                server_header=False,
                proxy_headers=False,
                ws="none",
                lifespan="on",
                timeout_keep_alive=KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=settings.drain_seconds,
            )
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            # What is loaded by now lives for good, and the collector need not walk it again.
            gc.freeze()
            self._ready()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's own raises the signal again once it has drained, which would cut our closing short."""
        before = {
            number: signal.signal(number, self.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGINT:
            # Someone at a terminal has no proxy to wait for, and asks twice only to stop waiting at all.
            self._unready_seconds, self.force_exit = 0, self._leaving.begun
        self._leaving.begun = True

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._leaving.begun

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        logger.info(
            "Stopping: unready for %d seconds, then draining for at most %d",
            self._unready_seconds,
            self._drain_seconds,
        )
        _exit_after(self._unready_seconds + self._drain_seconds + CLOSING_SECONDS)
        began = time.monotonic()
        while time.monotonic() < began + self._unready_seconds:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        # A form's answer can still come through another replica, if there is a proxy to take it there.
        patience = self._drain_seconds - _LAST_WORD_SECONDS if self._unready_seconds else 0
        self._leaving.waits_end_at = time.monotonic() + patience
        if self._unready_seconds:
            await self._close_ports(sockets or [])
            await asyncio.sleep(_ARRIVAL_SECONDS)
        # Ends the event streams that only listen. Their clients open them again elsewhere.
        self.should_exit = AppStatus.should_exit = True
        await super().shutdown(sockets)

    async def _close_ports(self, listeners: list[socket.socket]) -> None:
        """Closing a port resets the connections that wait in its backlog, so those are taken first."""
        taken = []
        for listener, server in zip(listeners, self.servers, strict=True):
            listener.setblocking(False)
            with suppress(OSError):
                while True:
                    taken.append(listener.accept()[0])
            server.close()
        for connection in taken:
            with suppress(OSError):
                await asyncio.get_running_loop().connect_accepted_socket(self._protocol, connection)

    def _protocol(self) -> asyncio.Protocol:
        kind: Any = self.config.http_protocol_class
        made: asyncio.Protocol = kind(self.config, self.server_state, self.lifespan.state)
        return made


def _exit_after(seconds: float) -> None:
    """A thread on a hung volume cannot be cancelled. All that was acknowledged is in the database."""

    def leave() -> None:
        logger.warning("Stopped with work unfinished. Any replica will write the files that are due.")
        os._exit(0)

    timer = threading.Timer(seconds, leave)
    timer.daemon = True
    timer.start()
