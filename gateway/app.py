"""The application: every door on one port."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from urllib.parse import unquote, urlsplit

import httpx2
from joserfc.jwk import KeySet
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from gateway.api.app import PREFIX, build_api
from gateway.auth.access import AccessTokens
from gateway.auth.browser import Browser
from gateway.auth.gate import Gate
from gateway.auth.openid import Registration
from gateway.auth.providers import CALLBACK, Providers
from gateway.auth.resources import origin_of
from gateway.auth.sign_ins import SignIns
from gateway.auth.tokens import TokenVerifier
from gateway.console.app import build_console
from gateway.llm.provider import configured
from gateway.mcp.endpoint import Endpoint
from gateway.oauth.clients import Clients
from gateway.oauth.paths import is_public
from gateway.oauth.routes import clear_forever, oauth_routes
from gateway.outbound import PublicOnly
from gateway.problems import problem
from gateway.runtime import Runtime
from gateway.serving.admission import Admission
from gateway.serving.guard import Guard
from gateway.serving.readiness import Readiness, Standby
from gateway.settings import Settings, words
from gateway.webhooks.sending import send_forever
from tenants.directory.identity import Provider
from tenants.directory.roster import Roster
from tenants.errors import KeepgateError
from tenants.rotation.replicas import report_forever
from tenants.upkeep.dreams.schedule import dream_forever
from tenants.upkeep.embedding import embed_forever
from tenants.upkeep.runs.jobs import Upkeep
from tenants.upkeep.sweeper import Sweeper
from tenants.vault import Vault


def build_app(
    settings: Settings,
    vault: Vault,
    readiness: Readiness,
    provider: Provider,
    local_keys: KeySet | None = None,
) -> ASGIApp:
    """With `local_keys`, `provider` is the local sign-in and the gateway answers on loopback only."""
    http = httpx2.AsyncClient()
    verifier = TokenVerifier(http, pinned_keys={provider.issuer: local_keys} if local_keys else {})
    roster, local = Roster(vault), local_keys is not None
    url = settings.needed("public_url")
    providers = Providers(http, verifier, roster, url, None if local else _registration(settings, provider))
    sign_ins = SignIns(vault, providers, timedelta(seconds=settings.oidc_recheck_seconds), local=local)
    tokens = AccessTokens(vault.keyring, sign_ins, timedelta(seconds=settings.access_token_seconds))
    gate = Gate(vault, roster, verifier, tokens, provider, local=local)
    upkeep = Upkeep(vault, configured(settings))
    runtime = Runtime(vault, roster, gate, Browser(vault, sign_ins, url), url, local, upkeep)
    clients = Clients(vault, PublicOnly(), documents=settings.client_documents)
    webhook_hosts = [*words(settings.webhook_hosts), *(("127.0.0.1", "localhost") if local else ())]
    mcp = Endpoint(runtime)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with (
            http,
            clients.http,
            mcp.manager.run(),
            _running(readiness.watch()),
            _sweeping(Sweeper(vault, roster), readiness),
            _running(readiness.during(partial(send_forever, runtime, PublicOnly(webhook_hosts)))),
            upkeep.running(),
            _running(readiness.during(partial(dream_forever, upkeep, roster))),
            _running(readiness.during(partial(clear_forever, vault))),
            _running(readiness.during(partial(embed_forever, vault, roster))),
            _running(readiness.during(partial(report_forever, vault, tokens.lifetime))),
        ):
            yield
            await sign_ins.settled()

    app = Starlette(
        routes=[
            *(
                Route(path, mcp, middleware=_cors(settings))
                for path in ("/mcp/{tenant}", "/mcp", "/mcp/{tenant}/", "/mcp/")
            ),
            Mount(PREFIX, build_api(runtime)),
            Route("/healthz", _alive),
            Route("/readyz", partial(_ready, readiness)),
            *oauth_routes(runtime, provider, providers, sign_ins, tokens, clients),
            Mount("/", build_console(runtime)),
        ],
        lifespan=lifespan,
        exception_handlers={KeepgateError: _refuse},
    )
    app.router.redirect_slashes = False
    app.state.runtime = runtime
    origins = [runtime.public_url, *words(settings.allowed_origins)]
    if local:
        origins.append(f"http://localhost:{urlsplit(runtime.public_url).port}")
    prefix = unquote(urlsplit(url).path)
    doors = Admission(app, vault, settings.database_pool_size, settings.queue_seconds)
    return Guard(Standby(doors, readiness), origins, loopback_only=local, prefix=prefix, is_public=is_public)


def _cors(settings: Settings) -> list[Middleware]:
    """For MCP clients that run in a web page, at the origins that the operator allows."""
    if not (origins := [origin_of(origin) for origin in words(settings.allowed_origins)]):
        return []
    shown = ["WWW-Authenticate", "Mcp-Session-Id", "Retry-After"]
    return [
        Middleware(CORSMiddleware, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=shown)
    ]


def _registration(settings: Settings, provider: Provider) -> Registration | None:
    if not settings.oidc_client_id:
        return None
    callback = settings.needed("public_url") + CALLBACK
    return Registration(
        provider, settings.oidc_client_id, settings.oidc_client_secret, words(settings.oidc_scopes), callback
    )


@asynccontextmanager
async def _sweeping(sweeper: Sweeper, readiness: Readiness) -> AsyncIterator[None]:
    async with _running(readiness.during(sweeper.run)):
        try:
            yield
        finally:
            # Whatever is left is still marked as due, for the next start.
            with suppress(TimeoutError):
                await asyncio.wait_for(sweeper.files_written(), 5)


@asynccontextmanager
async def _running(work: Coroutine[None, None, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def _refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, KeepgateError)
    return problem(error)


async def _alive(_: Request) -> Response:
    return JSONResponse({"status": "alive"})


async def _ready(readiness: Readiness, _: Request) -> Response:
    await readiness.check()
    return JSONResponse({"status": "ready"})
