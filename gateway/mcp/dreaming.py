"""The `dream` tool: a score, a run, or a run in two calls with the agent as its model."""

import json
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from gateway import upkeep_views as views
from gateway.mcp import sampling
from gateway.mcp.calls import Call, MaybeName
from gateway.plurals import count
from tenants.errors import Invalid, NotFound
from tenants.inputs import Input, Omittable, Word
from tenants.recall.retrieve import Scope
from tenants.routine import Mode
from tenants.upkeep.dreams import answering, results
from tenants.upkeep.dreams.dream import Dreaming, Way, dream
from tenants.upkeep.evaluation import reports
from tenants.upkeep.evaluation.evaluate import Evaluation, evaluate
from tenants.upkeep.runs.untrusted import ANSWER_CHARACTERS

Result = dict[str, Any]

PROPOSALS_SHOWN, POINTS_SHOWN = 50, 7
_HINT = " To be the model yourself, use the step `prepare`."


def _as_text(value: object) -> object:
    """A model may send its JSON as JSON."""
    return json.dumps(value) if isinstance(value, dict | list) else value


class Dream(Input):
    step: Annotated[Literal["eval", "run", "prepare", "apply"], Word]
    mode: Annotated[Annotated[Mode, Word] | None, Omittable] = None
    scope: Scope = ()
    run: MaybeName = None
    answer: Annotated[
        Annotated[str, Field(max_length=ANSWER_CHARACTERS)] | None, BeforeValidator(_as_text)
    ] = None


class Outline(TypedDict):
    """What both kinds of result share. Their whole schemas would cost every agent too much context."""

    state: str
    scope: list[str]
    notices: list[str]
    report: NotRequired[str]
    score: NotRequired[float | None]
    findings: NotRequired[list[dict[str, str]]]
    run: NotRequired[str]
    score_before: NotRequired[float | None]
    score_after: NotRequired[float | None]
    proposals: NotRequired[list[dict[str, object]]]
    prompt: NotRequired[str]
    say: NotRequired[str]


async def call_dream(call: Call, given: Dream) -> Result:
    upkeep, who = call.runtime.upkeep, call.caller
    if given.step == "apply" and (given.run is None or given.answer is None):
        raise Invalid("`apply` needs the `run` that `prepare` gave, and your `answer` to its prompt.")
    if given.step != "apply" and given.answer is not None:
        raise Invalid("`answer` goes with the step `apply`.")
    if given.step == "eval":
        return await _scored(call, given)
    if given.step == "prepare" and given.mode == "light":
        raise Invalid("A light dream asks no model. Use the step `run`.")
    samples = given.step == "run" and sampling.is_offered(call.asking)
    if run := await sampling.resumed(call.asking):
        return await _dreamt(call, run)
    if (run := given.run) is None:
        if given.step == "prepare":
            mode, way = "deep", Way(provider=False, own="agent")
        else:
            mode, way = given.mode or "light", Way(own="sampling" if samples else None, hint=_HINT)
        run = await dream(upkeep, who, Dreaming.model_validate({"mode": mode, "scope": given.scope}), way)
    elif given.step == "apply":
        await answering.apply(upkeep, who, run, None, answering.Said(given.answer), strict=True)
    if samples:
        await sampling.ask(call.asking, run)
        call = Call(call.runtime, await sampling.caller_now(call.asking), call.asking)
    return await _dreamt(call, run)


async def _scored(call: Call, given: Dream) -> Result:
    """`run` names a report to fetch, or a dream to compare with."""
    vault, who = call.runtime.vault, call.caller
    if given.run and not await _is_dream(call, given.run):
        found = await reports.read(vault, who, given.run, given.scope)
    else:
        found = await evaluate(call.runtime.upkeep, who, Evaluation(scope=given.scope, dream=given.run))
    view: Result = {**views.scorecard(who, found)}
    view["trend"] = view["trend"][-POINTS_SHOWN:]
    if found.state == "running":
        view["say"] = f"The report is not ready. Call `eval` again soon, with `run` set to {found.id}."
    return view


async def _is_dream(call: Call, run: str) -> bool:
    try:
        await results.read(call.runtime.vault, call.caller, run)
    except NotFound:
        return False
    return True


async def _dreamt(call: Call, run: str) -> Result:
    vault, who = call.runtime.vault, call.caller
    found = await results.read(vault, who, run)
    view: Result = {**views.dream(who, found, call.runtime.public_url)}
    # Always empty for an agent.
    del view["exchanges"]
    if (more := len(view["proposals"]) - PROPOSALS_SHOWN) > 0:
        view |= {"proposals": view["proposals"][:PROPOSALS_SHOWN], "more": more}
    if found.summary.state == "running":
        view["say"] = "The run goes on. Call the same step again soon, with only this `run`."
    elif names := await answering.waiting(vault, who, run):
        prompt = (await answering.question(vault, who, run, names[0])).prompt
        view["prompt"] = f"{prompt.system}\n\nThe notes:\n{prompt.user}"
        view["say"] = "Answer `prompt`, then call the step `apply` with this `run` and your JSON as `answer`."
    elif waiting := sum(each.card.waiting for each in found.proposals):
        view["say"] = (
            f"{count(waiting, 'proposal')} to review, and nothing changes before a yes: {view['review']}"
        )
    else:
        view["say"] = "No proposal of this run waits for a yes."
    return view
