"""The `review` command: the queue, one note and one key at a time."""

from collections import Counter
from typing import Any

import typer

from gateway.cli.asking import at_terminal
from gateway.cli.curating import print_diff
from gateway.cli.editor import edited
from gateway.cli.notes import print_note
from gateway.cli.options import Partitions
from gateway.cli.output import example, one_line, say, warn
from gateway.cli.review import whole_queue
from gateway.client.api import Api, Refused, note_path
from tenants.errors import Invalid

app = typer.Typer()

KEYS = "[y] keep  [n] drop  [e] edit and keep  [f] flag  [m] move  [s] skip  [q] quit"


@app.command(epilog=example("keepgate review --partition dev"))
def review(partitions: Partitions = None) -> None:
    """Go through the waiting notes one by one, at a terminal."""
    if not at_terminal():
        raise Invalid("`review` needs a terminal. In a script, use `pending`, `yes` and `no`.")
    api, done = Api.from_environment(), Counter[str]()
    queue = [note for note in whole_queue(api, partitions)["notes"] if note["can_keep"]]
    for number, listed in enumerate(queue, 1):
        if (note := _still_waiting(api, listed["id"])) is None:
            continue
        say(f"\n── {number} of {len(queue)} {'─' * 50}")
        _show(api, note)
        if (outcome := _decide(api, note)) == "quit":
            break
        done[outcome] += 1
    say(
        ", ".join(f"{count} {what}" for what, count in done.items()) + "."
        if done
        else "Nothing was decided."
        if queue
        else "Nothing waits for you."
    )


def _still_waiting(api: Api, note_id: str) -> dict[str, Any] | None:
    """Since the queue was read, a colleague or the yes to an edit may have settled it, or moved it away."""
    try:
        note: dict[str, Any] = api.get(note_path(note_id))
    except Refused as refusal:
        if refusal.status != 404:
            raise
        return None
    return note if note["status"] in ("staged", "held") else None


def _show(api: Api, note: dict[str, Any]) -> None:
    print_note(note)
    beside = api.get(f"{note_path(note['id'])}/comparison")
    for heading, diffs in (
        ("A yes FORGETS" if note.get("layer") == "request" else "It replaces", beside["diffs"]),
        ("CONFLICT: that has since become", beside["conflicts"]),
    ):
        for each in diffs:
            say()
            print_diff(each, heading)
    if beside["closest"]:
        say("\nClosest in Memory:")
    for close in beside["closest"]:
        say(one_line(f"  {close['id']} “{close['title']}”: {close['opening'][:160]}"))
    if note["status"] == "held":
        causes = ", ".join([*note["redacted"], *note["taint"]])
        say(f"\nHELD by rule {note['rule']}{causes and ': '}{causes}. Your yes releases it.")


def _decide(api: Api, note: dict[str, Any]) -> str:
    path = note_path(note["id"])
    shown = {"sha256": note["provenance"]["sha256"], "partition": note["partition"]}
    while True:
        say(f"\n{KEYS}" + ("  [c] keep and clear its taint" if note["taint"] else ""))
        try:
            match typer.getchar().lower():
                case "y":
                    if note["status"] != "held" or typer.confirm("Release this held note?"):
                        api.post(f"{path}/keep", shown)
                        say("Kept.")
                        return "kept"
                case "c" if note["taint"]:
                    if typer.confirm("Keep it, and take its taint off for good?"):
                        api.post(f"{path}/keep", shown | {"clear": True})
                        say("Kept and cleared.")
                        return "kept"
                case "n":
                    api.post(f"{path}/drop", {"reason": typer.prompt("Why? Agents will be told")})
                    say("Dropped.")
                    return "dropped"
                case "e":
                    if outcome := _edit(api, note):
                        return outcome
                case "f":
                    api.post(f"{path}/flag")
                    say("Flagged.")
                    return "flagged"
                case "m":
                    partition, _, store = typer.prompt("To which partition/store").partition("/")
                    [moved] = api.post(
                        "/moves", {"notes": [note["id"]], "partition": partition, "store": store or "?"}
                    )
                    shown["partition"] = moved["partition"]
                    say(f"Moved to {moved['partition']}/{moved['store']}, where it still waits.")
                case "s" | " ":
                    return "skipped"
                case "q":
                    return "quit"
        except Refused as refusal:
            warn(one_line(refusal.message))


def _edit(api: Api, note: dict[str, Any]) -> str | None:
    """The title is the first line, and the body follows a blank one."""
    text = before = f"{' '.join(note['title'].split())}\n\n{note['body']}"
    while (text := edited(text)).split() != before.split():
        title, _, body = text.strip().partition("\n")
        try:
            new = api.post(
                f"{note_path(note['id'])}/edit", {"title": title.strip(), "body": body.strip("\n")}
            )
        except Refused as refusal:
            warn(one_line(refusal.message))
            if not typer.confirm("Go back to your text?", default=True):
                return None
        else:
            waits = new["waits_because"]
            say(f"Staged as {new['id']}. {waits}" if waits else f"Kept as {new['id']}.")
            return "edited"
    say("Nothing was changed.")
    return None
