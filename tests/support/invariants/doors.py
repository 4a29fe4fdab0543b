"""One way to make any call as any caller, by the MCP SDK's client or the REST API, and one shape of reply."""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from mcp import MCPError, types

from tests.support.clients import NEW, Agent, http_client, mcp_client
from tests.support.invariants.cast import Caller
from tests.support.invariants.minds import Mind
from tests.support.model_server import chat

# The route behind each verb. One with no route, or with a tool of its name and an MCP caller, goes by MCP.
ROUTES = {
    "stage": "POST /notes",
    "keep": "POST /notes/{note}/keep",
    "drop": "POST /notes/{note}/drop",
    "retrieve": "POST /search",
    "outcome": "POST /outcomes",
    "read": "GET /notes/{note}",
    "pending": "GET /pending",
    "status": "GET /status",
    "list": "GET /notes",
    "lift": "POST /notes/{note}/lift",
    "import": "POST /imports",
    "flag": "POST /notes/{note}/flag",
    "edit": "POST /notes/{note}/edit",
    "move": "POST /moves",
    "clear": "POST /clearings",
    "comparison": "GET /notes/{note}/comparison",
    "diff": "GET /notes/{note}/diff",
    "history": "GET /notes/{note}/history",
    "markdown": "POST /exports",
    "trace": "GET /notes/{note}/trace",
    "preview": "POST /rollbacks/preview",
    "rollback": "POST /rollbacks",
    "forget": "POST /notes/{note}/forget",
    "propose": "POST /notes/{note}/propose",
    "authored": "POST /authored",
    "journal": "POST /journal",
    "thoughts": "GET /journal",
    "starter": "GET /charter",
    "charter": "POST /charter",
    "shelves": "GET /shelves",
    "boot": "POST /hooks/bootpack",
    "recall": "POST /hooks/recall",
    "handoff": "POST /hooks/handoff",
    "waiting": "POST /hooks/waiting",
    "entries": "GET /ledger/entries",
    "export": "POST /ledger/exports",
    "leaves": "GET /ledger/leaves",
    "names": "GET /ledger/names",
    "receipts": "GET /receipts",
    "handoffs": "GET /handoffs",
    "scorecard": "GET /trust/scorecard",
    "events": "GET /trust/events",
    "timeline": "GET /trust/timeline",
    "replay": "POST /policy/replay",
    "recollect": "POST /search",
    "write": "POST /outside/writes",
    "remove": "POST /outside/removals",
    "records": "POST /outside/reads",
    "versions": "GET /outside/versions",
    "score": "POST /reports",
    "trend": "GET /reports",
    "report": "GET /reports/{run}",
    "muse": "POST /dreams",
    "dreams": "GET /dreams",
    "proposals": "GET /dreams/{run}",
    "erasure": "GET /notes/{note}/erasure",
    "erase": "POST /notes/{note}/erase",
    "erasures": "GET /erasures",
    "find": "POST /subjects/find",
    "portable": "POST /subjects/export",
    "efface": "POST /subjects/erase",
}
_TOOLS = {
    "handoff",
    "stage",
    "keep",
    "drop",
    "retrieve",
    "outcome",
    "read",
    "pending",
    "status",
    "forget",
    "journal",
}
API_ONLY = ROUTES.keys() - _TOOLS
_BROKEN_RUN = re.compile("The gateway failed|The gateway stopped|The run stopped")
_SDK_METHODS = {
    "resource": "read_resource",
    "resources": "list_resources",
    "templates": "list_resource_templates",
    "tools": "list_tools",
}


@dataclass(frozen=True)
class Call:
    caller: Caller
    verb: str
    arguments: dict = field(default_factory=dict)
    # The partitions whose notes it could change if it were allowed. None for a call that only reads.
    changes: set | None = None
    # Who answers if a model is asked during it, by sampling or at the provider.
    model: Mind | None = None

    @property
    def by_mcp(self):
        return self.verb not in ROUTES or (self.caller.mode is not None and self.verb not in API_ONLY)

    def __str__(self):
        return f"{self.caller}: {self.verb} {json.dumps(self.arguments, ensure_ascii=False, default=repr)}"


@dataclass(frozen=True)
class Reply:
    ok: bool
    # All that the caller can see of it, and that a model was sent for them.
    text: str
    data: object = None
    # The gateway broke, as opposed to refusing.
    failed: bool = False
    # By "sampling" or "provider", each prompt that went to a model.
    prompts: tuple = ()


class Doors(ExitStack):
    """Each caller's clients, opened when first needed. After `close` they open anew."""

    def __init__(self, workplaces, world):
        super().__init__()
        self._workplaces, self._portal = workplaces, world.portal
        self._agents, self._https = {}, {}
        self._model, self._prompts = None, []
        world.provider.reset().otherwise = self._provide

    def send(self, call):
        self._model, self._prompts = call.model, []
        reply = self._by_mcp(call) if call.by_mcp else self._by_api(call)
        # A run goes on apart from its request, so it fails without an error.
        broke = isinstance(reply.data, dict) and bool(_BROKEN_RUN.search(str(reply.data.get("notices"))))
        text = "\n".join([reply.text, *(prompt for _, prompt in self._prompts)])
        return replace(reply, text=text, failed=reply.failed or broke, prompts=tuple(self._prompts))

    def _answer(self, way, prompt):
        self._prompts.append((way, prompt))
        return self._model.answer(prompt) if self._model else ""

    def _provide(self, request):
        return chat(self._answer("provider", request["messages"][-1]["content"]))

    async def _sample(self, _, params):
        said = types.TextContent(text=self._answer("sampling", params.messages[-1].content.text))
        return types.CreateMessageResult(role="assistant", model="own", content=said)

    def _by_mcp(self, call):
        agent = self._agent(call.caller)
        try:
            if call.verb in _SDK_METHODS:
                result = agent.sdk(_SDK_METHODS[call.verb], *call.arguments.values(), cache_mode="bypass")
                return Reply(True, result.model_dump_json(), result)
            result = agent.raw(call.verb, **call.arguments)
        except MCPError as error:
            return Reply(False, error.error.model_dump_json(), failed=error.code == types.INTERNAL_ERROR)
        text = "\n".join(block.text for block in result.content)
        if result.structured_content is not None:
            assert json.loads(text) == result.structured_content
        return Reply(not result.is_error, text, result.structured_content)

    def _by_api(self, call):
        method, path = ROUTES[call.verb].split()
        arguments = dict(call.arguments)
        path = path.format_map({name: arguments.pop(name) for name in re.findall(r"{(\w+)}", path)})
        given = {"params" if method == "GET" else "json": arguments}
        response = self._http(call.caller).request(method, path, **given)
        if response.is_server_error:
            # What becomes of the connection is a test of its own.
            self._https[call.caller] = self._new_http(call.caller)
        is_json = response.headers["content-type"] == "application/json"
        text = f"{response.status_code} {response.text}"
        return Reply(
            response.is_success, text, response.json() if is_json else None, response.is_server_error
        )

    def _agent(self, caller):
        if caller not in self._agents:
            place = self._workplaces[caller.tenant]
            opening = mcp_client(
                f"{place.gateway.url}/mcp/{place.id}",
                place.token_of(caller),
                mode=caller.mode or NEW,
                headers=_narrowing(caller),
                sampling_callback=self._sample if caller.samples else None,
            )
            session = self.enter_context(self._portal.wrap_async_context_manager(opening))
            self._agents[caller] = Agent(self._portal, session)
            self.callback(self._agents.pop, caller)
        return self._agents[caller]

    def _http(self, caller):
        if caller not in self._https:
            self._https[caller] = self._new_http(caller)
            self.callback(self._https.pop, caller)
        return self._https[caller]

    def _new_http(self, caller):
        place = self._workplaces[caller.tenant]
        base = f"{place.gateway.url}/api/v1/tenants/{place.id}"
        return self.enter_context(
            http_client(place.token_of(caller), headers=_narrowing(caller), base_url=base)
        )


def _narrowing(caller):
    options = {"agent": caller.name.partition("/")[2], **caller.narrowed}
    return {f"Keepgate-{name}": value for name, value in options.items()}
