"""Asking the client's own model, in the way that the call's revision allows.

With a handshake the reply is a request of its own, and may reach another replica. That one stages the
proposals, and the waiting call reads how it went.
"""

import json
import re
from contextlib import suppress
from functools import partial

from mcp import types
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from gateway.mcp.asking import Asking, InputRequired
from gateway.mcp.exchange import exchange_of, principal_now, samples
from gateway.mcp.relay import response_in
from tenants.errors import Conflict
from tenants.inputs import shown
from tenants.principal import Principal
from tenants.upkeep.dreams import answering, results
from tenants.upkeep.dreams.answering import Question, Said
from tenants.upkeep.runs.jobs import Upkeep

_REQUEST_ID = "keepgate-dream "
_NAMED = re.compile(rf"{_REQUEST_ID}(\w+) ([\w-]+)", re.ASCII)
# The client may ask its person first.
SILENCE_SECONDS = 300


def is_offered(asking: Asking) -> bool:
    context = asking.context
    if context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
        exchange = exchange_of(context)
        return asking.caller.ask and exchange.remembered.samples and exchange.stream.accepted
    return asking.caller.ask and samples(context.session.client_capabilities)


async def ask(asking: Asking, run: str) -> None:
    """For each partition that waits. Raises `InputRequired` where the revision asks that way."""
    vault, who = exchange_of(asking.context).runtime.vault, asking.caller
    if (await results.read(vault, who, run)).summary.state != "prepared":
        return
    names = await answering.waiting(vault, who, run)
    if asking.context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
        with exchange_of(asking.context).stream.waits.one_more():
            for name in names:
                await _send_and_wait(asking, run.strip().lower(), name)
    elif names:
        questions = [await answering.question(vault, who, run, name) for name in names]
        requests: types.InputRequests = {
            each.partition: types.CreateMessageRequest(params=_params(each)) for each in questions
        }
        state = json.dumps([run, names])
        raise InputRequired(types.InputRequiredResult(input_requests=requests, request_state=state))


async def resumed(asking: Asking) -> str | None:
    """If this call is the second half of one that asked, act on its answers and name their run."""
    if asking.params.request_state is None:
        return None
    run, names = json.loads(asking.params.request_state)
    upkeep, replies = exchange_of(asking.context).runtime.upkeep, asking.params.input_responses or {}
    for name in names:
        await take(upkeep, asking.caller, run, name, _said(replies.get(name)))
    return str(run)


async def take(upkeep: Upkeep, who: Principal, run: str, name: str, said: Said) -> None:
    # An answer counts once.
    with suppress(Conflict):
        await answering.apply(upkeep, who, run, name, said, strict=False)


async def caller_now(asking: Asking) -> Principal:
    """With the rights that hold after a wait."""
    waited = asking.context.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
    return await principal_now(asking.context) if waited else asking.caller


def reply_in(body: bytes) -> tuple[str, str, Said] | None:
    """The run, the partition and the reply, if that is what this request's body is."""
    if (message := response_in(body, _REQUEST_ID)) is None:
        return None
    if not (named := _NAMED.fullmatch(str(message.id))):
        return None
    result = None
    if isinstance(message, types.JSONRPCResponse):
        with suppress(ValidationError):
            result = types.CreateMessageResultWithTools.model_validate(message.result)
    return named[1], named[2], _said(result)


async def _send_and_wait(asking: Asking, run: str, name: str) -> None:
    exchange = exchange_of(asking.context)
    stream, upkeep, request_id = exchange.stream, exchange.runtime.upkeep, f"{_REQUEST_ID}{run} {name}"
    if stream.over:
        return
    who = await principal_now(asking.context)
    question = await answering.question(upkeep.vault, who, run, name)
    params = _params(question).model_dump(by_alias=True, exclude_none=True)
    is_settled = partial(answering.is_settled, upkeep.vault, who, run, name)
    settled = await stream.request(request_id, "sampling/createMessage", params, is_settled, SILENCE_SECONDS)
    if not settled and not stream.over:
        await stream.withdraw(request_id)
        await take(upkeep, await principal_now(asking.context), run, name, Said(None))


def _params(question: Question) -> types.CreateMessageRequestParams:
    said = types.SamplingMessage(role="user", content=types.TextContent(text=question.prompt.user))
    return types.CreateMessageRequestParams(
        messages=[said], system_prompt=question.prompt.system, max_tokens=question.most_tokens
    )


def _said(result: object) -> Said:
    if not isinstance(result, types.CreateMessageResult | types.CreateMessageResultWithTools):
        return Said(None)
    if result.stop_reason == "maxTokens":
        return Said(None)
    blocks = result.content if isinstance(result.content, list) else [result.content]
    text = "".join(block.text for block in blocks if isinstance(block, types.TextContent))
    return Said(text, shown(result.model) or None)
