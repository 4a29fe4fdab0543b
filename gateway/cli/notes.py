"""Commands that stage, search and read notes."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.options import Partition, Project, Store, Tags, partitions_option, split
from gateway.cli.output import AsJson, example, one_line, print_json, say, table, visible, warn
from gateway.client.api import Api, note_path
from gateway.plurals import count
from tenants import limits
from tenants.errors import Invalid, OverLimit

app = typer.Typer()

AsOf = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Memory as it was at this time, or position in the ledger.")
]


@app.command(
    epilog=example(
        'keepgate stage -p dev -s decisions --title "Deploy day" --body "We deploy on Tuesdays."',
        'git log -1 --format=%b | keepgate stage -p dev -s knowledge --title "Why we pin libpq"',
    )
)
def stage(
    partition: Partition,
    store: Store,
    title: Annotated[str, typer.Option(help="Up to 200 characters.")],
    body: Annotated[str | None, typer.Option(help="Markdown. Default: standard input.")] = None,
    file: Annotated[Path | None, typer.Option(help="Read the body from this file.")] = None,
    source: Annotated[str, typer.Option(help="Where you learned it.")] = "terminal",
    source_kind: Annotated[
        str | None, typer.Option(help="web, document or unknown, if the words are not your own.")
    ] = None,
    parents: Annotated[
        list[str] | None, typer.Option("--parent", metavar="ID", help="A note that this draws on.")
    ] = None,
    tags: Tags = None,
    supersedes: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A note that this replaces.")
    ] = None,
    summary: Annotated[str | None, typer.Option(help="One line, for the boot pack.")] = None,
    kind: Annotated[str | None, typer.Option(help="decision, command, constraint, fact or note.")] = None,
    impact: Annotated[str | None, typer.Option(help="security, money, correctness, process or info.")] = None,
    priority: Annotated[str | None, typer.Option(help="high, normal or low.")] = None,
    ttl: Annotated[str | None, typer.Option(help="When it expires, such as 30d.")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Stage a note to wait for a yes."""
    api = Api.from_environment()
    note = {
        "title": title,
        "body": read_body(body, file),
        "partition": partition,
        "store": store,
        "tags": split(tags),
    }
    extras = {
        "summary": summary,
        "kind": kind,
        "impact": impact,
        "priority": priority,
        "ttl": ttl,
        "project": project,
    }
    provenance = {"source": source, "kind": source_kind, "parents": split(parents)}
    result = api.post(
        "/notes",
        {"note": note | extras | {"supersedes": split(supersedes)}, "provenance": provenance},
    )
    if as_json:
        return print_json(result)
    if result["status"] == "kept":
        return say(f"Already Memory: {result['staged']}")
    say(
        f"{'Already ' + result['status'] if result['existing'] else result['status'].capitalize()}: "
        f"{result['staged']}"
    )
    if result["status"] == "held":
        say(result["say"])
    if result["duplicate_of"]:
        say(f"It is {result['duplicate_similarity']:.0%} like {result['duplicate_of']}.")
    return None


def read_body(body: str | None, file: Path | None) -> str:
    from tenants.importers.decoding import decode

    if body is not None and file is not None:
        raise Invalid("Give --body or --file, not both.")
    if body is not None and body != "-":
        return body
    if file is None and sys.stdin.isatty():
        raise Invalid("Give the note's text with --body, with --file, or on standard input.")
    # UTF-32 takes up to four bytes for each one that is stored.
    most = 4 * limits.BODY_BYTES + 4
    try:
        # Standard input stays open, since the stored login asks whether it is a terminal.
        with file.open("rb") if file else nullcontext(sys.stdin.buffer) as stream:
            data = stream.read(most + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {file}: {error.strerror}.") from None
    if len(data) > most:
        raise OverLimit("The body is over the limit of 64 KiB. `keepgate import` splits a longer file.")
    return decode(data, str(file or "Standard input"))


@app.command(
    epilog=example(
        'keepgate search "retry backoff" --scope dev -k 3',
        'keepgate search "retry backoff" --prove > receipt.json',
    )
)
def search(
    query: Annotated[list[str], typer.Argument(help="The words to look for.")],
    scope: Annotated[
        list[str] | None, partitions_option("--scope", "--partition", "-p", about="Partitions to look in.")
    ] = None,
    k: Annotated[int, typer.Option("-k", "--k", help="The most results.")] = limits.DEFAULT_K,
    budget: Annotated[
        int | None, typer.Option(help="The most bytes. Default: enough for every result.")
    ] = None,
    tags: Tags = None,
    kind: Annotated[str | None, typer.Option(help="Only notes of this kind.")] = None,
    as_of: AsOf = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Say why each note ranked where it did.")
    ] = False,
    layer: Annotated[
        str | None, typer.Option(help="work, personal or journal. Default: work and personal.")
    ] = None,
    prove: Annotated[
        bool,
        typer.Option("--prove", help="Print JSON with a signed receipt and proofs, for `keepgate verify`."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Search Memory, as an agent's retrieve does."""
    enough = min(limits.MAX_BUDGET, max(limits.RETRIEVE_BUDGET, k * (1600 if explain else 800)))
    asked = {"query": " ".join(query), "scope": scope, "k": k, "tags": split(tags), "kind": kind}
    asked |= {"explain": explain, "as_of": as_of}
    asked |= {"layer": layer} if layer else {}
    if prove:
        return print_json(_proved(Api.from_environment(), asked, budget))
    found = Api.from_environment().post("/search", asked | {"budget": enough if budget is None else budget})
    if as_json:
        return print_json(found)
    if notice := found.get("withdrawn"):
        say(f"{notice.get('say', 'Withdrawn:')} {', '.join(notice['notes'])}\n")
    for hit in found["results"]:
        taint = f"  [tainted: {hit['taint']}]" if "taint" in hit else ""
        label = f"  [{hit['label']}]" if "label" in hit else "  [global]" * ("global" in hit)
        since = f"  [{hit['archived_as']} since]" if "archived_as" in hit else ""
        say(one_line(f"{hit.get('title', '')}{taint}{label}{since}"))
        say(
            one_line(
                f"  {hit['pointer']}"
                + (f"  by {hit['author']}, kept by {hit['kept_by']}" if "kept_by" in hit else "")
            )
        )
        for line in _reasons(hit["score"], hit["why"]) if "why" in hit else ():
            say(f"  {visible(line)}")
        for line in filter(str.strip, visible(hit.get("snippet", "")).split("\n")):
            say(f"  | {line}")
        say()
    if not found["results"]:
        warn("No result fits in that --budget." if found["candidates"] else "Nothing in Memory matches.")
    return None


def _reasons(score: float, why: dict[str, Any]) -> list[str]:
    terms = sorted(why["terms"].items(), key=lambda pair: -pair[1])
    gains, parts = ", ".join(f"{term} {gain:.2f}" for term, gain in terms), why["parts"]
    return [
        f"score {score:.3f} = {'reranker' if why['reranked'] else 'relevance'} {why['relevance']:.3f}"
        f" × yield {why['yield_weight']:.2f} × taint {why['taint_weight']:.2f}",
        f"  meaning {parts['meaning']:.3f}: "
        + ("not compared" if why["cosine"] is None else f"cosine {why['cosine']:.3f}"),
        f"  words   {parts['words']:.3f}: "
        + (f"BM25 {why['words']:.2f} ({gains})" if terms else "none in common"),
        *([f"  names   {parts['names']:.3f}: it has a rare name from the query"] if parts["names"] else []),
    ]


def _proved(api: Api, asked: dict[str, Any], budget: int | None) -> Any:
    """With no budget given, a note too long for any reply is read too, so that its text can be checked."""
    found = api.post(
        "/search", asked | {"prove": True, "budget": limits.MAX_BUDGET if budget is None else budget}
    )
    left_out = [hit["id"] for hit in found["results"] if hit["proof"] and "snippet" not in hit]
    if left_out and budget is None:
        found["texts"] = {note_id: _committed(api.get(note_path(note_id))) for note_id in left_out}
    return found


def _committed(note: dict[str, Any]) -> dict[str, Any]:
    own = ("title", "body", "summary", "tags", "kind", "priority", "impact", "project")
    provenance = {name: note["provenance"][name] for name in ("source", "claimed_author", "model", "run")}
    return {name: note[name] for name in own} | provenance


@app.command(epilog=example("keepgate ls dev/decisions --tag auth", "keepgate ls --as-of yesterday"))
def ls(
    path: Annotated[str | None, typer.Argument(help="A partition, or partition/store. Default: all.")] = None,
    status: Annotated[str, typer.Option(help="kept, staged, held, dropped or archived.")] = "kept",
    tags: Tags = None,
    limit: Annotated[int | None, typer.Option(min=1, help="The most notes. Default: all.")] = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """List notes, newest first."""
    asked = {"path": path, "status": status, "tag": split(tags), "as_of": as_of}
    notes = Api.from_environment().items("/notes", "notes", limit, **asked)
    if as_json:
        return print_json(notes)
    if not notes:
        return warn(f"No {status} notes.")
    rows = ([n["id"], f"{n['partition']}/{n['store']}", n["author"], n["title"]] for n in notes)
    if as_of:
        today = ([n["status"], *row] for n, row in zip(notes, rows, strict=True))
        table(["TODAY", "ID", "PLACE", "AUTHOR", "TITLE"], today)
    else:
        table(["ID", "PLACE", "AUTHOR", "TITLE"], rows)
    return warn(count(len(notes), "note"))


@app.command(epilog=example("keepgate show 3fa94c01"))
def show(
    note: Annotated[str, typer.Argument(metavar="ID", help="An id, handle or pointer.")],
    as_json: AsJson = False,
) -> None:
    """Print a note whole, with where it came from."""
    found = Api.from_environment().get(note_path(note))
    if as_json:
        return print_json(found)
    print_note(found)
    return None


def print_note(note: dict[str, Any]) -> None:
    origin = note["provenance"]
    strength = "verified" if note["verified"] else "not verified"
    fields = {
        "title": note["title"],
        "id": note["id"],
        "status": note["status"] + (f" ({note['closed_as']})" if note["closed_as"] else ""),
        "place": f"{note['partition']}/{note['store']}",
        "a yes": note.get("layer") == "request" and "forgets what this supersedes, and keeps nothing",
        "project": note["project"],
        "written": f"{note['written']} by {note['author']}",
        "claimed author": origin["claimed_author"],
        "source": f"{origin['source']} ({origin['source_kind']})",
        "model": origin["model"],
        "run": origin["run"],
        "reviewed": note["reviewed_by"] and f"by {note['reviewed_by']} ({note['door']}, {strength})",
        **{
            name: note[name]
            for name in ("reason", "rule", "kind", "priority", "impact", "expires", "summary")
        },
        **{name: ", ".join(note[name]) for name in ("tags", "taint", "redacted", "contacts", "supersedes")},
        "cleared of": ", ".join(note["cleared"]),
        "parents": ", ".join(
            parent + " (inferred)" * (parent in origin["inferred_parents"]) for parent in origin["parents"]
        ),
        "crosses a wall": note["crosses_wall"] and f"from {note['crosses_wall']}",
        "superseded by": note["superseded_by"],
        "much like": note["duplicate_of"],
    }
    for name, value in fields.items():
        if value:
            say(f"{name + ':':<16}{one_line(value)}")
    say(f"\n{note['body']}")
