"""What can be said of one kept note on its own."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from tenants.firewall.sentinel import screen
from tenants.note import OPENING_CHARACTERS
from tenants.upkeep.evaluation.score import Rule

# A note gets this long to be found before it counts as never served, or is proposed for forgetting.
GRACE = timedelta(days=30)
LONG_WAIT = timedelta(days=7)
_SUMMARY_WORDS_CHARACTERS = 20
# How many more denied than approved outcomes make a note stale at any age.
_DENIALS = 3
# As `import` records a file's own date. What its store claims of it may follow.
_DATED = re.compile(r", dated (\d{4}-\d\d-\d\d)(?:$|; claimed: )")


def of_wording(title: str, body: str, summary: str | None, tags: list[str]) -> dict[Rule, str]:
    found = {}
    line = (summary or "").strip()
    if len(body) > OPENING_CHARACTERS:
        if not line:
            found[Rule.THIN_SUMMARY] = "it is long, and has no summary"
        elif len(line) < _SUMMARY_WORDS_CHARACTERS or line.casefold() == title.strip().casefold():
            found[Rule.THIN_SUMMARY] = "its summary says no more than a title"
    if not tags:
        found[Rule.MISSING_METADATA] = "it has no tags"
    return found


def redacted(rules: list[str]) -> str:
    return f"a secret was removed as it was written ({', '.join(rules)}), and may still be in use"


def copy_of(original: str, similarity: float) -> str:
    return f"it is {similarity:.0%} the same as {original}"


def notes_named(rule: Rule, why: str) -> list[str]:
    """The handles in a finding's words, which its reader must be able to see too."""
    return [why.rpartition(" ")[2]] if rule is Rule.DUPLICATE else []


def of_secrets(removed: list[str], *texts: str | None) -> dict[Rule, str]:
    """Sentinel reads it again, since it may have learned a rule after the note was stored."""
    if present := screen("\n\n".join(filter(None, texts))).secrets:
        return {Rule.SECRET: f"it holds what looks like a secret ({', '.join(present)})"}
    return {Rule.SECRET: redacted(removed)} if removed else {}


def of_use(
    now: datetime, stale_after: timedelta, kept: datetime, used: datetime | None, source: str, denials: int
) -> dict[Rule, str]:
    """`used` is when an agent was last served it, or a keeper last refused to forget it."""
    found = {}
    if used is None and now - kept > GRACE:
        found[Rule.NEVER_SERVED] = f"no agent was served it in {(now - kept).days:,} days"
    dated = _date_in(source)
    if now - (last := max(kept, used or kept)) > stale_after:
        found[Rule.STALE] = f"no agent has used it for {(now - last).days:,} days"
    elif denials >= _DENIALS:
        found[Rule.STALE] = f"work that drew on it was denied {denials:,} times more than approved"
    elif used is None and dated and now - dated > stale_after:
        found[Rule.STALE] = f"it is dated {dated.date()}, and no agent has used it"
    return found


def _date_in(source: str) -> datetime | None:
    with suppress(ValueError):
        if found := _DATED.search(source):
            return datetime.fromisoformat(found[1]).replace(tzinfo=UTC)
    return None
