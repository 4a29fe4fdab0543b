"""A note's row, from its ledger entries and its file. The ledger gives the state, the file the text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from tenants.backups.cast import Cast
from tenants.backups.soundness import SAFE_PATH
from tenants.errors import Invalid
from tenants.firewall.enforcement import FIXED_RULES
from tenants.firewall.policy import CONTENT_RULE
from tenants.firewall.provenance import FIXED_TAINTS
from tenants.ledger.entry import Action, commitment
from tenants.note import (
    CONTENT_FIELDS,
    PRIORITIES,
    State,
    content_of,
    id_of,
    layer_of,
    steers,
    tag_key,
)
from tenants.notes import front_matter, note_file, records, similarity
from tenants.notes.salience import salience

Row = dict[str, Any]
Told = Mapping[str, Any]

# Where a note goes whose file names no usable store. The ledger does not record stores.
FALLBACK_STORE = "notes"
DECLARED = "declared"

# No commitment covers a label, so one is taken from the file only if it is too short to say anything.
_LABEL = re.compile(r"[\w.:-]{1,63}")
# A row is stamped as its transaction begins and an entry as it ends.
_TRANSACTION = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class File:
    handle: str
    fields: Mapping[str, Any]
    content: Row
    salt: bytes
    commitment: str

    def labels(self, *names: str) -> list[str]:
        lists = (value for name in names if isinstance(value := self.fields.get(name), list))
        return [label for labels in lists for label in labels if _LABEL.fullmatch(label)]

    def time(self, name: str, entry: Told) -> datetime:
        """The entry's time, within the second that the file shows if that can be true."""
        recorded = datetime.fromisoformat(entry["time"])
        try:
            shown = datetime.strptime(self.fields[name], "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=UTC)
        except (KeyError, TypeError, ValueError):
            return recorded
        plausible = recorded - _TRANSACTION <= shown <= recorded
        return min(recorded, shown.replace(microsecond=999_999)) if plausible else recorded


def readings(data: bytes) -> list[File]:
    """The file as it is, and as it was if an editor or git has added a byte order mark or CRLF."""
    plain = data.removeprefix(b"\xef\xbb\xbf")
    found = (_read(each) for each in dict.fromkeys([plain, plain.replace(b"\r\n", b"\n")]))
    return [file for file in found if file]


def _read(data: bytes) -> File | None:
    try:
        parsed, body = front_matter.parse(data)
        fields: Row = parsed
        if fields["format"] != note_file.FORMAT:
            return None
        content = {name: fields.get(name) for name in CONTENT_FIELDS}
        content |= {"body": body, "priority": PRIORITIES.index(fields["priority"])}
        salt, handle = bytes.fromhex(fields["salt"]), fields["id"][-8:]
        sealed = commitment(salt, content_of(content))
        return File(handle, fields, content, salt, sealed) if re.fullmatch("[0-9a-f]{8}", handle) else None
    except (Invalid, KeyError, TypeError, ValueError):
        return None


@dataclass(slots=True)
class Replay:
    file: File
    cast: Cast
    lapse: timedelta
    row: Row


def replay(file: File, history: Sequence[Told], cast: Cast, lapse: timedelta) -> Row | None:
    """None unless the file holds the text that the note's first entry commits to, and that was not erased."""
    if not history or history[0]["content"] != file.commitment or STEPS.get(history[0]["action"]) != _written:
        return None
    if any(entry["action"] == Action.NOTE_ERASED for entry in history):
        return None
    note = Replay(file, cast, lapse, {})
    for entry in history:
        if step := STEPS.get(entry["action"]):
            step(note, entry)
    row: Row = note.row | {"layer": layer_of(note.row["partition_id"], note.row["layer"])}
    return row | {"salience": salience(row["flag"], row["impact"], row["novelty"], row["source"])}


def _written(note: Replay, entry: Told) -> None:
    file, data, content = note.file, entry["data"], note.file.content
    written, held = file.time("written", entry), entry["action"] == Action.NOTE_HELD
    keys, store = [tag_key(tag) for tag in content["tags"]], file.fields.get("store")
    taint = set(data["taint"])
    if DECLARED in taint and (own := set(file.labels("taint", "cleared")) - FIXED_TAINTS):
        taint = taint - {DECLARED} | own
    note.row = content | {
        "handle": file.handle,
        "id": id_of(written, records.slug(content["title"]), file.handle),
        "partition_id": entry["partition"],
        "store": store if isinstance(store, str) and SAFE_PATH.fullmatch(store) else FALLBACK_STORE,
        "layer": data.get("layer"),
        "state": State.HELD if held else State.STAGED,
        "held": held,
        "tag_keys": keys,
        "steers": steers(*content["tags"]),
        "salt": file.salt,
        "commitment": file.commitment,
        "fingerprint": similarity.fingerprint(content["title"], content["body"]),
        "bands": similarity.bands(similarity.trigrams(content["body"])),
        **note.cast.author(entry),
        "source_kind": data["source_kind"],
        "rule": _rule(note, data["rule"]),
        **{name: data.get(name, []) for name in ("parents", "supersedes", "inferred", "drawn_from")},
        "taint": sorted(taint),
        "cleared": [],
        "secrets": file.labels("redacted"),
        "contacts": file.labels("contacts"),
        "written_at": written,
        "lapses_at": written + note.lapse,
        "expires_at": written + timedelta(seconds=data["ttl"]) if data["ttl"] else None,
        # It depends on other notes, so it is worked out once all are in.
        "replaces_guarded": False,
        "verified": False,
        "flag": 0.0,
        "novelty": 1.0,
        **dict.fromkeys(("wins", "losses", "standing", "repute"), 0),
    }


def _rule(note: Replay, recorded: str) -> str:
    """The ledger does not say which pattern matched. The file does, and counts if it names a real rule."""
    if recorded == CONTENT_RULE:
        named = note.file.fields.get("rule")
        if isinstance(named, str) and (named in FIXED_RULES or note.cast.has_rule(named)):
            return named
    return note.cast.name(recorded)


def _decide(note: Replay, state: State, at: datetime) -> None:
    if note.row.get("kept_at") is None:
        note.row |= {"decided_at": at, "lapses_at": None}
    note.row["state"] = state


def _signed(note: Replay, entry: Told) -> None:
    who = entry["person"]
    note.row |= {"reviewer_id": who, "reviewer": note.cast.name(who)}
    note.row |= {"door": entry["door"], "verified": entry["verified"]}


def _kept(note: Replay, entry: Told) -> None:
    at = note.file.time("reviewed_at", entry)
    _decide(note, State.KEPT, at)
    _signed(note, entry)
    note.row |= {"kept_at": at, "closed_at": None, "closed_as": None}


def _restored(note: Replay, _: Told) -> None:
    note.row |= {"state": State.KEPT, "closed_at": None, "closed_as": None, "superseded_by": None}


def _dropped(note: Replay, entry: Told) -> None:
    at = note.file.time("reviewed_at", entry)
    _decide(note, State.DROPPED, at)
    _signed(note, entry)
    # The reason is left behind: its salt was in the database, so nothing vouches for the file's copy.
    note.row |= {"closed_at": at, "teaches": entry["data"]["teaches"]}


def _archived(note: Replay, entry: Told) -> None:
    at, data = datetime.fromisoformat(entry["time"]), entry["data"]
    _decide(note, State.ARCHIVED, at)
    note.row |= {"closed_at": at, "closed_as": data["why"], "superseded_by": data["by"]}


# What each action does to its note's row. A test holds that every action on a note is here.
STEPS: dict[str, Callable[[Replay, Told], None]] = {
    Action.NOTE_STAGED: _written,
    Action.NOTE_HELD: _written,
    Action.NOTE_KEPT: _kept,
    Action.NOTE_CONFIRMED: _signed,
    Action.NOTE_RESTORED: _restored,
    Action.NOTE_DROPPED: _dropped,
    Action.NOTE_ARCHIVED: _archived,
    Action.REJECTION_LIFTED: lambda note, _: note.row.update(teaches=None),
    Action.NOTE_FLAGGED: lambda note, entry: note.row.update(flag=entry["data"]["percent"] / 100),
    Action.NOTE_MOVED: lambda note, entry: note.row.update(partition_id=entry["partition"]),
    Action.NOTE_CLEARED: lambda note, _: note.row.update(taint=[], cleared=note.row["taint"]),
    Action.NOTE_BLOCKED: lambda *_: None,
    # No file of it is taken in. Its row comes from the ledger alone.
    Action.NOTE_ERASED: lambda *_: None,
    # Its file has turned up after all.
    Action.NOTE_LOST: lambda *_: None,
}
