"""A person's yes, which is the only way that a note becomes Memory."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, case
from sqlalchemy.dialects.postgresql import insert

from tenants import scope, sight
from tenants.database import TENANT, Tx
from tenants.errors import AlreadyDecided, AlreadyKept, Conflict, OverLimit
from tenants.firewall import lineage
from tenants.inputs import shown
from tenants.ledger.entry import Action
from tenants.note import (
    EDITABLE,
    FORGOTTEN,
    GRANTED,
    LAPSED,
    Card,
    Note,
    State,
    handle_of,
    missing,
    timestamp,
)
from tenants.notes import approval, archiving, duplicates, records
from tenants.principal import Principal
from tenants.schema import chat_keeps
from tenants.tenant import Door
from tenants.vault import Vault

WAITING_NOTE = "waiting note"

_SAME_DAY = chat_keeps.c.day == bindparam("today")
_COUNT_CHAT_KEEP = (
    insert(chat_keeps)
    .values(tenant_id=TENANT, person_id=sight.ME, day=bindparam("today"), count=1)
    .on_conflict_do_update(
        index_elements=["tenant_id", "person_id"],
        set_={"day": bindparam("today"), "count": case((_SAME_DAY, chat_keeps.c["count"] + 1), else_=1)},
    )
    .returning(chat_keeps.c["count"])
)


@dataclass(frozen=True, slots=True)
class Kept:
    note: Note
    # The handles of the notes that this yes archived.
    replaced: tuple[str, ...] = ()
    # It was Memory on a yes in the chat already, and this yes verifies that.
    confirmed: bool = False


async def keep(
    vault: Vault,
    keeper: Principal,
    reference: str,
    door: Door,
    saw: str | None = None,
    saw_in: str | None = None,
) -> Kept:
    """Make a waiting note Memory. `saw` and `saw_in` are the commitment and partition that were shown."""
    approval.require_door(keeper, door)
    async with vault.transaction(keeper) as tx:
        note = await lock_for_decision(tx, keeper, reference)
        require_as_shown(keeper, note, saw, saw_in)
        return await keep_in(tx, keeper, note, door)


def require_as_shown(keeper: Principal, note: Note, saw: str | None, saw_in: str | None) -> None:
    if saw is not None and saw != note.commitment:
        raise Conflict(f"The text of {note.handle} is not the text that you were shown. Read it again.")
    if saw_in not in (None, now_in := keeper.tenant.partition_names[note.partition_id]):
        raise Conflict(f"{note.handle} has moved to `{now_in}` since you were shown it. Look at it again.")


async def lock_for_decision(tx: Tx, keeper: Principal, reference: str) -> Note:
    """The note as it stands under its partition's lock. An agent reaches only its own person's notes."""
    note = await sight.note(tx, handle_of(reference), WAITING_NOTE)
    if not keeper.in_person and note.author_id != keeper.id:
        raise missing(WAITING_NOTE)
    while True:
        locked = note.partition_id
        await tx.lock_partitions(locked)
        note = await sight.note(tx, note.handle, WAITING_NOTE)
        if note.partition_id == locked:
            return note


async def keep_in(tx: Tx, keeper: Principal, note: Note, door: Door) -> Kept:
    scope.keepable(tx, keeper, keeper.tenant.partition(note.partition_id))
    verified = approval.is_verified(keeper, door)
    if note.state == State.KEPT and verified and not note.verified:
        return await _confirm(tx, keeper, note, door)
    await require_waiting(tx, note, or_lapsed=True)

    twins = [] if note.is_request else await duplicates.all_twins(tx, note)
    # A twin that became Memory while this one was being staged gives way to it, like any edited note.
    replaced = {twin.handle: twin for twin in twins if twin.state == State.KEPT}
    replaced |= await _superseded(tx, note)
    approval.require(keeper, note, replaced.values(), door)
    if not verified:
        await _count_chat_keep(tx, keeper)
    if note.is_request:
        return await _grant(tx, keeper, note, replaced, door)

    kept = await records.change(tx, keeper.tenant, note, **as_kept(tx, keeper, door))
    tx.record(
        approval.entry(Action.NOTE_KEPT, keeper, kept, door, released=note.held, supersedes=sorted(replaced))
    )
    for old in replaced.values():
        await records.archive(tx, keeper.tenant, old, keeper.actor, "superseded", kept.handle)
    for twin in twins:
        if twin.handle not in replaced and set(twin.supersedes) <= replaced.keys() and _covers(kept, twin):
            await records.archive(tx, keeper.tenant, twin, keeper.actor, "duplicate", kept.handle)
    return Kept(kept, tuple(sorted(replaced)))


async def _grant(tx: Tx, keeper: Principal, request: Note, targets: dict[str, Note], door: Door) -> Kept:
    """The yes to a request to forget. It makes no Memory, so the request is archived with its targets."""
    granted = await archiving.archive(tx, keeper, request, door, GRANTED)
    for target in targets.values():
        await archiving.archive(tx, keeper, target, door, FORGOTTEN, by=request.handle)
    return Kept(granted, tuple(sorted(targets)))


def _covers(kept: Note, twin: Note) -> bool:
    """Whether a waiting note with the same text would add nothing to the kept one."""
    lasts = kept.expires_at is None or (twin.expires_at is not None and twin.expires_at <= kept.expires_at)
    same_edit = not twin.supersedes or all(getattr(kept, name) == getattr(twin, name) for name in EDITABLE)
    return not twin.is_request and lasts and same_edit and (kept.steers or not twin.steers)


def as_kept(tx: Tx, keeper: Principal, door: Door) -> dict[str, Any]:
    return {
        "state": State.KEPT,
        "kept_at": tx.now,
        "closed_at": None,
        "closed_as": None,
        **signature(keeper, door),
    }


def signature(keeper: Principal, door: Door) -> dict[str, object]:
    verified = approval.is_verified(keeper, door)
    return {"reviewer_id": keeper.id, "reviewer": keeper.label, "door": door.value, "verified": verified}


async def require_waiting(tx: Tx, note: Note, *, or_lapsed: bool = False) -> None:
    """Tell whoever comes second what became of the note, and by whom."""
    if note.state == State.KEPT and note.kept_at:
        raise AlreadyKept(f"{note.handle} was already kept by {note.reviewer} at {timestamp(note.kept_at)}.")
    if note.state == State.DROPPED:
        raise AlreadyDecided(f"{note.handle} was already dropped by {note.reviewer}.")
    if note.closed_as == GRANTED:
        raise AlreadyDecided(f"{note.handle} was already granted, and what it names is forgotten.")
    if note.closed_as == "duplicate":
        twin = await lineage.successor_of(tx, note)
        kept_as = f" as {twin.id} by {twin.reviewer}" if twin else ""
        raise AlreadyKept(f"The text of {note.handle} was already kept{kept_as}.")
    if not (note.waiting or (or_lapsed and note.closed_as == LAPSED)) or sight.expired(note, tx):
        raise Conflict(f"Conflict: {lineage.no_longer_current(note, await lineage.successor_of(tx, note))}")


async def _superseded(tx: Tx, note: Note) -> dict[str, Note]:
    found = await sight.whole(tx, note.supersedes)
    for handle in note.supersedes:
        if handle not in found:
            raise Conflict(
                f"Conflict: {note.handle} edits a note that is out of your reach. Review it in person."
            )
        if found[handle].partition_id != note.partition_id:
            raise Conflict(
                f"Conflict: {note.handle} edits a note that has moved. Stage the edit again, where it now is."
            )
        if found[handle].closed_as == FORGOTTEN:
            raise Conflict(f"Conflict: {handle} has been forgotten meanwhile. Drop {note.handle}.")
        # An import closes the versions that its store had closed, and links them to the one that waits.
        if found[handle].superseded_by not in (None, note.handle, *note.supersedes):
            winner = await lineage.successor_of(tx, found[handle])
            theirs = (
                f" That one says “{shown(winner.opening, 200)}”." if winner and _quotable(tx, winner) else ""
            )
            ours = "" if note.sealed else f" This one says “{shown(note.opening, 200)}”."
            raise Conflict(
                f"Conflict: {note.handle} edits a note that has changed. "
                f"{lineage.no_longer_current(found[handle], winner)}{theirs}{ours} "
                "Nothing was overwritten: stage a new edit of the current note, or drop this one."
            )
    # One that was dropped or has expired meanwhile needs no archiving, and loses nothing.
    return {handle: old for handle, old in found.items() if old.closed_at is None}


def _quotable(tx: Tx, note: Card) -> bool:
    """An error carries no label, so it repeats only what is plain Memory today."""
    return note.state == State.KEPT and not note.taint and not sight.expired(note, tx)


async def _confirm(tx: Tx, keeper: Principal, note: Note, door: Door) -> Kept:
    approval.require(keeper, note, (), door)
    confirmed = await records.change(tx, keeper.tenant, note, **signature(keeper, door))
    tx.record(approval.entry(Action.NOTE_CONFIRMED, keeper, confirmed, door))
    return Kept(confirmed, confirmed=True)


async def _count_chat_keep(tx: Tx, keeper: Principal) -> None:
    cap = keeper.tenant.limits.chat_keeps_per_day
    if await tx.scalar(_COUNT_CHAT_KEEP, today=tx.now.astimezone(keeper.tenant.time_zone).date()) > cap:
        raise OverLimit(
            f"You have reached today's limit of {cap:,} yeses in the chat (`chat_keeps_per_day`). "
            "It waits for tomorrow, or for a verified yes."
        )
