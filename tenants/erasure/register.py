"""The erasures that people have asked for, with their reasons."""

import json
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import text

from tenants.errors import Denied
from tenants.ledger import log, names
from tenants.ledger.entry import Action
from tenants.principal import Principal
from tenants.vault import Vault

_ACTIONS = [Action.NOTE_ERASED.value, Action.SUBJECT_ERASED.value, Action.TENANT_PURGED.value]
# The notes of a larger request have no reason of their own.
_ENTRIES = text("""
    SELECT asked.* FROM unnest(CAST(:actions AS text[])) AS wanted (action), LATERAL (
        SELECT seq, time, leaf FROM ledger_entries
        WHERE tenant_id = :me_tenant AND action = wanted.action COLLATE "C" AND seq < :before
          AND position(CAST(:unreasoned AS bytea) IN leaf) = 0
        ORDER BY seq DESC LIMIT :count) AS asked
    ORDER BY seq DESC LIMIT :count
""").bindparams(actions=_ACTIONS, unreasoned=b'"reason":null')


@dataclass(frozen=True, slots=True)
class Line:
    seq: int
    time: datetime
    action: str
    by: str | None
    # The note's handle, or the id of the person whose request it was.
    of: str | None
    items: int | None
    # None once it has been erased itself.
    reason: str | None


async def erasures(vault: Vault, viewer: Principal, before: int | None, count: int) -> list[Line]:
    """From the newest back."""
    viewer.require_person("list erasures")
    if not viewer.roles:
        raise Denied("You need the admin, auditor or privacy role to list erasures.")
    async with vault.transaction(viewer) as tx:
        rows = await tx.all(_ENTRIES, before=2**62 if before is None else before, count=count)
        entries = [json.loads(row.leaf) for row in rows]
        known = await names.names_of(tx, {entry["person"] for entry in entries})
        reasons = await log.texts_of(tx, [entry["reason"] for entry in entries])
    return [
        Line(
            seq=row.seq,
            time=row.time,
            action=entry["action"],
            by=known.get(entry["person"]),
            of=entry["note"] or entry["data"].get("who"),
            items=1 if entry["note"] else entry["data"].get("items"),
            reason=reasons.get(entry["reason"]),
        )
        for row, entry in zip(rows, entries, strict=True)
    ]
