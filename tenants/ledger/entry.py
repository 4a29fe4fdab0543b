"""A ledger entry and its bytes, which are one Merkle leaf. Golden files pin this format."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import TypeAlias

import rfc8785

FORMAT = 1
SALT_BYTES = 32

Datum: TypeAlias = str | int | bool | Sequence[str] | None


class Action(StrEnum):
    TENANT_CREATED = "tenant.created"
    TENANT_CHANGED = "tenant.changed"
    PARTITION_SET = "partition.set"
    PARTITION_RETIRED = "partition.retired"
    TEAM_SET = "team.set"
    TEAM_REMOVED = "team.removed"
    ROLE_SET = "role.set"
    PERSON_SEEN = "person.seen"
    NOTE_STAGED = "note.staged"
    NOTE_HELD = "note.held"
    NOTE_BLOCKED = "note.blocked"
    NOTE_KEPT = "note.kept"
    NOTE_CONFIRMED = "note.confirmed"
    NOTE_DROPPED = "note.dropped"
    NOTE_ARCHIVED = "note.archived"
    NOTE_RESTORED = "note.restored"
    ROLLBACK_APPLIED = "rollback.applied"
    DREAM_STARTED = "dream.started"
    MODEL_ASKED = "model.asked"
    REJECTION_LIFTED = "rejection.lifted"
    WALL_REFUSED = "wall.refused"
    HANDOFF_RECORDED = "handoff.recorded"
    JOURNAL_WRITTEN = "journal.written"
    JOURNAL_CLOSED = "journal.closed"
    OUTCOME_REPORTED = "outcome.reported"
    NOTE_FLAGGED = "note.flagged"
    NOTE_MOVED = "note.moved"
    NOTE_CLEARED = "note.cleared"
    POLICY_SET = "policy.set"
    ANSWER_REFUSED = "answer.refused"
    WALL_SELF_GRANTED = "wall.self_granted"
    PERSON_SUSPENDED = "person.suspended"
    PERSON_REINSTATED = "person.reinstated"
    PERSON_SIGNED_IN = "person.signed_in"
    SIGN_IN_REVOKED = "sign_in.revoked"
    KEY_CREATED = "key.created"
    KEY_REVOKED = "key.revoked"
    TRUST_REPORTED = "trust.reported"
    TRUST_GRANTED = "trust.granted"
    TRUST_REINSTATED = "trust.reinstated"
    TRUST_REFUSED = "trust.refused"
    LEDGER_EXPORTED = "ledger.exported"
    LEDGER_KEY_CHANGED = "ledger.key_changed"
    ACCESS_EXPORTED = "access.exported"
    NOTES_EXPORTED = "notes.exported"
    TENANT_RESTORED = "tenant.restored"
    NOTE_LOST = "note.lost"
    NOTE_ERASED = "note.erased"
    RECORD_ERASED = "record.erased"
    SUBJECT_SEARCHED = "subject.searched"
    SUBJECT_EXPORTED = "subject.exported"
    SUBJECT_ERASED = "subject.erased"
    TENANT_PURGED = "tenant.purged"


INTO_MEMORY = (Action.NOTE_KEPT, Action.NOTE_RESTORED)
# The latest of these names a note's reviewer and door.
DECISIONS = (Action.NOTE_KEPT, Action.NOTE_CONFIRMED, Action.NOTE_DROPPED)


@dataclass(frozen=True, slots=True)
class Actor:
    """Who acted, as opaque ids. All are empty for the operator's commands and the sweeper."""

    person: str | None = None
    seat: str | None = None
    client: str | None = None
    credential: str | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    """One change. It holds ids, numbers and fixed words, never a name or other free text."""

    action: Action
    actor: Actor = Actor()
    door: str | None = None
    verified: bool = False
    note: str | None = None
    partition: str | None = None
    content: str | None = None
    reason: str | None = None
    data: Mapping[str, Datum] = field(default_factory=dict)

    def leaf(self, seq: int, time: datetime) -> bytes:
        """The RFC 8785 JSON of this entry at position `seq`, counted from 0."""
        data = {k: v if v is None or isinstance(v, str | int) else list(v) for k, v in self.data.items()}
        return rfc8785.dumps(
            {
                "v": FORMAT,
                "seq": seq,
                "time": time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
                "action": self.action.value,
                "door": self.door,
                "verified": self.verified,
                "note": self.note,
                "partition": self.partition,
                "person": self.actor.person,
                "seat": self.actor.seat,
                "client": self.actor.client,
                "credential": self.actor.credential,
                "content": self.content,
                "reason": self.reason,
                "data": data,
            }
        )


def new_salt() -> bytes:
    return secrets.token_bytes(SALT_BYTES)


def commitment(salt: bytes, message: bytes) -> str:
    """What the ledger holds in place of text. Once the salt is erased, it tells nothing."""
    return hashlib.sha256(salt + message).hexdigest()
