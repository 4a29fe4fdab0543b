"""Checking a live ledger: its own hashes and checkpoints, and that it accounts for every note."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

from tenants.database import Tx
from tenants.errors import Invalid
from tenants.firewall.provenance import in_fixed_words
from tenants.keyring import Keyring
from tenants.ledger import audit, log, of_notes, signing
from tenants.ledger.checkpoint import Checkpoint
from tenants.ledger.entry import DECISIONS, Action, commitment
from tenants.ledger.merkle import Frontier, leaf_hash
from tenants.ledger.period import stamp
from tenants.ledger.signed_note import Verifier
from tenants.ledger.statements import fields_of
from tenants.note import Note, State, layer_of, steers
from tenants.notes import tombstone
from tenants.tenant import Tenant
from tenants.upkeep.findings import Fault, Finding, Report

_STATE_AFTER = {
    Action.NOTE_STAGED: State.STAGED,
    Action.NOTE_HELD: State.HELD,
    Action.NOTE_KEPT: State.KEPT,
    Action.NOTE_RESTORED: State.KEPT,
    Action.NOTE_DROPPED: State.DROPPED,
    Action.NOTE_ARCHIVED: State.ARCHIVED,
    Action.NOTE_ERASED: State.ERASED,
}


async def check_tree(tx: Tx, tenant: Tenant, keyring: Keyring, report: Report) -> None:
    head = await log.head(tx)
    report.entries = head.frontier.size
    if broken := await _first_break(tx, tenant, keyring, head.frontier, head.signed_size):
        report.findings.append(Finding(Fault.LEDGER, broken))
    for handle in await of_notes.vanished(tx):
        report.findings.append(
            Finding(Fault.NOTE, "the ledger has this note, and the database does not", handle)
        )


async def check_notes(tx: Tx, batch: Sequence[Note]) -> list[Finding]:
    told: dict[str, dict[str, Any]] = {note.handle: {} for note in batch}
    for leaf in chain.from_iterable((await of_notes.leaves(tx, told)).values()):
        try:
            entry = json.loads(leaf)
            facts = told[entry["note"]]
            facts["state"] = _STATE_AFTER.get(entry["action"], facts.get("state"))
            facts["partition"] = entry["partition"]
            if entry["action"] in DECISIONS:
                facts["decision"] = (entry["person"], entry["door"], entry["verified"])
            if entry["action"] == Action.NOTE_KEPT:
                facts["was_kept"] = True
            if entry["action"] in _STATE_AFTER:
                facts["closed"] = (entry["data"].get("why"), entry["data"].get("by"))
            facts.setdefault("content", entry["content"])
            facts.setdefault("writing", (entry["seat"], entry["action"] == Action.NOTE_HELD))
            facts.setdefault("layer", entry["data"].get("layer"))
            facts.setdefault("expires", bool(entry["data"].get("ttl")))
            for name in ("taint", "parents", "supersedes"):
                facts.setdefault(name, entry["data"].get(name, []))
            if entry["action"] == Action.NOTE_CLEARED:
                facts["taint"] = []
        except (ValueError, KeyError, TypeError, AttributeError):
            # `check_tree` names the broken entry.
            continue
    found = ((note, _disagreement(note, told[note.handle])) for note in batch)
    return [Finding(Fault.NOTE, detail, note.handle) for note, detail in found if detail]


def _disagreement(note: Note, told: dict[str, Any]) -> str | None:
    if not told:
        return "it has no entry on the ledger"
    if told["state"] == State.ERASED:
        return _not_as_erased(note, told)
    if not commitment(note.salt, note.content()) == note.commitment == told.get("content"):
        return "its text is not the text that the ledger commits to"
    if note.state != told["state"]:
        return f"it is {note.state}, but the ledger leaves it {told['state']}"
    if note.partition_id != told["partition"]:
        return "it is not in the partition that the ledger names"
    if note.layer != layer_of(note.partition_id, told.get("layer")):
        return "it is not in the layer that the ledger records"
    if (note.reviewer_id, note.door, note.verified) != told.get("decision", (None, None, False)):
        return "its reviewer or door is not what the ledger records"
    if (note.kept_at is not None) != told.get("was_kept", False):
        return "the ledger does not agree on whether it was ever kept"
    if in_fixed_words(note.taint) != told.get("taint"):
        return "its taint is not what the ledger records"
    if (note.parents, note.supersedes) != (told.get("parents"), told.get("supersedes")):
        return "its parents are not those that the ledger records"
    # A rollback restores by these.
    if (note.closed_as, note.superseded_by) != told.get("closed"):
        return "why it was archived, or what replaced it, is not what the ledger records"
    if (note.seat_id, note.held) != told.get("writing"):
        return "the ledger does not agree on which seat wrote it, or on whether it was held"
    if (note.expires_at is not None) != told.get("expires"):
        return "the ledger does not agree on whether it expires"
    if note.steers != steers(*note.tags):
        return "the tags that the ledger commits to do not agree on whether it steers agents"
    return None


def _not_as_erased(note: Note, told: dict[str, Any]) -> str | None:
    if not tombstone.is_blank(note):
        return "the ledger has it erased, and its row is not empty. Erase it again"
    if (note.taint, note.parents) != (told.get("taint"), told.get("parents")):
        return "its taint or its parents are not what the ledger records"
    return None


async def _first_break(
    tx: Tx, tenant: Tenant, keyring: Keyring, head: Frontier, signed_size: int
) -> str | None:
    signed = None
    if text := await signing.latest(tx):
        keys = await signing.verifier_keys(tx, keyring, tenant.origin)
        try:
            signed = Checkpoint.open(text, [Verifier.parse(key) for key in keys])
        except Invalid as error:
            return f"the last checkpoint does not verify: {error}"
        if signed.size > head.size:
            return f"it has {head.size} entries, but a checkpoint was signed over {signed.size}"
    if signed_size > (signed.size if signed else 0):
        return f"the checkpoint over {signed_size} entries is missing"
    frontier = Frontier()
    while rows := await audit.stored_rows(tx, frontier.size, frontier.size + audit.BATCH):
        for row in rows:
            if row.seq != frontier.size:
                return f"entry {frontier.size} is missing"
            frontier, completed = frontier.append(leaf_hash(row.leaf))
            if b"".join(completed) != row.hashes:
                return f"entry {row.seq} does not match its stored hash"
            if not _filed_truly(row):
                return f"entry {row.seq} is filed under a time, action, note, partition or person not its own"
            if signed and signed.size == frontier.size and signed.root != frontier.root():
                return f"its first {signed.size} entries are not those that the last checkpoint signs"
    if frontier != head:
        return f"its head records {head.size} entries, and does not match the {frontier.size} that are there"
    return None


def _filed_truly(row: Any) -> bool:
    """The columns beside a leaf choose which entries a check, a filter or a date range gets to see."""
    entry = fields_of(row.leaf)
    copies = [stamp(row.time), row.action, row.note, row.partition_id, row.person_id]
    return copies == [entry.get(name) for name in ("time", "action", "note", "partition", "person")]
