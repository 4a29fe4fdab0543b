"""The MCP server: listing and calling tools, and turning our errors into the protocol's."""

import logging

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from gateway.client.habit import INSTRUCTIONS
from gateway.mcp import resources, sessions
from gateway.mcp.asking import Asking, InputRequired, state_boundary
from gateway.mcp.calls import Call
from gateway.mcp.exchange import Context, exchange_of, principal_of
from gateway.mcp.tools import BY_NAME, TOOLS
from gateway.problems import FAILED
from gateway.runtime import VERSION
from gateway.telemetry import mcp_spans
from tenants import inputs
from tenants.errors import Denied, KeepgateError, NotFound, ScopeWall, Unavailable
from tenants.keyring import Keyring
from tenants.recall.budget import encode

logger = logging.getLogger(__name__)

# What the revisions with a handshake answer for a resource that is not there.
_RESOURCE_NOT_FOUND = -32002


def build_server(keyring: Keyring) -> Server[object]:
    server: Server[object] = Server(
        "keepgate",
        version=VERSION,
        title="Keepgate",
        instructions=INSTRUCTIONS,
        # No argument is mirrored in a header. Given a schema, the SDK would search it for one at each call.
        get_tool_input_schema=lambda _: None,
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
        on_list_resources=resources.list_resources,
        on_list_resource_templates=resources.list_templates,
        on_read_resource=resources.read_resource,
    )
    # The SDK's own tracing is left out: its spans quote a client's names and ids, and our errors' text.
    server.middleware = [_observe, _contain_faults, sessions.note_introduction, state_boundary(keyring)]
    return server


async def _list_tools(context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    caller = await principal_of(context)
    return types.ListToolsResult(tools=[tool.listing for tool in TOOLS if tool.listed_to(caller)])


async def _call_tool(
    context: Context, params: types.CallToolRequestParams
) -> types.CallToolResult | types.InputRequiredResult:
    tool = BY_NAME.get(params.name)
    if tool is None:
        raise MCPError(
            types.INVALID_PARAMS, "There is no tool of that name. `tools/list` has those that there are."
        )
    try:
        arguments = inputs.parse(tool.takes, params.arguments or {})
        caller = await principal_of(context)
        call = Call(exchange_of(context).runtime, caller, Asking(context, params, caller))
        result = await tool.run(call, arguments)
    except InputRequired as question:
        return question.result
    except Unavailable:
        raise
    except KeepgateError as error:
        mcp_spans.note_refusal(error.code)
        prefix = (
            "SCOPE WALL"
            if isinstance(error, ScopeWall)
            else "DENIED"
            if isinstance(error, Denied)
            else "REFUSED"
        )
        return types.CallToolResult(
            content=[types.TextContent(text=f"{prefix}: {error.message}")], is_error=True
        )
    if isinstance(result, str):
        return types.CallToolResult(content=[types.TextContent(text=result)])
    return types.CallToolResult(content=[types.TextContent(text=encode(result))], structured_content=result)


async def _observe(ctx: Context, call_next: CallNext) -> HandlerResult:
    return await mcp_spans.observe(ctx, call_next, exchange_of(ctx).caller.walls.tenant.id, BY_NAME)


async def _contain_faults(ctx: Context, call_next: CallNext) -> HandlerResult:
    try:
        # A client that hangs up must not cut a transaction short, or its connection would not return to the
        # pool.
        with anyio.CancelScope(shield=True):
            return await call_next(ctx)
    except Unavailable as error:
        exchange_of(ctx).outage = error
        raise MCPError(types.INTERNAL_ERROR, error.message) from None
    except KeepgateError as error:
        absent = isinstance(error, NotFound) and ctx.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
        raise MCPError(_RESOURCE_NOT_FOUND if absent else types.INVALID_PARAMS, error.message) from None
    except (MCPError, ValidationError):
        raise
    except Exception:
        # The SDK would pass the exception's own words to the client, and they can quote a note.
        logger.exception("An MCP request failed")
        raise MCPError(types.INTERNAL_ERROR, FAILED) from None
    raise AssertionError("A shielded scope is never cancelled.")
