"""Commands that forget notes, propose personal ones, and open the journal and the starter charter."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.asking import Sure, at_terminal, confirm
from gateway.cli.editor import edited
from gateway.cli.notes import read_body
from gateway.cli.one_by_one import answers
from gateway.cli.options import NoteId, Partition, Project, Store
from gateway.cli.output import (
    AsJson,
    example,
    one_line,
    print_json,
    say,
    table,
    visible,
    warn,
)
from gateway.client.api import Api, Refused, note_path
from gateway.plurals import count
from tenants.errors import Invalid

app = typer.Typer()


@app.command(
    epilog=example(
        'keepgate forget 3fa94c01 --reason "We moved to Thursdays."',
        'keepgate forget --author dana --project acme/booking --reason "The project has ended." --dry-run',
    )
)
def forget(
    reason: Annotated[str, typer.Option(help="Why. It is stored, and a keeper reads it.")],
    notes: Annotated[list[str] | None, typer.Argument(metavar="ID", help="Notes or journal entries.")] = None,
    author: Annotated[
        str | None, typer.Option("--author", "--person", metavar="PERSON", help="With --project: all theirs.")
    ] = None,
    project: Project = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what it would forget.")] = False,
    sure: Sure = False,
    as_json: AsJson = False,
) -> None:
    """Archive notes. Where your own yes is not enough, a request waits for a keeper."""
    described = author is not None or project is not None
    if bool(notes) == described or (described and not ((author or "").strip() and (project or "").strip())):
        raise Invalid("Name the notes, or give both --author and --project. Nothing was forgotten.")
    api = Api.from_environment()
    listed = api.post("/authored", {"author": author, "project": project}) if described else []
    if dry_run:
        listed = listed if described else [api.get(note_path(note)) for note in notes or ()]
        return print_json(listed) if as_json else _print_notes(listed)
    chosen = list(dict.fromkeys(notes or (note["id"] for note in listed)))
    if described and not as_json:
        _print_notes(listed)
    if chosen:
        confirm(f"Forget {count(len(chosen), 'note')}?", sure)
    results: dict[str, list[Any]] = {"forgotten": [], "requested": [], "refused": []}
    try:
        _forget_each(api, chosen, reason, results)
    finally:
        # What was forgotten before a failure stays so.
        (print_json if as_json else _print_results)(results)
    raise typer.Exit(1 if results["refused"] else 0)


def _forget_each(api: Api, chosen: list[str], reason: str, results: dict[str, list[Any]]) -> None:
    asked = {"reason": reason, "yes": True}
    for note, answer in answers(
        "Forgetting", chosen, lambda id_: api.post(f"{note_path(id_)}/forget", asked)
    ):
        if isinstance(answer, Refused):
            results["refused"].append({"note": note, "code": answer.kind, "reason": answer.message})
        else:
            results[answer["status"]].append(answer)


def _print_notes(notes: list[dict[str, Any]]) -> None:
    if not notes:
        return warn("No kept note within your reach is by that person, for that project.")
    rows = ([n["id"], f"{n['partition']}/{n['store']}", n["author"], n["title"]] for n in notes)
    return table(["ID", "PLACE", "AUTHOR", "TITLE"], rows)


def _print_results(results: dict[str, list[Any]]) -> None:
    for result in (*results["forgotten"], *results["requested"]):
        say(one_line(result["say"]))
    for result in results["refused"]:
        warn(one_line(f"Not forgotten: {result['note']}. {result['reason']}"))


@app.command(epilog=example("keepgate propose 3fa94c01 --partition dev --store knowledge"))
def propose(note: NoteId, partition: Partition, store: Store, as_json: AsJson = False) -> None:
    """Stage a copy of one of your personal notes for the team."""
    staged = Api.from_environment().post(
        f"{note_path(note)}/propose", {"partition": partition, "store": store}
    )
    return print_json(staged) if as_json else say(one_line(f"{staged['staged']}: {staged['say']}"))


@app.command(epilog=example("keepgate journal"))
def journal(as_json: AsJson = False) -> None:
    """Print what your agents have written in your journal, newest first."""
    entries = Api.from_environment().get("/journal")
    if as_json:
        return print_json(entries)
    for entry in entries:
        held = "  [held: served to no agent]" if entry["held"] else ""
        say(one_line(f"{entry['id']}  by {entry['author']}, expires {entry['expires']}{held}"))
        for line in visible(entry["text"]).split("\n"):
            say(f"  | {line}")
        say()
    return warn(entries[0]["label"] if entries else "Your journal is empty.")


@app.command(
    epilog=example(
        "keepgate charter > charter.md",
        "keepgate charter --partition dev --store decisions --file charter.md",
    )
)
def charter(
    partition: Annotated[str | None, typer.Option("--partition", "-p", help="Keep it here.")] = None,
    store: Annotated[str | None, typer.Option("--store", "-s", help="A folder of it.")] = None,
    file: Annotated[
        Path | None, typer.Option(help="Your version. Default: the starter, in your editor.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a starter charter, or edit and keep it. Every agent reads the charter as it boots."""
    api = Api.from_environment()
    offer = api.get("/charter")
    if not (partition or store or file):
        if offer["chartered"]:
            warn(f"There is a charter already in {', '.join(offer['chartered'])}.")
        return print_json(offer) if as_json else say(offer["body"].rstrip())
    if not (partition and store):
        places = ", ".join(offer["places"]) or "nowhere"
        raise Invalid(f"Give --partition and --store. You can keep it in: {places}.")
    if file is None and not at_terminal():
        raise Invalid("There is no terminal to edit it at. Give your version with --file.")
    body = read_body(None, file) if file else edited(offer["body"])
    if file is None:
        confirm("Keep this as the charter?", sure=False)
    note = api.post("/charter", {"partition": partition, "store": store, "body": body})
    if as_json:
        return print_json(note)
    kept = note["status"] == "kept"
    return say(f"Kept. {note['id']} is the charter." if kept else f"Staged: {note['id']} waits for a yes.")
