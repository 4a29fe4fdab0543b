"""A privacy officer's commands."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.erasing import DryRun, Reason, require_reason, tell_what_is_left
from gateway.cli.output import AsJson, example, group, one_line, print_json, progress, say, table, warn
from gateway.client.api import Api
from gateway.client.whole_files import OWNER_ONLY, replacing
from gateway.plurals import count
from tenants.errors import Conflict, Invalid, Unavailable

app = typer.Typer()
subject = group(
    app,
    "subject",
    "Find, export and erase what concerns one person.",
    "keepgate subject find dana@example.com",
)

Who = Annotated[str | None, typer.Argument(metavar="PERSON", help="An id, name, address or subject.")]
Terms = Annotated[
    list[str] | None,
    typer.Option("--term", "-t", help="Another name or address. A * at an end lets the word go on."),
]
Project = Annotated[str | None, typer.Option(help="Only what belongs to this project.")]
LeaveOut = Annotated[list[str] | None, typer.Option(metavar="KEY", help="An item to leave as it is.")]


@subject.command(epilog=example('keepgate subject find dana@example.com --term "Dana Müller"'))
def find(who: Who = None, term: Terms = None, project: Project = None, as_json: AsJson = False) -> None:
    """List all that a person wrote or that mentions them, past every wall. It goes on the ledger."""
    found = _find(Api.from_environment(), _asked(who, term, project))
    if as_json:
        return print_json(found)
    _list(found, {item["key"] for item in found["items"] if not item["others"]})
    return say(
        f"To erase exactly these, give `subject erase` the same words and --preview {found['preview']}"
    )


@subject.command(epilog=example("keepgate subject export dana@example.com --out request-4411.jsonl"))
def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file, for one JSON record a line.")],
    who: Who = None,
    term: Terms = None,
    project: Project = None,
    leave_out: LeaveOut = None,
    as_json: AsJson = False,
) -> None:
    """Write it all out whole. Read what others wrote before you hand the file over."""
    if out.exists():
        raise Conflict(f"{out} is there already. Give the name of a new file.")
    asked = _asked(who, term, project) | {"leave_out": leave_out}
    lines, last = Api.from_environment().lines("/subjects/export", asked), b"{}"
    with replacing(out, OWNER_ONLY) as draft, progress("Exporting records", None) as done:
        for number, last in enumerate(lines):
            draft.write(last + b"\n")
            done(number)
        if (end := json.loads(last)).get("record") != "end":
            raise Unavailable("The gateway stopped before the end, so nothing was written. Try again.")
    if as_json:
        return print_json({"path": str(out), "records": end["records"]})
    return say(f"Wrote {count(end['records'], 'record')} to {out}")


@subject.command(
    epilog=example(
        'keepgate subject erase dana@example.com --reason "Request 4411" --leave-out note:3fa94c01',
        'keepgate subject erase dana --project acme/booking --reason "Request 4412"',
    )
)
def erase(
    who: Who = None,
    term: Terms = None,
    project: Project = None,
    reason: Reason = None,
    preview: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Stop unless it finds what `subject find` did.")
    ] = None,
    leave_out: LeaveOut = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="An item of someone else's to erase too.")
    ] = None,
    mentions: Annotated[
        bool, typer.Option("--mentions", help="Also erase all that others wrote which mentions them.")
    ] = False,
    dry_run: DryRun = False,
    sure: Sure = False,
    as_json: AsJson = False,
) -> None:
    """Erase what they wrote, and their name. Other people's notes stay unless you include them."""
    require_reason(reason, dry_run)
    api, asked = Api.from_environment(), _asked(who, term, project)
    if dry_run or not sure or preview is None:
        found = _find(api, asked)
        if preview not in (None, found["preview"]):
            raise Conflict("The search no longer finds what you previewed, so nothing was erased.")
        preview, going = found["preview"], _going(found, leave_out or [], include or [], mentions)
        if as_json and dry_run:
            return print_json(found | {"would_erase": sorted(going)})
        if not as_json and (dry_run or not sure):
            _list(found, going)
        if dry_run:
            return say("This was a dry run: nothing was erased.")
        confirm(f"Erase {count(len(going), 'item')} for good?", sure or not going)
    choice = {"leave_out": leave_out, "include": include, "mentions": mentions}
    with progress("Erasing", None):
        done = api.post("/subjects/erase", asked | choice | {"preview": preview, "reason": reason})
    if as_json:
        return print_json(done)
    erased = count(len(done["erased"]), "item")
    say(f"Erased {erased} and left {len(done['left']):,}, as request {done['request']}.")
    for warning in done["warnings"]:
        warn(warning)
    return tell_what_is_left(done)


def _asked(who: str | None, terms: list[str] | None, project: str | None) -> dict[str, Any]:
    return {"person": who, "terms": terms, "project": project}


def _find(api: Api, asked: dict[str, Any]) -> Any:
    with progress("Searching", None):
        return api.post("/subjects/find", asked)


def _going(found: dict[str, Any], leave_out: list[str], include: list[str], mentions: bool) -> set[str]:
    """For the question alone: the gateway chooses again."""
    left, included = ({key.strip().lower() for key in keys} for keys in (leave_out, include))
    if unknown := sorted((left | included) - {item["key"] for item in found["items"]}):
        raise Invalid(f"The search has no item `{one_line(unknown[0])}`. Use a key as it is listed.")
    return {item["key"] for item in found["items"] if mentions or not item["others"]}.union(included) - left


def _list(found: dict[str, Any], going: set[str]) -> None:
    say(one_line(f"{count(len(found['items']), 'item')} for {', '.join(found['terms']) or found['person']}"))
    rows = (
        [
            item["key"],
            item["relation"],
            "goes" if item["key"] in going else "stays",
            item["place"] or "-",
            item["state"] or "-",
            item["title"] + (f": {item['excerpt']}" if item["excerpt"] not in (None, item["title"]) else ""),
        ]
        for item in found["items"]
    )
    if found["items"]:
        table(["KEY", "RELATION", "IF ERASED", "PLACE", "STATUS", "WHAT"], rows)
    for warning in found["warnings"]:
        warn(warning)
