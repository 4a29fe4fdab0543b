"""Commands that score Memory, and that propose how to mend it."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from gateway.cli.options import partitions_option
from gateway.cli.output import AsJson, example, one_line, print_json, progress, say, table, warn
from gateway.client.api import Api, segment
from gateway.plurals import count
from tenants.errors import Invalid

app = typer.Typer()

Found = dict[str, Any]
Scope = Annotated[
    list[str] | None,
    partitions_option("--partition", "--scope", "-p", about="Default: all within your reach."),
]
Debug = Annotated[
    bool, typer.Option("--debug-llm", help="Print the exchange with the model on standard error.")
]

NAMED = 10
_LOOK_SECONDS = 1
_POINTS = 8


@app.command(
    "eval",
    epilog=example(
        "keepgate eval", "keepgate eval --partition dev --all", "keepgate eval --dream run_3fa94c01d2e7"
    ),
)
def evaluate(
    scope: Scope = None,
    dream: Annotated[
        str | None, typer.Option(metavar="RUN", help="Compare with how things stood before this dream.")
    ] = None,
    llm_review: Annotated[
        bool, typer.Option("--llm-review", help="Add a model's remarks. They never change the score.")
    ] = False,
    debug: Debug = False,
    report: Annotated[str | None, typer.Option(metavar="ID", help="Show a saved report instead.")] = None,
    trend: Annotated[bool, typer.Option("--trend", help="List the saved reports instead.")] = False,
    everything: Annotated[bool, typer.Option("--all", help=f"Name more than {NAMED} notes a rule.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score Memory by fixed rules, and name the notes to fix. The report is saved, and no note changes."""
    api = Api.from_environment()
    if (report or trend) and (llm_review or debug):
        raise Invalid("--llm-review makes a new report, so it cannot go with --report or --trend.")
    if debug and not llm_review:
        raise Invalid("Only --llm-review asks a model, so --debug-llm needs it.")
    if trend:
        points = api.get("/reports", scope=scope)["trend"]
        rows = ([p["report"], p["time"], p["notes"], p["score"]] for p in points)
        return print_json(points) if as_json else table(["REPORT", "TIME", "NOTES", "SCORE"], rows)
    with progress("Reading Memory", None):
        if report:
            found = api.get(f"/reports/{segment(report)}", scope=scope, dream=dream)
        else:
            asked = {"scope": scope, "dream": dream, "llm_review": llm_review, "debug_llm": debug}
            found = api.post("/reports", asked)
        found = _awaited(api, found, f"/reports/{found['report']}", scope=scope, dream=dream)
    _print_exchanges(found)
    print_json(found) if as_json else _print_report(found, None if everything else NAMED)
    raise typer.Exit(found["state"] == "failed")


@app.command(
    epilog=example(
        "keepgate dream --mode light",
        "keepgate dream --mode deep --partition dev --debug-llm",
        "keepgate dream --show run_3fa94c01d2e7",
    )
)
def dream(
    mode: Annotated[
        str, typer.Option(metavar="light|deep", help="Deep also asks a model for merges and contradictions.")
    ] = "light",
    scope: Scope = None,
    debug: Debug = False,
    show: Annotated[str | None, typer.Option(metavar="RUN", help="Show an earlier run instead.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the latest runs instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Propose merging duplicates and forgetting stale notes. Each proposal waits for a yes."""
    api = Api.from_environment()
    if listing:
        runs = api.get("/dreams")["runs"]
        rows = (
            [r["run"], r["time"], r["mode"], r["state"], ",".join(r["scope"]), r["proposals"]] for r in runs
        )
        headings = ["RUN", "TIME", "MODE", "STATE", "PARTITIONS", "PROPOSALS"]
        return print_json(runs) if as_json else table(headings, rows)
    with progress("Dreaming", None):
        if show:
            found = api.get(f"/dreams/{segment(show)}")
        else:
            found = api.post("/dreams", {"mode": mode, "scope": scope, "debug_llm": debug})
        found = _awaited(api, found, f"/dreams/{found['run']}")
    if debug:
        _print_exchanges(found)
    found.pop("exchanges", None)
    print_json(found) if as_json else _print_dream(found)
    raise typer.Exit(found["state"] == "failed")


def _awaited(api: Api, found: Found, path: str, **params: object) -> Found:
    """The run goes on in the gateway, also if this command is stopped."""
    while found["state"] == "running":
        time.sleep(_LOOK_SECONDS)
        found = api.call("GET", path, repeatable=True, **params)
    return found


def _print_exchanges(found: Found) -> None:
    for text in found.pop("exchanges", ()):
        warn(text)


def _print_report(found: Found, most: int | None) -> None:
    before = found["before"]
    if found["score"] is not None:
        place = f"{count(found['notes'], 'note')} in {', '.join(found['scope'])}"
        say(f"Score {found['score']} of 100, for {place}. Saved as {found['report']}.")
        if before:
            say(f"Before {before['run']}: {before['score']} ({found['score'] - before['score']:+.1f} since).")
        elif len(found["trend"]) > 1:
            say(f"Trend: {' → '.join(str(point['score']) for point in found['trend'][-_POINTS:])}")
        say()
        earlier = [[f"{p['points']:.1f}", p["found"]] for p in before["parts"]] if before else None
        rows = (
            [p["title"], f"{p['points']:.1f} of {p['weight']}", p["found"], *(earlier[n] if earlier else ())]
            for n, p in enumerate(found["parts"])
        )
        table(["PART", "POINTS", "FOUND", *(["POINTS BEFORE", "FOUND BEFORE"] if before else [])], rows)
    for part in found["parts"]:
        _print_findings(part, [each for each in found["findings"] if each["rule"] == part["rule"]], most)
    if asked := found["unanswered"][:most]:
        say("\nAgents asked, and Memory could not answer:")
        rows = ([q["times"], q["last_asked"], ",".join(q["partitions"]), q["query"]] for q in asked)
        table(["TIMES", "LAST", "SEARCHED", "QUESTION"], rows)
    if found["remarks"]:
        say("\nA model's remarks, which are unchecked and no part of the score:")
        table(["NOTE", "REMARK"], ([each["note"], each["remark"]] for each in found["remarks"]))
    _print_ending(found)


def _print_findings(part: Found, findings: Sequence[Found], most: int | None) -> None:
    if not (named := findings[:most]):
        return
    say(f"\n{part['title']}. {part['fix']}")
    for each in named:
        what = f"{each['note'][-8:]}  {each.get('title', '')}" if "note" in each else each["store"]
        say(one_line(f"  {each['partition']}  {what.strip()}: {each['why']}"))
    if more := part["found"] - len(named):
        say(f"  and {more:,} more{' (--all)' if len(findings) > len(named) else ''}")


def _print_dream(found: Found) -> None:
    proposals = found["proposals"]
    kinds = Counter(each["kind"] for each in proposals)
    nouns = {"merge": "merge", "contradiction": "contradiction", "forget": "stale note"}
    what = ", ".join(count(kinds[kind], noun) for kind, noun in nouns.items() if kinds[kind])
    place = ", ".join(found["scope"])
    say(f"{found['run']} ({found['mode']}) in {place}: {what or 'nothing new to propose'}.")
    if proposals:
        say()
        rows = (
            [
                p["note"][-8:],
                p["kind"],
                p["status"],
                p["partition"],
                " ".join(p["sources"]),
                p.get("title", ""),
            ]
            for p in proposals
        )
        table(["NOTE", "KIND", "STATUS", "PARTITION", "SOURCES", "TITLE"], rows)
        _print_next_steps(found)
    _print_ending(found)


def _print_next_steps(found: Found) -> None:
    statuses = {each["status"] for each in found["proposals"]}
    waits = bool(statuses & {"staged", "held"})
    if found["score_after"] is not None:
        when = "once they are kept" if waits else "with those that were kept"
        say(f"\nScore {found['score_before']} before, and {found['score_after']} {when}.")
    if waits:
        say(f"Decide with `keepgate review`, or at {found['review']}")
    if statuses - {"dropped", "lapsed", "rolled-back"}:
        say(f"Take it all back with `keepgate rollback --run {found['run']}`.")


def _print_ending(found: Found) -> None:
    if found["usage"] or found["notices"]:
        say()
    if usage := found["usage"]:
        cost = f", at a cost of {usage['cost']:.4f}" if usage["cost"] else ""
        tokens = f"read {usage['input_tokens']:,} tokens and wrote {usage['output_tokens']:,}"
        say(one_line(f"{usage['model'] or 'The model'} {tokens}{cost}."))
    for notice in found["notices"]:
        say(one_line(notice))
