"""What an import did, or would do, in numbers and in words."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from gateway.cli.output import one_line, say, warn
from gateway.plurals import count

NAMED_PER_REASON = 5
NAMED_NOTES = 50


@dataclass
class Tally:
    """Counts are of notes. A file is one note, unless it is too long for one or holds records."""

    format: str
    dry_run: bool
    imported: int = 0
    unchanged: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)
    skipped: list[dict[str, str]] = field(default_factory=list)
    files: int = 0
    kept: int = 0
    staged: int = 0
    held: int = 0
    archived: int = 0
    dropped: int = 0
    # The notes that need a decision of their own, and why.
    waiting: list[dict[str, str]] = field(default_factory=list)
    # How many notes went from each of the store's own places to which of ours.
    places: list[dict[str, Any]] = field(default_factory=list)
    # In a dry run, the notes that are new.
    notes: list[dict[str, str]] = field(default_factory=list)

    def add(self, counter: str) -> None:
        setattr(self, counter, getattr(self, counter) + 1)


def print_tally(tally: Tally, called: str) -> None:
    for failure in tally.failed:
        # A file that could not be read is already named in the reason.
        named = "" if failure["path"] in failure["reason"] else f"{failure['path']}: "
        warn(one_line(f"Failed: {named}{failure['reason']}"))
    _by_reason("Skipped", tally.skipped)
    _by_reason("Needs a look" if tally.dry_run else "Not kept", tally.waiting)
    if tally.format != "markdown":
        say(f"Read as {called}.")
    for place in tally.places:
        moved = f", from {place['from']}" if place["from"] != place["to"] else ""
        say(one_line(f"{place['to']}: {count(place['notes'], 'note')}{moved}"))
    for note in tally.notes[:NAMED_NOTES]:
        say(one_line(f"Would {note['action']}: {note['title']} ({note['path']})"))
    if len(tally.notes) > NAMED_NOTES:
        say(f"And {len(tally.notes) - NAMED_NOTES:,} more, which `--json` lists.")
    skipped = f", {len(tally.skipped):,} skipped" if tally.skipped else ""
    say(
        f"Read {count(tally.files, 'file')}: {count(tally.imported, 'note')} "
        f"{'to import' if tally.dry_run else 'imported'}, "
        f"{tally.unchanged:,} unchanged, {len(tally.failed):,} failed{skipped}."
    )
    if tally.dry_run:
        say("This was a dry run, and nothing was stored.")
        return
    if tally.archived or tally.dropped:
        say(f"{tally.archived:,} archived and {tally.dropped:,} dropped, which no agent is served.")
    if tally.staged or tally.held:
        say(
            f"{tally.kept:,} kept, {tally.staged:,} waiting, {tally.held:,} held. "
            "Review them with `keepgate pending`."
        )
    elif tally.kept:
        say(f"{tally.kept:,} kept.")


def _by_reason(heading: str, rows: list[dict[str, str]]) -> None:
    by_reason = defaultdict(list)
    for row in rows:
        by_reason[row["reason"]].append(row)
    for reason, alike in by_reason.items():
        for row in alike[:NAMED_PER_REASON]:
            note = f" ({row['id']})" if row.get("id") else ""
            warn(one_line(f"{heading}: {row['path']}{note}. {reason}"))
        if len(alike) > NAMED_PER_REASON:
            warn(f"{heading}, for the same reason: {len(alike) - NAMED_PER_REASON:,} more.")
