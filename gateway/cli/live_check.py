"""`keepgate verify --live`."""

import json
from pathlib import Path
from typing import Any

from gateway.cli.output import one_line, print_json, progress, say
from gateway.client.api import Api
from gateway.plurals import count
from tenants.errors import Unavailable
from tenants.ledger import continuity
from tenants.ledger.checkpoint import Checkpoint
from tenants.ledger.export_files import read_checkpoint, read_keys


def passes(key: Path | None, since: Path | None, as_json: bool) -> bool:
    """The notes are checked by the gateway. The key and the checkpoint are checked here."""
    trusted, kept = read_keys(key) if key else None, read_checkpoint(since) if since else None
    found = _check(Checkpoint.parse(kept).size if kept else None)
    signed = found["checkpoint"]
    for doubt in (
        trusted and continuity.unsigned(signed, trusted, found["key_changes"]),
        kept and continuity.not_extended(kept, signed, found["consistency"], found["verifier_keys"]),
    ):
        if doubt:
            found["findings"].insert(0, {"fault": "ledger", "detail": doubt, "handle": None, "folder": None})
            found["faults"] += 1
    if as_json:
        print_json({"ok": not found["faults"], **found})
    else:
        _print_check(found, since)
    return not found["faults"]


def _check(since: int | None) -> Any:
    with progress("Checking", None) as done:
        for step in map(json.loads, Api.from_environment().lines("/ledger/checks", {"since": since})):
            if "result" in step:
                return step["result"]
            if "error" in step:
                raise Unavailable(step["error"])
            done(step["progress"])
    raise Unavailable("The gateway stopped before the check was done. Try again.")


def _print_check(found: Any, since: Path | None) -> None:
    checked = f"{count(found['notes'], 'note')} and {count(found['entries'], 'entry', 'entries')}"
    for finding in found["findings"]:
        where = finding["handle"] or (f"in {finding['folder']}" if finding["folder"] else None)
        say(one_line(": ".join(filter(None, [finding["fault"], where, f"{finding['detail']}."]))))
    if found["faults"]:
        listed = f" The first {len(found['findings']):,} are listed." * (
            found["faults"] > len(found["findings"])
        )
        say(f"{count(found['faults'], 'fault')} in {checked}.{listed} Have the operator run fsck.")
    elif since:
        say(f"Checked {checked}. Every note and file is as the ledger says, and the ledger extends {since}.")
    else:
        say(f"Checked {checked}. Every note and file is as the ledger says.")
        say("To see that the ledger itself was not rewritten, give a checkpoint that you kept with --since.")
