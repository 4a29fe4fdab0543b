"""Session ids for the revisions with a handshake, where a client introduces itself only once.

What it said travels in the id, so that any replica can read it. The id never authenticates, and holds only
the client's own word. So it is not sealed, and outlives every secret key.
"""

import base64
import json
import secrets

from mcp import types
from mcp.server.context import CallNext, HandlerResult
from pydantic import TypeAdapter

from gateway.mcp.exchange import ClientFacts, Context, draws_forms, exchange_of, samples

HEADER = "mcp-session-id"
_FORMAT = 1
_NAME_CHARACTERS, _ID_CHARACTERS = 200, 4096
_SAID = TypeAdapter(tuple[int, str | None, bool, bool, str])


def id_for(facts: ClientFacts) -> str:
    said = [_FORMAT, facts.name, facts.draws_forms, facts.samples, secrets.token_hex(16)]
    return base64.urlsafe_b64encode(json.dumps(said).encode()).decode()


def facts_in(session_id: str | None) -> ClientFacts:
    if not session_id or len(session_id) > _ID_CHARACTERS:
        return ClientFacts()
    try:
        version, name, forms, sampling, _ = _SAID.validate_json(base64.urlsafe_b64decode(session_id))
    except ValueError:
        return ClientFacts()
    if version != _FORMAT:
        return ClientFacts()
    return ClientFacts(name and name[:_NAME_CHARACTERS], forms, sampling)


async def note_introduction(ctx: Context, call_next: CallNext) -> HandlerResult:
    result = await call_next(ctx)
    if ctx.method == "initialize":
        said = types.InitializeRequestParams.model_validate(ctx.params, by_name=False)
        exchange_of(ctx).introduced = ClientFacts(
            said.client_info.name[:_NAME_CHARACTERS],
            draws_forms(said.capabilities),
            samples(said.capabilities),
        )
    return result
