"""An admin's commands that erase."""

from typing import Annotated, Any

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.options import NoteId
from gateway.cli.output import (
    AsJson,
    example,
    moment,
    one_line,
    print_json,
    progress,
    say,
    table,
    warn,
)
from gateway.cli.tenant import tenant
from gateway.client.api import Api, note_path
from gateway.plurals import count
from tenants.errors import Conflict, Invalid

app = typer.Typer()

Reason = Annotated[
    str | None, typer.Option(help="Why, such as a ticket's number. It is kept, so do not quote the text.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would go, and change nothing.")]

_REPEATS_SHOWN = 30


def require_reason(reason: str | None, dry_run: bool) -> None:
    if not dry_run and not (reason or "").strip():
        raise Invalid("Say why with --reason. Nothing was erased.")


@app.command(epilog=example('keepgate erase 3fa94c01 --reason "Ticket 4411"'))
def erase(
    note: NoteId, reason: Reason = None, dry_run: DryRun = False, sure: Sure = False, as_json: AsJson = False
) -> None:
    """Take a note's text out of every table and file, for good. Neither repair nor restore brings it back."""
    require_reason(reason, dry_run)
    api = Api.from_environment()
    if dry_run or not sure:
        found = api.get(f"{note_path(note)}/erasure")
    if not dry_run:
        if not sure:
            confirm(f"Erase {_which(found)} for good?", sure)
        found = api.post(f"{note_path(note)}/erase", {"reason": reason}, repeatable=True)
    if as_json:
        return print_json(found)
    if found["was"] == "erased":
        say(f"{found['handle']} was erased already.")
    else:
        say(f"{'Would erase' if dry_run else 'Erased'} {_which(found)}.")
    return tell_what_is_left(found)


def _which(found: dict[str, Any]) -> str:
    written = found["written_at"] and f"written {found['written_at'][:10]}"
    facts = (found["was"], found["partition"] and f"in {found['partition']}", written)
    return f"{found['handle']} ({', '.join(filter(None, facts))})"


def tell_what_is_left(done: dict[str, Any]) -> None:
    if repeats := done.get("may_repeat", {}).get("notes"):
        say("\nThese may repeat the text, and stay. Have someone who reads there look at them:")
        rows = ([r["handle"], r["relation"], r["partition"] or "-", r["state"]] for r in repeats)
        table(["NOTE", "RELATION", "PARTITION", "STATUS"], list(rows)[:_REPEATS_SHOWN])
        if len(repeats) > _REPEATS_SHOWN:
            say(f"And {len(repeats) - _REPEATS_SHOWN:,} more, which --json lists.")
        if not done["may_repeat"]["complete"]:
            say("There are more than can be listed at once.")
    say("\nCopies out of Keepgate's reach:")
    for copy in done["out_of_reach"]:
        say(f"  - {copy['say']}")
    if done.get("files_pending"):
        warn(
            "The volume has yet to lose the files. A replica keeps trying: `keepgate fsck` counts files due."
        )


@app.command(epilog=example("keepgate erasures"))
def erasures(as_json: AsJson = False) -> None:
    """List who erased what, and why."""
    found = Api.from_environment().items("/erasures", "erasures")
    if as_json:
        return print_json(found)
    rows = (
        [moment(e["time"]), e["action"], e["of"] or "-", e["items"], e["by"] or "-", e["reason"] or "-"]
        for e in found
    )
    return table(["TIME", "WHAT", "OF", "ITEMS", "BY", "REASON"], rows)


@tenant.command(epilog=example('keepgate tenant purge acme --reason "The contract has ended"'))
def purge(
    name: Annotated[str, typer.Argument(metavar="TENANT", help="The id of the tenant that you call.")],
    reason: Reason = None,
    dry_run: DryRun = False,
    sure: Sure = False,
    as_json: AsJson = False,
) -> None:
    """Erase every note, handoff, receipt and person of a tenant that no team reaches. Its ledger stays."""
    require_reason(reason, dry_run)
    api, asked = Api.from_environment(), {"confirm": name, "reason": reason or "A dry run"}
    done = api.post("/purge", asked | {"dry_run": True})
    total = done["remaining"]
    what = one_line(
        f"{count(total, 'note')} of {name}, with its handoffs, journals, receipts, keys and people"
    )
    if done["refusal"] and not dry_run:
        raise Conflict(done["refusal"])
    if not dry_run:
        confirm(f"Erase {what}, for good?", sure)
        with progress("Erasing notes", total) as erased:
            while not (done := api.post("/purge", asked, repeatable=True))["done"]:
                erased(total - done["remaining"])
    if as_json:
        return print_json(done | {"notes": total})
    say(f"{'Would erase' if dry_run else 'Erased'} {what}. Its ledger and walls stay.")
    if done["refusal"]:
        warn(done["refusal"])
    return tell_what_is_left(done)
