"""`/metrics` in Prometheus text, on a port that serves nothing else."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.serving.guard import Guard
from gateway.telemetry import series


class Scrape:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self.reader = PrometheusMetricReader(
            scope_info_enabled=False, registry=self._registry, cardinality_limits=series.sdk_limits()
        )
        # The reader hands over through one queue, so two scrapes at once would take each other's samples.
        # And malloc keeps what a scrape has freed for the thread that ran it, so it is always the same one.
        self._thread = ThreadPoolExecutor(1, "scrape")

    def beside(self, main: ASGIApp, port: int, *, loopback_only: bool) -> ASGIApp:
        """An application that is `/metrics` on `port`, and `main` on any other."""
        routes = Router([Route("/metrics", self._answer)], redirect_slashes=False)
        metrics = Guard(routes, (), loopback_only=loopback_only)

        async def by_port(scope: Scope, receive: Receive, send: Send) -> None:
            server = scope.get("server")
            await (metrics if server and server[1] == port else main)(scope, receive, send)

        return by_port

    async def _answer(self, _: Request) -> Response:
        text = await asyncio.get_running_loop().run_in_executor(self._thread, generate_latest, self._registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
