"""Commands for an auditor."""

from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.options import Limit
from gateway.cli.output import (
    AsJson,
    example,
    group,
    moment,
    one_line,
    print_json,
    progress,
    say,
    table,
    warn,
)
from gateway.client.api import Api
from gateway.plurals import count
from tenants import limits
from tenants.errors import Invalid, Unavailable

app = typer.Typer()
ledger = group(app, "ledger", "Read and export the ledger.", "keepgate ledger ls")


@ledger.command(epilog=example("keepgate ledger ls --action note.kept --limit 20"))
def ls(
    action: Annotated[str | None, typer.Option(help="Only this action, such as note.kept.")] = None,
    note: Annotated[str | None, typer.Option(metavar="ID", help="Only entries about this note.")] = None,
    limit: Limit = limits.PAGE,
    as_json: AsJson = False,
) -> None:
    """List the newest entries, oldest first."""
    # One more, to learn whether any are left out.
    most = limit and limit + 1
    newest = Api.from_environment().items("/ledger/entries", "entries", most, action=action, note=note)
    entries = newest[: limit or None][::-1]
    if as_json:
        print_json(entries)
    else:
        table(["SEQ", "TIME", "ACTION", "NOTE", "PARTITION", "WHO", "HOW"], map(_row, entries))
    if len(newest) > len(entries):
        warn(f"These are the newest {limit:,}. --limit 0 lists all.")


def _row(entry: dict[str, Any]) -> list[object]:
    names = entry["names"]
    who = names.get("seat") or names.get("person") or entry["seat"] or entry["person"] or "(gateway)"
    how = f"{entry['door']}, {'verified' if entry['verified'] else 'not verified'}" if entry["door"] else ""
    return [
        entry["seq"],
        moment(entry["time"]),
        entry["action"],
        entry["note"] or "-",
        names.get("partition", "-"),
        who,
        how,
    ]


@ledger.command(
    epilog=example(
        "keepgate ledger export --out ./audit",
        "keepgate ledger export --out ./q1 --from 2026-01-01 --to 2026-03-31",
    )
)
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or one with an earlier export.")],
    first: Annotated[
        str | None,
        typer.Option("--from", metavar="DAY", help="The first day, in the tenant's zone; or a time."),
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="DAY", help="The last day; or the time to stop before.")
    ] = None,
    since: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="CHECKPOINT", help="With a range: enclose the proof that `verify --since` needs."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the ledger or a date range of it, with a signed checkpoint, to a folder."""
    from tenants.ledger.checkpoint import Checkpoint
    from tenants.ledger.excerpt import Earlier
    from tenants.ledger.export import write_export
    from tenants.ledger.export_files import read_checkpoint

    sizes = [Checkpoint.parse(read_checkpoint(path)).size for path in since or ()]
    api = Api.from_environment()
    begun = api.post("/ledger/exports", {"from": first, "to": last, "since": sizes})
    if (first or last) and not begun.get("range"):
        raise Invalid("--from and --to take a day, such as 2026-03-31.")
    start, end = begun.get("start", 0), begun.get("end", begun["size"])
    with progress("Exporting", end - start) as done:
        head = write_export(
            out,
            checkpoint=begun["checkpoint"],
            verifier_keys=begun["verifier_keys"],
            names=chain.from_iterable(page["names"] for page in api.pages("/ledger/names")),
            leaves=api.lines("/ledger/leaves", start=start, end=end),
            range_note=begun.get("range"),
            earlier=[Earlier.model_validate(proof) for proof in begun.get("earlier", ())],
            progress=done,
        ).head
    if as_json:
        facts = {"entries": end - start, "start": start, "end": end, "origin": head.origin}
        print_json({"out": str(out), **facts, "root": head.root.hex()})
    else:
        say(f"Exported {count(end - start, 'entry', 'entries')} to {out}. `keepgate verify` checks it.")


@ledger.command(epilog=example("keepgate ledger checkpoint > today.checkpoint"))
def checkpoint(as_json: AsJson = False) -> None:
    """Print the latest signed checkpoint, to keep for `verify --since`."""
    found = Api.from_environment().get("/ledger/checkpoint")
    if found["checkpoint"] is None:
        raise Unavailable("The ledger's first checkpoint is yet to be signed. Try again in a minute.")
    return print_json(found) if as_json else say(found["checkpoint"].removesuffix("\n"))


@ledger.command(epilog=example("keepgate ledger keys > trusted.key"))
def keys(as_json: AsJson = False) -> None:
    """Print the ledger's verifier keys, newest first, to keep for `verify --key`."""
    found = Api.from_environment().get("/ledger/checkpoint")["verifier_keys"]
    return print_json(found) if as_json else say("\n".join(found))


@ledger.command(epilog=example("keepgate ledger webhook"))
def webhook(as_json: AsJson = False) -> None:
    """Show where checkpoints are sent, and how that last went."""
    found = Api.from_environment().get("/ledger/webhook")
    if as_json:
        return print_json(found)
    if not (hook := found["webhook"]):
        return say("No checkpoints are sent. An admin runs `keepgate tenant set auditor_webhook=URL`.")
    took = f"It took the one over {hook['delivered_size']} entries at {hook['delivered_at']}."
    say(
        one_line(
            f"Checkpoints go to {hook['host']}. {took if hook['delivered_at'] else 'It has had none yet.'}"
        )
    )
    if hook["fault"]:
        say(f"Failed {count(hook['failures'], 'time')} since: {hook['fault']}. Next try: {hook['retry_at']}.")
    return None


@ledger.command("webhook-secret", epilog=example("keepgate ledger webhook-secret"))
def webhook_secret(as_json: AsJson = False) -> None:
    """Print the secret with which the auditor's receiver checks its messages."""
    found = Api.from_environment().get("/ledger/webhook-secret")
    return print_json(found) if as_json else say(found["secret"])


@app.command(
    epilog=example(
        "keepgate verify ./audit --key trusted.key --since last-quarter/checkpoint",
        "keepgate verify receipt.json --key trusted.key",
        "keepgate verify --live --since last-quarter/checkpoint",
    )
)
def verify(
    path: Annotated[
        Path | None, typer.Argument(help="An export's folder or zip, or a receipt from `search --prove`.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A verifier key that you already trust.")
    ] = None,
    since: Annotated[
        Path | None, typer.Option(metavar="CHECKPOINT", help="An earlier checkpoint to extend.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="In place of PATH: check the gateway's notes against its ledger.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check an export or a receipt with no gateway, or a live vault."""
    from gateway.cli import live_check
    from tenants.ledger import verify as verifying

    if live == (path is not None):
        raise Invalid("Give either the path of an export or a receipt, or --live.")
    if path is None:
        raise typer.Exit(0 if live_check.passes(key, since, as_json) else 1)
    with progress("Verifying", None) as done:
        verdict = verifying.verify(path, key=key, since=since, progress=done)
    if as_json:
        print_json(asdict(verdict))
    else:
        (say if verdict.ok else warn)(verdict.message)
    raise typer.Exit(0 if verdict.ok else 1)
