"""Taking Memory away as markdown, to a folder or a git remote."""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.options import partitions_option
from gateway.cli.output import AsJson, example, print_json, progress, say
from gateway.client.api import Api
from gateway.plurals import count
from tenants.errors import Invalid

if TYPE_CHECKING:
    from gateway.client.mirror import Fetched

app = typer.Typer()


@app.command(
    epilog=example(
        "keepgate export --out ./notes", "keepgate export -p dev --git git@git.example.com:acme/memory.git"
    )
)
def export(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A folder to bring up to date.")] = None,
    git: Annotated[str | None, typer.Option(metavar="REMOTE", help="A git remote to commit to.")] = None,
    partition: Annotated[
        list[str] | None,
        partitions_option("--partition", "-p", about="Only these. Default: all that you keep."),
    ] = None,
    branch: Annotated[str | None, typer.Option(help="With --git. Default: the remote's own.")] = None,
    path: Annotated[str, typer.Option(metavar="DIR", help="With --git: a folder in the repository.")] = "",
    as_json: AsJson = False,
) -> None:
    """Write the kept notes as markdown files. Again, it changes only what has changed."""
    from gateway.client import mirror
    from gateway.client.git_remote import Remote

    if not (out or git):
        raise Invalid("Say where the notes go: --out for a folder, or --git for a remote.")
    if not git and (branch or path):
        raise Invalid("--branch and --path go with --git.")
    if out and git:
        raise Invalid("Give --out or --git, not both.")
    remote, commit = Remote.parse(git, branch, path) if git else None, None
    with TemporaryDirectory(prefix="keepgate-export-") as scratch:
        fetched = _fetch(Api.from_environment(), partition or [], Path(scratch))
        if remote:
            changes, commit = remote.commit(fetched)
        elif out:
            changes = mirror.update(out, fetched)
    partitions = sorted(fetched.partitions)
    if as_json:
        return print_json(
            {"notes": len(fetched.digests), "partitions": partitions, **asdict(changes), "commit": commit}
        )
    say(
        f"Exported {count(len(fetched.digests), 'note')} of {', '.join(partitions)}: "
        f"{len(changes.added):,} added, {len(changes.changed):,} changed, {len(changes.removed):,} removed."
    )
    if remote:
        say(f"Pushed {commit[:12]}." if commit else "There was nothing to commit.")
    return None


def _fetch(api: Api, partitions: list[str], scratch: Path) -> "Fetched":
    from gateway.client.mirror import Fetched

    fetched, cursor = Fetched(scratch, api.tenant), None
    with progress("Exporting", None) as done:
        while True:
            page = api.post("/exports", {"partitions": partitions, "cursor": cursor}, repeatable=True)
            # Held from the first page on, so that a wall that closes meanwhile fails and removes nothing.
            partitions, cursor = page["partitions"], page["next_cursor"]
            fetched.partitions.update(partitions)
            for file in page["files"]:
                fetched.add(file["path"], file["text"])
            done(len(fetched.digests))
            if not cursor:
                return fetched
