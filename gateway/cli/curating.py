"""Commands that compare, flag, clear and move notes."""

import sys
from typing import Annotated, Any

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.options import NoteId, NoteIds, Partition, Store
from gateway.cli.output import AsJson, example, moment, one_line, print_json, say, table, visible
from gateway.client.api import Api, note_path
from gateway.plurals import count
from tenants.errors import Invalid

app = typer.Typer()

_MARKS = {"same": (" ", None), "removed": ("-", "red"), "added": ("+", "green"), "skipped": ("…", "cyan")}


@app.command(epilog=example("keepgate diff 3fa94c01", "keepgate diff 9be0127d 3fa94c01"))
def diff(
    note: NoteId,
    newer: Annotated[str | None, typer.Argument(metavar="NEWER", help="Compare ID with this note.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show how a note differs from what it supersedes, or how two notes differ."""
    api = Api.from_environment()
    if newer:
        diffs = [api.get(f"{note_path(newer)}/diff", against=note)]
    else:
        diffs = api.get(f"{note_path(note)}/comparison")["diffs"]
    if not diffs:
        raise Invalid("That note supersedes none that you can read. Name a second note to compare it with.")
    if as_json:
        return print_json(diffs)
    for each in diffs:
        print_diff(each)
    return None


def print_diff(found: dict[str, Any], heading: str = "Against") -> None:
    say(one_line(f"{heading} {found['against']['id']} ({found['against']['status']}):"))
    for name, (old, new) in found["fields"].items():
        _line("removed", one_line(f"{name}: {old}"))
        _line("added", one_line(f"{name}: {new}"))
    for line in found["lines"]:
        _line(line["change"], line["text"])
    if not found["lines"]:
        say("  The body is the same.")


def _line(change: str, text: str) -> None:
    mark, colour = _MARKS[change]
    line = f"{mark} {visible(text)}"
    print(typer.style(line, fg=colour) if colour and sys.stdout.isatty() else line)


@app.command(epilog=example("keepgate history 3fa94c01"))
def history(note: NoteId, as_json: AsJson = False) -> None:
    """Show what was done to a note, by whom, and its other versions."""
    found = Api.from_environment().get(f"{note_path(note)}/history")
    if as_json:
        return print_json(found)
    table(["TIME", "WHAT", "WHO", "HOW"], map(_step, found["steps"]))
    if len(found["versions"]) > 1:
        say()
        table(
            ["VERSION", "STATUS", "AUTHOR", "TITLE"],
            ([v["id"], v["status"], v["author"], v["title"]] for v in found["versions"]),
        )
    return None


def _step(step: dict[str, Any]) -> list[str]:
    how = (
        f"{step['door']}, {'verified' if step['verified'] else 'not verified'}"
        if step["door"]
        else step["detail"]
    )
    return [moment(step["time"]), step["action"], step["who"] or "(gateway)", how or ""]


@app.command(epilog=example("keepgate flag 3fa94c01", "keepgate flag 3fa94c01 --level 0"))
def flag(
    note: NoteId,
    level: Annotated[float, typer.Option(help="From 0, which clears the flag, to 1.")] = 1.0,
    as_json: AsJson = False,
) -> None:
    """Move a waiting note up the queue."""
    flagged = Api.from_environment().post(f"{note_path(note)}/flag", {"level": str(level)})
    if as_json:
        return print_json(flagged)
    return say(
        f"{'Flagged' if flagged['flag'] else 'Not flagged'}: "
        f"{flagged['id']} has salience {flagged['salience']:.2f}."
    )


@app.command(epilog=example("keepgate clear 3fa94c01 9be0127d"))
def clear(
    notes: NoteIds,
    sure: Sure = False,
    as_json: AsJson = False,
) -> None:
    """Take the taint off notes that you have checked. Notes built on them keep theirs."""
    api = Api.from_environment()
    confirm(f"Take the taint off {count(len(notes), 'note')} for good?", sure)
    cleared = api.post("/clearings", {"notes": notes})
    if as_json:
        return print_json(cleared)
    for note in cleared:
        held = " (still held, and needs a yes)" if note["status"] == "held" else ""
        labels = ", ".join(note["cleared"])
        say((f"Cleared of {labels}: {note['id']}" if labels else f"{note['id']} had no taint.") + held)
    return None


@app.command(epilog=example("keepgate move 3fa94c01 9be0127d --partition shared --store tickets"))
def move(
    notes: NoteIds,
    partition: Partition,
    store: Store,
    as_json: AsJson = False,
) -> None:
    """Move notes to another store or partition. You must keep both sides."""
    moved = Api.from_environment().post("/moves", {"notes": notes, "partition": partition, "store": store})
    if as_json:
        return print_json(moved)
    for note in moved:
        say(f"Moved. {note['pointer']}")
    return None
