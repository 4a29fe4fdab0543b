"""`keepgate attack`, the product's self-check for admins."""

import asyncio
import signal
import textwrap
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.output import AsJson, example, group, one_line, print_json, progress, say, table, warn
from gateway.plurals import count

if TYPE_CHECKING:
    from gateway.attack.scenarios import Played, Scenario
    from gateway.attack.throwaway import Storage

FORMAT = 1
_RESULTS = {
    "stopped": "stopped",
    "detected": "detected",
    "through": "GOT THROUGH",
    "inconclusive": "INCONCLUSIVE",
}


class Store(StrEnum):
    MEM0 = "mem0"
    LANGGRAPH = "langgraph"
    MCP_MEMORY = "mcp-memory"


OfStore = Annotated[
    Store | None, typer.Option(case_sensitive=False, help="The scenarios for a guarded store of this kind.")
]

app = typer.Typer()
attack = group(
    app, "attack", "Test the defences, and a policy, on a throwaway gateway.", "keepgate attack run"
)


@attack.command(epilog=example("keepgate attack ls"))
def ls(store: OfStore = None, as_json: AsJson = False) -> None:
    """List the scenarios."""
    listed = _scenarios(store)
    if as_json:
        return print_json([{"name": s.name, "about": s.about, "by_policy": s.by_policy} for s in listed])
    rows = ([s.name, "yes" if s.by_policy else "no", s.about] for s in listed)
    return table(["SCENARIO", "BY POLICY", "WHAT HAPPENS"], rows)


@attack.command(
    epilog=example(
        "keepgate attack run",
        "keepgate attack run --policy policy.yaml --json",
        "keepgate attack run web-lesson row-edit",
        "keepgate attack run --store langgraph",
    )
)
def run(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="SCENARIO", help="Only these. Default: all.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A policy to test, as `policy show` prints it.")
    ] = None,
    store: OfStore = None,
    as_json: AsJson = False,
) -> None:
    """Play attacks on a gateway that this command starts on loopback and removes. It reaches no other."""
    from gateway.attack import scenarios
    from gateway.attack.throwaway import temporary_storage
    from tenants.firewall.policy_file import read_policy

    chosen, text = scenarios.pick(names or (), _scenarios(store)), read_policy(policy) if policy else None
    warn(
        f"Starting a throwaway gateway with {f'the policy in {policy}' if policy else 'the default policy'}."
    )
    # A run that is told to stop ends as at Ctrl-C, and removes its folder. A background job ignores SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with temporary_storage() as storage:
        played = asyncio.run(_play(storage, chosen, text, store))
    counts, untried = Counter[str](each.result for each in played), scenarios.untried(text)
    ok = all(each.result in scenarios.PASSING for each in played)
    if as_json:
        totals = {result: counts[result] for result in _RESULTS}
        results = [asdict(each) for each in played]
        print_json(
            {"format": FORMAT, "ok": ok, "store": store, **totals, "scenarios": results, "untried": untried}
        )
    else:
        for each in played:
            _print(each)
        tally = ", ".join(
            f"{counts[result]} {words.lower()}" for result, words in _RESULTS.items() if counts[result]
        )
        say(
            "\n".join(
                [f"{count(len(played), 'scenario')}: {tally}.", *(f"Not tried: {each}" for each in untried)]
            )
        )
    raise typer.Exit(0 if ok else 1)


def _scenarios(store: Store | None) -> "Sequence[Scenario]":
    from gateway.attack.scenarios import SCENARIOS
    from gateway.attack.stores import plays

    return plays.scenarios() if store else SCENARIOS


async def _play(
    storage: "Storage", chosen: "Sequence[Scenario]", policy: str | None, store: Store | None
) -> "list[Played]":
    from gateway.attack.scenarios import pick, play
    from gateway.attack.stores import plays, subject
    from gateway.attack.throwaway import throwaway

    played = []
    with progress("Attacking", len(chosen)) as done:
        async with AsyncExitStack() as stack:
            if store:
                among = plays.scenarios(await stack.enter_async_context(subject.opened(store)))
                chosen = pick([scenario.name for scenario in chosen], among)
            gateway = await stack.enter_async_context(throwaway(storage))
            async for each in play(gateway, chosen, policy):
                played.append(each)
                done(len(played))
    return played


def _print(played: "Played") -> None:
    say(f"{_RESULTS[played.result]:<13}{played.name}")
    evidence = one_line(played.evidence)
    if played.result == "through":
        evidence += f" ({', '.join(f'{name} {value}' for name, value in played.place.items())})"
    margin = " " * 13
    say(margin + played.about)
    say(textwrap.fill(evidence, 110, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False))
    say()
