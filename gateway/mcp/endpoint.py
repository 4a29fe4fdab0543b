"""The HTTP side of the MCP door: authenticate the request, then hand it to the SDK."""

import json
import re

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from gateway.auth.connection import connection_of
from gateway.mcp import exchange, relay, sampling, sessions
from gateway.mcp.exchange import Exchange
from gateway.mcp.server import build_server
from gateway.mcp.streams import Stream, Waits
from gateway.problems import RETRY_SECONDS, rpc_problem
from gateway.runtime import RESOURCE_METADATA, Runtime
from gateway.serving import guard
from tenants.errors import Denied, KeepgateError
from tenants.notes import answers

_SURROGATE_BYTES = re.compile(rb"\\u[dD][89a-fA-F]|\xed[\xa0-\xbf]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TENANT_ID = re.compile(r"[a-z0-9_-]{1,63}")


class Endpoint:
    """It keeps no state between requests, so any replica can answer any of them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waits = Waits()
        self.manager = StreamableHTTPSessionManager(
            build_server(runtime.vault.keyring), stateless=True, json_response=True
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        tenant_id = request.path_params.get("tenant")
        try:
            current = await self._admit(request, tenant_id, Stream(request, send, self._waits))
            if request.method == "POST" and await self._took_a_reply(current, scope[guard.BODY]):
                return await Response(status_code=202)(scope, receive, send)
        except KeepgateError as error:
            path = f"/mcp/{tenant_id}" if _TENANT_ID.fullmatch(tenant_id or "") else "/mcp"
            return await rpc_problem(error, f"{self._runtime.public_url}{RESOURCE_METADATA}{path}")(
                scope, receive, send
            )
        scope[exchange.KEY] = current

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if current.introduced:
                    headers[sessions.HEADER] = sessions.id_for(current.introduced)
                if current.outage:
                    message["status"], headers["Retry-After"] = 503, str(RETRY_SECONDS)
            await current.stream.respond(message)

        if readable := _without_lone_surrogates(scope[guard.BODY]):
            await receive()
            receive = guard.replay(readable, receive)
        return await self.manager.handle_request(scope, receive, answer)

    async def _took_a_reply(self, current: Exchange, body: bytes) -> bool:
        """To a request of ours. The call that asked reports how it went, also if the reply is refused."""
        runtime, replied, sampled = self._runtime, relay.reply_in(body), sampling.reply_in(body)
        if not (replied or sampled):
            return False
        caller = await runtime.gate.principal(current.caller, current.connection, current.remembered.name)
        if replied:
            await answers.answer(runtime.vault, caller, *replied)
        elif sampled:
            await sampling.take(runtime.upkeep, caller, *sampled)
        return True

    async def _admit(self, request: Request, tenant_id: str | None, stream: Stream) -> Exchange:
        caller = await self._runtime.gate.caller(request.headers.get("authorization"), tenant_id, at_mcp=True)
        if caller.identity.acts_as == "person":
            raise Denied(
                "This is a person's own token, which an agent must never hold. Connect with an agent's token."
            )
        remembered = sessions.facts_in(request.headers.get(sessions.HEADER))
        return Exchange(self._runtime, caller, connection_of(request), remembered, stream)


def _without_lone_surrogates(body: bytes) -> bytes | None:
    """The SDK would call the whole message unreadable. As a NUL, one is refused by its field's name."""
    if not _SURROGATE_BYTES.search(body):
        return None
    try:
        text = json.dumps(json.loads(body), ensure_ascii=False)
    except ValueError:
        return None
    return _SURROGATE.sub(r"\\u0000", text).encode() if _SURROGATE.search(text) else None
