"""Archiving a note on a person's word, as a forgetting and a rollback do. Its entry names their door."""

from tenants.database import Tx
from tenants.firewall import reasons
from tenants.ledger.entry import Action, Datum
from tenants.note import Note, State
from tenants.notes import approval, records
from tenants.principal import Principal
from tenants.tenant import Door


async def archive(
    tx: Tx,
    person: Principal,
    note: Note,
    door: Door,
    why: str,
    *,
    by: str | None = None,
    reason: reasons.ScreenedReason | None = None,
    **data: Datum,
) -> Note:
    """`by` is the note that takes its place. The caller has checked that this person may."""
    sealed = await reasons.seal(tx, reason, note.handle)
    data |= {"why": why, "by": by, "was": note.state}
    tx.record(approval.entry(Action.NOTE_ARCHIVED, person, note, door, sealed, **data))
    closing = {"state": State.ARCHIVED, "closed_at": tx.now, "closed_as": why, "superseded_by": by}
    return await records.change(tx, person.tenant, note, **closing, reason=reason)
