"""Reads a MAGNEMO vault: each note with its place, its state and what it supersedes, and the ledger."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tenants.errors import Invalid
from tenants.firewall.provenance import INJECTION
from tenants.importers.entries import (
    Entry,
    Failed,
    Found,
    Place,
    Read,
    Skipped,
    Was,
    each_file,
    origin_of,
    tagged,
)
from tenants.importers.files import markdown_files, name_of, read_text
from tenants.importers.markdown import document_of, tags_of
from tenants.importers.phrases import keyword, line
from tenants.importers.records import MAX_EXPORT_BYTES, values, words
from tenants.importers.sections import split_body
from tenants.note import CHARTER

_CONFIG = "_config/magnemo.json"
_LEDGER = "_ledger/trust_ledger.jsonl"
_STAGING = "_staging"
_WAS: dict[str, Was | None] = {
    "canonical": None,
    "staged": "waiting",
    "archived": "archived",
    "receipt": "archived",
    "rejected": "dropped",
}
_HEADER = re.compile(r"\s*+---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# What it appends to a body when it closes the note.
_VERDICT = re.compile(r"\n\n> (?:superseded by \[\[|(?:REJECTED|ANSWERED) by )")
_LEDGER_LINES_IN_SOURCE = 8


@dataclass(frozen=True)
class _Note:
    entry: Entry
    supersedes: str


def is_magnemo(root: Path) -> bool:
    # Git keeps no empty folder, and Keepgate's own vault has a `_staging` too.
    return (root / _CONFIG).is_file() or (root / _LEDGER).is_file()


def read_magnemo(root: Path) -> Found:
    notes: dict[str, _Note] = {}
    others: list[Read] = []
    charter = _charter_tag(root)

    def read(file: Path, name: str) -> Read:
        top, *below = name.split("/")
        if file.name == "README.md" or not below or (top.startswith("_") and top != _STAGING):
            return Skipped(name, "It is not one of the vault's notes.")
        note = _note(root, file, name, charter)
        if (first := notes.setdefault(file.stem, note)) is not note:
            return Skipped(name, f"It is a stale copy of {first.entry.file}.")
        return note.entry

    # A checkout can bring back the staged copy of a note that has been kept since.
    files = sorted(markdown_files(root), key=lambda file: file.parent.name == _STAGING)
    others += (each for each in each_file(root, files, read).reads if not isinstance(each, Entry))
    events = _events(root, others)
    about: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for event in events:
        about[words(event.get("subject"))].append(event)
    for known_as, note in notes.items():
        claims = (*note.entry.claims, *map(_in_words, about[known_as][-_LEDGER_LINES_IN_SOURCE:]))
        notes[known_as] = replace(note, entry=replace(note.entry, claims=claims))
    logs = sorted(file for file in root.glob("_ledger/*") if file != root / _LEDGER and file.name[0] != ".")
    others += (Skipped(name_of(log.relative_to(root)), "It is a log of use.") for log in logs)
    return Found.of([*_in_order(notes), *_ledger_notes(root, events, notes), *others])


def _note(root: Path, file: Path, name: str, charter: str) -> _Note:
    text = read_text(file)
    if not (header := _HEADER.match(text)):
        raise Invalid(f"{name} has no front matter, so it is no MAGNEMO note. To import it, name it alone.")
    # Each value is the rest of its line, with no quoting: `title: [a]: "b" # c` means just that.
    pairs = (written.partition(":") for written in header[1].split("\n"))
    fields = defaultdict(str, {key.strip().lower(): value.strip() for key, _, value in pairs})
    status = keyword(fields["status"]) or "staged"
    if status not in _WAS:
        raise Invalid(f"{name} has the status `{line(status)[:40]}`. Give it one of: {', '.join(_WAS)}.")
    *folders, _ = name.lower().split("/")
    staged = folders[0] == _STAGING
    place = (
        (fields["partition"].lower(), fields["store"].lower())
        if staged
        else (folders[0], "/".join(folders[1:]))
    )
    if not all(place):
        raise Invalid(f"{name} has no partition or no store. Add them, or name it alone.")

    was = _WAS[status] or ("waiting" if staged else None)
    tags = tags_of([tag.strip() for tag in fields["tags"].split(",")])
    # Handoffs and alarms share its queue, and propose nothing.
    if was == "waiting" and ({"handoff", "telemetry"} <= set(tags) or fields["author"] == "sentinel"):
        was = "archived"
    body, verdict = _body(text[header.end() :], closed=status in ("archived", "rejected"))
    taint = [fields["taint"], *[INJECTION] * fields["taint"].startswith("sentinel:injection")]
    given = {key: fields[key] for key in ("title", "author", "impact")} | {"date": fields["written"]}
    document = document_of({**given, "tags": list(tags), "taint": taint}, body or fields["title"], name)
    document = tagged(document, [CHARTER] * (charter in map(str.lower, tags)))
    # Its file moves when it is kept, and this stays.
    path = f"{'/'.join(place)}/{name_of(Path(file.name))}"
    reason = f"In MAGNEMO: {verdict or 'rejected'}" if was == "dropped" else None
    entry = Entry(name, document, path, origin_of(root, path), _claims(fields, status), place, was, reason)
    return _Note(entry, fields["supersedes"])


def _body(text: str, closed: bool) -> tuple[str, str]:
    """The text as it was staged, with no repeat of its title, and the verdict that was added below it."""
    text = text.lstrip()
    body = text.partition("\n")[2] if text.startswith("# ") else text
    verdicts = list(_VERDICT.finditer(body)) if closed else []
    if not verdicts:
        return body.strip("\n"), ""
    return body[: verdicts[0].start()].strip("\n"), line(body[verdicts[0].start() :]).removeprefix("> ")


def _claims(fields: dict[str, str], status: str) -> tuple[str, ...]:
    wins, losses = fields["yield_w"] or "0", fields["yield_l"] or "0"
    claims = (
        f"{status} in MAGNEMO",
        fields["reviewed_by"] and f"reviewed by {fields['reviewed_by']} at {fields['reviewed_at']}",
        fields["supersedes"] and f"supersedes {fields['supersedes']}",
        fields["source"] and f"source {fields['source']}",
        f"yield +{wins}/-{losses}" if (wins, losses) != ("0", "0") else "",
    )
    return tuple(filter(None, claims))


def _in_order(notes: dict[str, _Note]) -> list[Entry]:
    """Each note after the one that it supersedes. Rejections come last, as they would refuse a kept twin."""
    before: dict[str, str] = {}
    for known_as, note in notes.items():
        old = notes.get(note.supersedes)
        if old and "dropped" not in (note.entry.was, old.entry.was) and _differs(note.entry, old.entry):
            before[known_as] = note.supersedes
    # A proposal closes nothing.
    closed = {old for new, old in before.items() if notes[new].entry.was != "waiting"}
    ordered: dict[str, Entry] = {}
    for known_as in sorted(notes, key=lambda each: notes[each].entry.was == "waiting"):
        chain: dict[str, None] = {}
        while known_as and known_as not in ordered and known_as not in chain:
            chain[known_as] = None
            known_as = before.get(known_as, "")
        for link in reversed(chain):
            entry = replace(notes[link].entry, replaces=ordered.get(before.get(link, "")))
            ordered[link] = (
                replace(entry, was="superseded") if entry.was == "archived" and link in closed else entry
            )
    return sorted(ordered.values(), key=lambda entry: entry.was == "dropped")


def _differs(new: Entry, old: Entry) -> bool:
    """The gateway takes an edit that changes nothing for the note itself."""
    bare = {(entry.place, replace(entry.document, author=None, dated=None, taint=())) for entry in (new, old)}
    return len(bare) > 1


def _events(root: Path, problems: list[Read]) -> list[dict[str, Any]]:
    events = []

    def read(file: Path, name: str) -> Read:
        text = read_text(file, MAX_EXPORT_BYTES)
        for number, value in values(text, name) if text.strip() else ():
            if isinstance(value, dict):
                events.append(value)
            else:
                problems.append(
                    Failed(name, f"{name}: line {number} is not a ledger entry. Correct or remove it.")
                )
        return Skipped(name, "")

    if (root / _LEDGER).exists():
        problems += [
            each for each in each_file(root, [root / _LEDGER], read).reads if isinstance(each, Failed)
        ]
    return events


def _in_words(event: dict[str, Any]) -> str:
    action, verdict, actor, time, grade = (
        words(event.get(key)) for key in ("action_class", "verdict", "actor", "ts", "verification")
    )
    return f"its ledger: {action} {verdict} by {actor} at {time}" + (f" ({grade})" if grade else "")


def _ledger_notes(root: Path, events: list[dict[str, Any]], notes: dict[str, _Note]) -> Iterator[Entry]:
    """The ledger as archived notes. A line names its note, so it stays behind that note's wall."""
    places = sorted({note.entry.place for note in notes.values() if note.entry.place})
    if not places:
        return
    general = next((place for place in places if place[0] == "shared"), places[0])
    lines: dict[Place, list[str]] = defaultdict(list)
    for event in events:
        named = notes.get(words(event.get("subject"))) or notes.get(words(event.get("ref")))
        lines[(named and named.entry.place) or general].append(words(dict(sorted(event.items()))))
    for place, written in sorted(lines.items()):
        first = 1
        for part in split_body("\n".join(written)):
            last = first + part.rstrip("\n").count("\n")
            title = f"MAGNEMO ledger of {'/'.join(place)}, entries {first} to {last}"
            document = document_of({"title": title, "tags": "magnemo-ledger"}, part, _LEDGER)
            # By its text, since an archived note is never imported again and another vault's may be as long.
            origin = origin_of(root, title, part)
            path = f"{_LEDGER}#{hashlib.sha256(part.encode()).hexdigest()}"
            yield Entry(_LEDGER, document, path, origin, place=place, was="archived")
            first = last + 1


def _charter_tag(root: Path) -> str:
    with suppress(Invalid, ValueError, LookupError, TypeError, RecursionError):
        return words(json.loads(read_text(root / _CONFIG))["bootpack"]["charter_tag"]).lower()
    return CHARTER
