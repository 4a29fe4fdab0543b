"""Commands for a keeper: the queue, the yes and the no."""

from typing import Annotated, Any

import typer

from gateway.cli.asking import at_terminal, confirm
from gateway.cli.one_by_one import answers
from gateway.cli.options import NoteId, Partitions
from gateway.cli.output import AsJson, example, one_line, print_json, say, table, warn
from gateway.client.api import Api, Refused, note_path
from gateway.plurals import count
from tenants import limits
from tenants.errors import Invalid, KeepgateError

app = typer.Typer()


# Someone else was quicker. In a batch that is news, not a failure.
_SETTLED = ("already_kept", "already_decided")


def whole_queue(api: Api, partitions: list[str] | None) -> dict[str, Any]:
    pages = list(api.pages("/pending", partition=partitions, limit=limits.MAX_PAGE))
    counts = {name: pages[0][name] for name in ("header", "pending", "held")}
    return counts | {"notes": [note for page in pages for note in page["notes"]]}


def _print_queue(notes: list[dict[str, Any]]) -> None:
    rows = ([n["id"], f"{n['partition']}/{n['store']}", n["author"], _remarks(n), n["title"]] for n in notes)
    table(["ID", "PLACE", "AUTHOR", "REMARKS", "TITLE"], rows)


def _remarks(note: dict[str, Any]) -> str:
    does = "forgets" if note["layer"] == "request" else "replaces"
    remarks = [
        note["held"] and f"HELD: {', '.join([*note['redacted'], *note['taint']]) or note['rule']}",
        note["taint"] and not note["held"] and f"tainted: {', '.join(note['taint'])}",
        note["crosses_wall"] and f"crosses a wall, from {note['crosses_wall']}",
        note["supersedes"] and f"{does} {', '.join(note['supersedes'])}",
        note["duplicate_of"]
        and note["duplicate_of"] not in note["supersedes"]
        and f"like {note['duplicate_of']}",
        note["steers"] and "every agent boots with it",
        not note["can_keep"] and "for someone else",
    ]
    return "; ".join(remark for remark in remarks if remark) or "-"


@app.command(epilog=example("keepgate pending --partition dev"))
def pending(partitions: Partitions = None, as_json: AsJson = False) -> None:
    """List the notes that wait for a yes, most salient first."""
    queue = whole_queue(Api.from_environment(), partitions)
    if as_json:
        return print_json(queue)
    say(queue["header"])
    if queue["notes"]:
        _print_queue(queue["notes"])
    return None


@app.command(epilog=example("keepgate yes 3fa94c01 9be0127d", "keepgate yes --all --partition dev"))
def yes(
    notes: Annotated[list[str] | None, typer.Argument(metavar="ID", help="Ids or handles.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="All that you can keep, except held notes.")
    ] = False,
    partitions: Partitions = None,
    clear: Annotated[bool, typer.Option("--clear", help="Also take the taint off the notes named.")] = False,
    sure: Annotated[
        bool, typer.Option("--yes", "-y", help="With --all at a terminal: do not ask first.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Keep notes: your verified yes makes them Memory."""
    if everything == bool(notes):
        raise Invalid("Name the notes to keep, or give --all, and not both. `keepgate pending` lists them.")
    if clear and everything:
        raise Invalid("--clear vouches for each note's source, so name the notes in place of --all.")
    api = Api.from_environment()
    named = dict.fromkeys(notes or (), {"clear": True} if clear else None)
    chosen, left = _choose_all(api, partitions, sure) if everything else (named, [])
    results: dict[str, list[dict[str, Any]]] = {"kept": [], "not_kept": [], "left": left}
    report = print_json if as_json else _print_answers
    try:
        _keep_each(api, chosen, results)
    except (KeepgateError, KeyboardInterrupt):
        # The yeses given so far stand.
        if results["kept"]:
            report(results)
        raise
    report(results)
    failed = [note for note in results["not_kept"] if not (everything and note["code"] in _SETTLED)]
    raise typer.Exit(1 if failed else 0)


def _keep_each(api: Api, chosen: dict[str, Any], results: dict[str, list[dict[str, Any]]]) -> None:
    for note, answer in answers(
        "Keeping", chosen, lambda id_: api.post(f"{note_path(id_)}/keep", chosen[id_])
    ):
        if isinstance(answer, Refused):
            results["not_kept"].append({"id": note, "code": answer.kind, "reason": answer.message})
        else:
            results["kept"].append(answer)


def _choose_all(
    api: Api, partitions: list[str] | None, sure: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The yes names each note that was listed, so one that arrives meanwhile is not swept along."""
    notes = whole_queue(api, partitions)["notes"]
    keepable = [n for n in notes if n["can_keep"] and not n["held"]]
    # A draft with a later edit never becomes Memory: the edit's yes archives it.
    edited = {handle for n in keepable for handle in n["supersedes"]}
    chosen = sorted(
        (n for n in keepable if n["id"].rpartition("-")[2] not in edited), key=lambda n: n["written"]
    )
    if chosen and not sure and at_terminal():
        _print_queue(chosen)
        confirm(f"Keep {count(len(chosen), 'note')}?", sure)
    left = [
        {
            "id": n["id"],
            "reason": "It is held: read it, then name it." if n["can_keep"] else "It is for someone else.",
        }
        for n in notes
        if n["held"] or not n["can_keep"]
    ]
    return {note["id"]: {key: note[key] for key in ("sha256", "partition")} for note in chosen}, left


def _print_answers(results: dict[str, list[dict[str, Any]]]) -> None:
    for note in results["kept"]:
        if note.get("layer") == "request":
            say(f"Forgotten: {', '.join(note['replaced']) or 'nothing, as it had gone already'}.")
            continue
        replaced = f", replacing {', '.join(note['replaced'])}" if note["replaced"] else ""
        say(
            one_line(
                f"{'Confirmed' if note['confirmed'] else 'Kept'}. {note['id']} “{note['title']}”{replaced}"
            )
        )
    for note in results["not_kept"]:
        warn(
            one_line(
                note["reason"] if note["code"] in _SETTLED else f"Not kept: {note['id']}. {note['reason']}"
            )
        )
    for note in results["left"]:
        warn(one_line(f"Left waiting: {note['id']}. {note['reason']}"))
    if not any(results.values()):
        say("Nothing is waiting.")


@app.command(epilog=example('keepgate no 3fa94c01 --reason "We moved to Thursdays."'))
def no(
    note: NoteId,
    reason: Annotated[str, typer.Option(help="Agents that stage the same text again are told this.")],
    as_json: AsJson = False,
) -> None:
    """Drop a waiting note."""
    dropped = Api.from_environment().post(f"{note_path(note)}/drop", {"reason": reason})
    return print_json(dropped) if as_json else say(one_line(f"Dropped. {dropped['id']} “{dropped['title']}”"))


@app.command(epilog=example("keepgate lift 3fa94c01"))
def lift(note: NoteId, as_json: AsJson = False) -> None:
    """Let a dropped note's text be staged again."""
    lifted = Api.from_environment().post(f"{note_path(note)}/lift")
    return print_json(lifted) if as_json else say(f"The text of {lifted['id']} can be staged again.")
