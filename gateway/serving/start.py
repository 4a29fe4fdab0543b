"""Running the application until it is told to stop."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeVar

from joserfc.jwk import KeySet

from gateway.app import build_app
from gateway.installation import open_vault
from gateway.models.loading import loading
from gateway.serving import open_files
from gateway.serving.http_server import HttpServer
from gateway.serving.readiness import Readiness
from gateway.settings import DEFAULT_METRICS_PORT, REQUIRED_TO_SERVE, Settings
from gateway.telemetry import exports, logs
from gateway.telemetry.wiring import observed
from tenants.directory.apply import apply
from tenants.directory.config import Config
from tenants.directory.config_file import read_config
from tenants.directory.identity import Provider
from tenants.errors import Misconfigured

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


def serve(settings: Settings) -> None:
    settings.require(*REQUIRED_TO_SERVE)
    config = read_config(settings.config) if settings.config else None
    host, port = settings.address()
    with listen(host, port) as listener:
        announce = partial(logger.info, "Serving %s on %s port %d", settings.public_url, host, port)
        provider = settings.default_provider()
        run(run_gateway(settings, listener, provider, config, announce, metrics_port=DEFAULT_METRICS_PORT))


def listen(host: str, port: int, setting: str = "--port") -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Misconfigured(
            f"Cannot listen on {host} port {port}: {cause}. Choose another with {setting}."
        ) from None


def listen_for_scrapes(
    host: str, chosen: int | None, default: int
) -> AbstractContextManager[socket.socket | None]:
    """A port that the operator chose must be free. The default may be another program's."""
    port = default if chosen is None else chosen
    if not port:
        return nullcontext()
    if exports.disabled(os.environ):
        logger.info("There is no /metrics, since OTEL_SDK_DISABLED is set.")
        return nullcontext()
    try:
        listener = listen(host, port, "KEEPGATE_METRICS_PORT")
    except Misconfigured as error:
        if chosen:
            raise
        logger.warning("There is no /metrics. %s", error.message)
        return nullcontext()
    logger.info("Serving /metrics on %s port %d", host, port)
    return listener


def run(work: Coroutine[Any, Any, Result]) -> Result:
    if sys.platform == "win32":
        return asyncio.run(work)
    import uvloop

    return uvloop.run(work)


async def run_gateway(
    settings: Settings,
    listener: socket.socket,
    provider: Provider,
    config: Config | None,
    ready: Callable[[], None],
    local_keys: KeySet | None = None,
    *,
    metrics_port: int = 0,
) -> None:
    """`metrics_port` is used if the settings name none."""
    logs.configure(settings.log_level, settings.log_format)
    open_files.raise_limit()
    exports.read_files()
    with listen_for_scrapes(listener.getsockname()[0], settings.metrics_port, metrics_port) as scraped:
        async with open_vault(settings, checked=False, timed=True) as vault:
            readiness = Readiness(vault, partial(apply, vault, config) if config else None)
            await readiness.start()
            app = build_app(settings, vault, readiness, provider, local_keys)
            port = scraped.getsockname()[1] if scraped else None
            local, url = local_keys is not None, settings.needed("public_url")
            with observed(
                app, vault, port, local=local, public_url=url, tenants=settings.metrics_tenants
            ) as app:
                async with loading(vault.models, settings):
                    sockets = [listener, scraped] if scraped else [listener]
                    await HttpServer(app, settings, ready).serve(sockets)
