"""A question on the revisions with a handshake: the call waits, and the reply is a request of its own.

The reply may reach another replica. That one keeps the notes, and the waiting call reads how it went.
"""

from contextlib import suppress

from mcp import types
from mcp_types.jsonrpc import jsonrpc_message_adapter
from mcp_types.version import is_version_at_least
from pydantic import ValidationError

from gateway.mcp import forms
from gateway.mcp.streams import Stream
from tenants.notes import questions
from tenants.notes.answers import Reply
from tenants.notes.questions import Verdict
from tenants.principal import Principal
from tenants.vault import Vault

_REQUEST_ID = "keepgate-question-"
_FIRST_WITH_MODES = "2025-11-25"
# The database's clock ends a question. This one ends the wait if the database does not answer.
_LONGEST_SECONDS = questions.SILENCE.total_seconds() + 5


async def send_and_wait(
    vault: Vault,
    keeper: Principal,
    stream: Stream,
    question_id: str,
    form: types.ElicitRequestFormParams,
    revision: str,
) -> None:
    """Return once the question has ended. No connection to the database is held between two looks."""
    unknown = set() if is_version_at_least(revision, _FIRST_WITH_MODES) else {"mode"}
    params = form.model_dump(by_alias=True, exclude_none=True, exclude=unknown)

    async def has_ended() -> bool:
        return not await questions.is_open(vault, keeper, question_id)

    await stream.request(_REQUEST_ID + question_id, "elicitation/create", params, has_ended, _LONGEST_SECONDS)
    verdict = Verdict.INTERRUPTED if stream.over else Verdict.SILENCE
    if await questions.end(vault, keeper, question_id, verdict):
        await stream.withdraw(_REQUEST_ID + question_id)


def response_in(body: bytes, mark: str) -> types.JSONRPCResponse | types.JSONRPCError | None:
    """A client's response to a request of ours. A body without the `mark` of our ids is not parsed."""
    if mark.encode() not in body:
        return None
    try:
        message = jsonrpc_message_adapter.validate_json(body, by_name=False)
    except ValidationError:
        return None
    return message if isinstance(message, types.JSONRPCResponse | types.JSONRPCError) else None


def reply_in(body: bytes) -> tuple[str, Reply] | None:
    """The question's id and the reply, if that is what this request's body is."""
    if (message := response_in(body, _REQUEST_ID)) is None:
        return None
    prefix, _, question_id = str(message.id).rpartition("-")
    if f"{prefix}-" != _REQUEST_ID or not question_id.isalnum():
        return None
    result = None
    if isinstance(message, types.JSONRPCResponse):
        with suppress(ValidationError):
            result = types.ElicitResult.model_validate(message.result)
    return question_id, forms.read(result)
