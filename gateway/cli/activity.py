"""Commands about what was served: costs, receipts, handoffs and outcomes."""

from typing import Annotated

import typer

from gateway.cli.options import Limit
from gateway.cli.output import AsJson, example, moment, print_json, say, table
from gateway.client.api import Api
from gateway.plurals import count
from tenants import limits

app = typer.Typer()


@app.command(epilog=example("keepgate costs --days 7"))
def costs(
    days: Annotated[int, typer.Option(help="How far back, today included.")] = 30, as_json: AsJson = False
) -> None:
    """Show the tokens served, by team, agent and day."""
    found = Api.from_environment().get("/costs", days=days)
    if as_json:
        return print_json(found)
    say(
        f"{count(found['total']['tokens'], 'token')} in "
        f"{count(found['total']['receipts'], 'receipt')} since {found['first_day']}."
    )
    for by in ("team", "agent", "day"):
        if rows := [
            [c["name"], f"{c['tokens']:,}", f"{c['receipts']:,}"] for c in found["by"][by] if c["bytes"]
        ]:
            say()
            table([by.upper(), "TOKENS", "RECEIPTS"], rows)
    return None


@app.command(epilog=example("keepgate receipts --note 3fa94c01"))
def receipts(
    who: Annotated[str | None, typer.Option(help="Only this person's.")] = None,
    note: Annotated[str | None, typer.Option(metavar="ID", help="Only those that served this note.")] = None,
    kind: Annotated[str | None, typer.Option(help="retrieve, read, list, bootpack or export.")] = None,
    limit: Limit = limits.PAGE,
    as_json: AsJson = False,
) -> None:
    """List who was served which notes, newest first."""
    found = Api.from_environment().items("/receipts", "receipts", limit, who=who, note=note, kind=kind)
    if as_json:
        return print_json(found)
    rows = (
        [
            moment(r["time"]),
            r["id"],
            r["who"],
            r["kind"],
            r["tokens"],
            r["verdict"] or "-",
            _some(r["handles"]),
        ]
        for r in found
    )
    return table(["TIME", "RID", "WHO", "KIND", "TOKENS", "OUTCOME", "NOTES"], rows)


def _some(handles: list[str]) -> str:
    return " ".join(handles[:5]) + (f" and {len(handles) - 5} more" if len(handles) > 5 else "")


@app.command(epilog=example("keepgate handoffs --limit 20"))
def handoffs(limit: Limit = limits.PAGE, as_json: AsJson = False) -> None:
    """List when agents handed off and why, without their text."""
    found = Api.from_environment().items("/handoffs", "handoffs", limit)
    if as_json:
        return print_json(found)
    rows = (
        [moment(h["time"]), h["who"], h["trigger"], f"{h['usage']:g}%", h["project"] or "-"] for h in found
    )
    return table(["TIME", "WHO", "TRIGGER", "USAGE", "PROJECT"], rows)


@app.command(epilog=example("keepgate outcome 5be20a340689538e approved"))
def outcome(
    rid: Annotated[str, typer.Argument(help="From `search --json`.")],
    verdict: Annotated[str, typer.Argument(help="approved or denied.")],
    as_json: AsJson = False,
) -> None:
    """Report how work went that drew on a search."""
    result = Api.from_environment().post("/outcomes", {"rid": rid, "verdict": verdict})
    return (
        print_json(result) if as_json else say(f"Reported. It moved {count(len(result['moved']), 'note')}.")
    )
