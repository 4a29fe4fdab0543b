"""Commands that find where a note went, and take it back."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.options import NoteId
from gateway.cli.output import AsJson, example, one_line, print_json, progress, say, table, visible
from gateway.client.api import Api, note_path
from gateway.plurals import count
from tenants.errors import Conflict

app = typer.Typer()

Found = dict[str, Any]

_WALLS = "Notes behind your walls are neither shown nor changed."


@app.command(epilog=example("keepgate trace 3fa94c01"))
def trace(note: NoteId, as_json: AsJson = False) -> None:
    """Show what a note was built on, what was built on it, and who was served any of them."""
    found = Api.from_environment().get(f"{note_path(note)}/trace")
    if as_json:
        return print_json(found)
    own = found["note"]
    say(one_line(f"{own['id']}  {own['title']}"))
    say(one_line(f"Source: {own['source']} ({own['source_kind']})"))
    line = [
        *(("ancestor", each) for each in found["ancestors"]),
        ("this", own),
        *(("descendant", each) for each in found["descendants"]),
    ]
    headings = ["", "NOTE", "STATUS", "PLACE", "BUILT ON", "AUTHOR", "WRITTEN", "KEPT BY", "TITLE"]
    _section("Lineage", headings, (_relative(*each) for each in line))
    if not found["complete"]:
        say("Only the nearest are shown. Trace one of them to go further.")
    if found["unseen_waiting"]:
        say(f"Colleagues' descendants that wait for another keeper: {found['unseen_waiting']:,}.")
    served = [_serving(reader, each) for reader in found["served"] for each in reader["notes"]]
    _section("Served to", ["WHO", "NOTE", "TIMES", "FIRST", "LAST", "NOTICE"], served)
    if not found["served_complete"]:
        say("Only the latest are shown. An auditor's `keepgate receipts` has them all.")
    if closed := sorted({each["partition"] for _, each in line if not each["served_shown"]}):
        say(f"\nOnly its keepers see who was served a note in {', '.join(closed)}.")
    elif not served:
        say("\nNobody was served any of them.")
    return say("\nNotes behind your walls are not shown.")


def _relative(relation: str, note: Found) -> list[str]:
    links = ", ".join(f"{link['id'][-8:]} ({link['link']})" for link in note["built_on"])
    keeper = f"{note['kept_by']} at {note['kept_at']}" if note["kept_at"] else ""
    title = note["title"] + (f"  [tainted: {', '.join(note['taint'])}]" if note["taint"] else "")
    return [relation, *_basics(note), links, note["author"], note["written"], keeper, title]


def _serving(reader: Found, served: Found) -> list[object]:
    who = reader["who"] + (" (in person)" if reader["in_person"] else "")
    notice = f"told at {served['told']}" if served["told"] else served["notice"] or ""
    return [who, served["id"][-8:], served["times"], served["first"], served["last"], notice]


@app.command(
    epilog=example(
        "keepgate rollback 3fa94c01 --reason 'Planted by a web page'",
        "keepgate rollback --seat dana/claude-code --since 'yesterday 14:00'",
        "keepgate rollback --run run_3fa94c01d2e7",
        "keepgate rollback --source blog.example.com --since 30d --dry-run",
    )
)
def rollback(
    note: Annotated[str | None, typer.Argument(metavar="ID", help="An id or a handle.")] = None,
    run: Annotated[str | None, typer.Option(help="A dream, for all that it proposed.")] = None,
    seat: Annotated[
        str | None, typer.Option(help="A seat (dana/claude-code, key:ci), or a person and all their agents.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="A host, URL or words in a note's source.")] = None,
    since: Annotated[
        str | None, typer.Option(help="As in 2h, yesterday or '2026-03-01 14:30', in the tenant's zone.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="The end of the period. Default: now.")] = None,
    project: Annotated[str | None, typer.Option(help="Start only from notes of this project.")] = None,
    partition: Annotated[
        str | None, typer.Option("--partition", "-p", help="Start only from notes in this partition.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Kept beside the ledger, for people.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the preview and change nothing.")] = False,
    preview: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Do only what a --dry-run with this digest showed.")
    ] = None,
    sure: Sure = False,
    as_json: AsJson = False,
) -> None:
    """Withdraw a note, or what a seat or source wrote, with all built on it, and restore what it replaced.

    It exits with 1 if a note stays because you do not keep its partition.
    """
    api = Api.from_environment()
    period = {"since": since, "until": until, "project": project, "partition": partition}
    selection = {"note": note, "run": run, "seat": seat, "source": source, **period}
    rounds: list[Found] = []
    try:
        while not rounds or (rounds[-1]["remaining"] and not (dry_run or preview)):
            plan = api.post("/rollbacks/preview", selection, repeatable=True)
            if preview is not None and preview != plan["preview"]:
                raise Conflict(
                    "That is not what the digest previewed, so nothing was done. Preview it again."
                )
            if not as_json or not (sure or dry_run):
                with redirect_stdout(sys.stderr if as_json else sys.stdout):
                    _print_plan(plan, dry_run)
            selection |= {"since": plan["since"], "until": plan["until"]}
            rounds.append(plan if dry_run else _apply(api, selection, plan, reason, sure, as_json))
    finally:
        if as_json and rounds:
            print_json(_joined(rounds))
    last = rounds[-1]
    raise typer.Exit(int(not dry_run and bool(last["left_in_all"] or not last["complete"])))


def _apply(api: Api, selection: Found, plan: Found, reason: str | None, sure: bool, quiet: bool) -> Found:
    withdrawn, restored = count(len(plan["withdraw"]), "note"), count(len(plan["restore"]), "note")
    if not plan["withdraw"] and not plan["restore"]:
        return plan | {"rollback": None}
    confirm(f"Withdraw {withdrawn} and restore {restored}?", sure)
    with progress("Rolling back", None):
        done: Found = api.post("/rollbacks", selection | {"preview": plan["preview"], "reason": reason})
    if not quiet:
        say(f"Withdrew {withdrawn} and restored {restored}. {count(done['seats'], 'seat')} will be told.")
    return done


def _joined(rounds: Sequence[Found]) -> Found:
    changes = {name: [note for each in rounds for note in each[name]] for name in ("withdraw", "restore")}
    ids = [each["rollback"] for each in rounds if each.get("rollback")]
    return (
        {name: value for name, value in rounds[-1].items() if name != "rollback"}
        | changes
        | {"rollbacks": ids}
    )


def _print_plan(plan: Found, dry_run: bool) -> None:
    if plan["since"]:
        say(f"Written from {plan['since']} to {plan['until'] or 'now'}.")
    _notes("Withdraw", plan["withdraw"], "WHY", lambda note: "selected" if note["selected"] else "descendant")
    for note in plan["restore"]:
        say(one_line(f"\nRestore {note['id']} in place of {note['in_place_of']}, by your yes:"))
        tainted = f"  [tainted: {', '.join(note['taint'])}]" if note["taint"] else ""
        say(one_line(f"  {note['title']}  ({note['partition']}/{note['store']}){tainted}"))
        for line in visible("\n".join(filter(None, (note["summary"], note["body"])))).split("\n"):
            say(f"  | {line}")
    _notes("Not restored", plan["not_restored"], "WHY", lambda note: note["detail"])
    _notes("Left for their own keepers", plan["left"], "WRITTEN", lambda note: note["written"])
    say()
    if plan["left_in_all"]:
        say(f"{count(plan['left_in_all'], 'note')} will stay, in partitions that you do not keep.")
    if not plan["complete"]:
        say("There are more descendants than one rollback finds. Roll back from later notes too.")
    if plan["remaining"]:
        say(f"{count(plan['remaining'], 'more change')} will follow, with a preview for each round.")
    if not plan["withdraw"] and not plan["restore"]:
        say("There is nothing to roll back.")
    elif dry_run:
        say(f"{count(plan['seats'], 'seat')} would be told. For exactly this: --preview {plan['preview']}")
    say(_WALLS)


def _notes(title: str, notes: Sequence[Found], heading: str, last: Callable[[Found], str]) -> None:
    rows = ([*_basics(note), note["author"], note["title"], last(note)] for note in notes)
    _section(title, ["NOTE", "STATUS", "PLACE", "AUTHOR", "TITLE", heading], rows)


def _basics(note: Found) -> list[str]:
    return [note["id"][-8:], note["closed_as"] or note["status"], f"{note['partition']}/{note['store']}"]


def _section(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if rows := list(rows):
        say(f"\n{title}:")
        table(headings, rows)
