"""The `import` command: read a folder or another store's export here, and send it to the gateway."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli import import_places
from gateway.cli.import_batches import Sender
from gateway.cli.import_report import Tally, print_tally
from gateway.cli.options import Project, Tags, split
from gateway.cli.output import AsJson, example, print_json, progress, warn
from gateway.client.api import Api
from gateway.plurals import count
from tenants.errors import Invalid, KeepgateError, Misconfigured, Unauthenticated

if TYPE_CHECKING:
    from tenants.importers.entries import Entry, Read

app = typer.Typer()

_FROM = "magnemo, memory-fabric, obsidian, basic-memory, rules, mem0, mcp-memory or markdown"
_OWN_PLACE = "A MAGNEMO note goes there only if its own is missing."


@app.command(
    "import",
    epilog=example(
        "keepgate import ./runbooks --partition ops --store playbooks --keep",
        "keepgate import ./vault --dry-run",
    ),
)
def import_(
    path: Annotated[Path, typer.Argument(help="A folder of markdown, one file, or another tool's memory.")],
    partition: Annotated[
        str | None, typer.Option("--partition", "-p", metavar="P", help=f"Such as dev. {_OWN_PLACE}")
    ] = None,
    store: Annotated[
        str | None, typer.Option("--store", "-s", metavar="S", help="A folder of it, such as decisions.")
    ] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Also give your yes to each note.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and store nothing.")] = False,
    named: Annotated[
        str | None, typer.Option("--from", metavar="FORMAT", help=f"{_FROM}. Without it, it is recognised.")
    ] = None,
    maps: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="OLD=NEW", help="Another place for a MAGNEMO partition or store."),
    ] = None,
    tags: Tags = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Stage markdown or another tool's memory. What has changed since its last import becomes an edit."""
    from tenants.importers.entries import Entry
    from tenants.importers.formats import recognise

    api, mapped = _api(dry_run), import_places.parse_map(maps or ())
    kind = recognise(path, named)
    found = kind.read(path)
    if not found.count:
        lacks = "markdown file" if kind.name == "markdown" else f"note of {kind.called}"
        raise Invalid(f"There is no {lacks} in {path}.")
    tally = Tally(kind.name, dry_run)
    partition, store = (name and name.strip().strip("/").lower() for name in (partition, store))
    places = {}
    if kind.has_places:
        entries = [each for each in found.reads if isinstance(each, Entry)]
        own = Counter(entry.place for entry in entries for _ in entry.document.parts if entry.place)
        reach = api.get("/status")["partitions"] if api else None
        places = import_places.destinations(own, mapped, partition, store, reach, keep)
        tally.places = [
            {"from": "/".join(old), "to": "/".join(new), "notes": own[old]} for old, new in places.items()
        ]
    elif mapped:
        raise Invalid("`--map` is for a MAGNEMO vault. Name the place with `--partition` and `--store`.")
    elif not (partition and store):
        if not dry_run:
            raise typer.BadParameter("Name a place for the notes.", param_hint="--partition and --store")
        api = None
    if api is None:
        warn("With no gateway or no place, this reports on the files alone and counts every note as new.")

    sender = Sender(api, tally, places, (partition or "", store or ""), keep, split(tags), project)
    try:
        with progress("Importing", found.count) as done:
            for _ in sender.send(_entries(found.reads, tally)):
                done(tally.imported + tally.unchanged + len(tally.failed) + len(tally.skipped))
    except (KeepgateError, KeyboardInterrupt):
        if tally.imported and not dry_run:
            warn(f"Stopped after {count(tally.imported, 'note')}. The same command takes in the rest.")
        raise
    if as_json:
        print_json(asdict(tally))
    else:
        print_tally(tally, kind.called)
    raise typer.Exit(1 if tally.failed else 0)


def _api(dry_run: bool) -> Api | None:
    try:
        return Api.from_environment()
    except (Misconfigured, Unauthenticated):
        if dry_run:
            return None
        raise


def _entries(reads: Iterable["Read"], tally: Tally) -> Iterator["Entry"]:
    from tenants.importers.entries import Entry, Failed

    files = set()
    for read in reads:
        files.add(read.file)
        tally.files = len(files)
        if isinstance(read, Entry):
            yield read
        else:
            rows = tally.failed if isinstance(read, Failed) else tally.skipped
            rows.append({"path": read.file, "reason": read.reason})
