"""What is left of an erased note: its place in a lineage, and nothing that its text could be guessed from."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from tenants.firewall.provenance import in_fixed_words
from tenants.ledger.entry import DECISIONS, Action
from tenants.note import ERASED, Card, Note, State, id_of, layer_of

# Every column of `notes` is in one of these three. A test holds that, so a new one cannot be forgotten.
BLANK: Mapping[str, Any] = {
    **dict.fromkeys(("state", "closed_as", "store"), State.ERASED.value),
    **dict.fromkeys(("title", "source", "author", "reviewer"), ERASED),
    **dict.fromkeys(("body", "commitment", "rule"), ""),
    **dict.fromkeys(("salt", "fingerprint"), b""),
    **{name: [] for name in ("tags", "tag_keys", "bands", "secrets", "contacts")},
    **dict.fromkeys(("summary", "project", "client", "claimed_author", "model", "run", "reason", "teaches")),
    **dict.fromkeys(("duplicate_of", "duplicate_similarity", "import_key", "import_origin", "import_part")),
    **dict.fromkeys(("expires_at", "lapses_at")),
    **dict.fromkeys(("flag", "novelty", "salience", "wins", "losses", "standing", "repute", "priority"), 0),
    "kind": "note",
    "impact": "info",
    "steers": False,
}
REWORDED = ("id", "taint", "cleared", "closed_at")
STAYS = (
    *("tenant_id", "handle", "partition_id", "layer", "source_kind", "held", "replaces_guarded"),
    *("parents", "supersedes", "inferred", "drawn_from", "superseded_by"),
    *("author_id", "seat_id", "sponsor_id", "reviewer_id", "door", "verified"),
    *("written_at", "decided_at", "kept_at"),
)
_ENDS_WAITING = (Action.NOTE_KEPT, Action.NOTE_DROPPED, Action.NOTE_ARCHIVED)


def of(note: Card, now: datetime) -> dict[str, Any]:
    """The changes to its row. A label that its writer made up is text, so taint keeps only fixed words."""
    return {
        **BLANK,
        "id": _id(note.handle, note.written_at),
        "taint": in_fixed_words(note.taint),
        "cleared": in_fixed_words(note.cleared),
        "closed_at": now,
    }


def from_ledger(handle: str, history: Sequence[Mapping[str, Any]], now: datetime) -> dict[str, Any]:
    """A whole row, for a note that has none. With no history it lies in no partition, and nobody sees it."""
    latest = {entry["action"]: entry for entry in history}
    first = latest.get(Action.NOTE_STAGED) or latest.get(Action.NOTE_HELD) or {}
    data, cleared = first.get("data", {}), Action.NOTE_CLEARED in latest

    def time(entry: Mapping[str, Any] | None) -> datetime | None:
        return datetime.fromisoformat(entry["time"]) if entry else None

    written_at = time(first) or now
    decision = next((entry for entry in reversed(history) if entry["action"] in DECISIONS), None) or {}
    decided = next((entry for entry in history if entry["action"] in _ENDS_WAITING), None)
    partition_id = next((entry["partition"] for entry in reversed(history) if entry["partition"]), "")
    return {
        **BLANK,
        **{name: data.get(name, []) for name in ("parents", "supersedes", "inferred", "drawn_from")},
        "handle": handle,
        "id": _id(handle, written_at),
        "partition_id": partition_id,
        "layer": layer_of(partition_id, data.get("layer")),
        "source_kind": data.get("source_kind", "unknown"),
        "taint": [] if cleared else data.get("taint", []),
        "cleared": data.get("taint", []) if cleared else [],
        "author_id": first.get("person") or first.get("seat") or "",
        "seat_id": first.get("seat"),
        "held": Action.NOTE_HELD in latest,
        "replaces_guarded": False,
        "reviewer_id": decision.get("person"),
        "door": decision.get("door"),
        "verified": decision.get("verified", False),
        "decided_at": time(decided),
        "superseded_by": latest.get(Action.NOTE_ARCHIVED, {}).get("data", {}).get("by"),
        "written_at": written_at,
        "kept_at": time(latest.get(Action.NOTE_KEPT)),
        "closed_at": time(latest.get(Action.NOTE_ERASED)) or now,
    }


def is_blank(note: Note) -> bool:
    blank = all(getattr(note, name, value) == value for name, value in BLANK.items())
    return blank and note.id == _id(note.handle, note.written_at)


def _id(handle: str, written_at: datetime) -> str:
    return id_of(written_at, State.ERASED, handle)
