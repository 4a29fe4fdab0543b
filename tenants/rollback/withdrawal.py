"""Previewing a rollback, and carrying out exactly what was previewed."""

import secrets
from dataclasses import dataclass

from tenants import personal, scope, sight
from tenants.database import Tx
from tenants.errors import Conflict, Denied
from tenants.firewall import reasons
from tenants.ledger.entry import Action, Datum, Entry
from tenants.note import ROLLED_BACK, State, handle_of
from tenants.notes import approval, archiving, records
from tenants.principal import Principal
from tenants.recall import notices, receipts
from tenants.rollback.plan import Plan, Restoration, draw_up
from tenants.rollback.selection import Selection, select_in
from tenants.tenant import Door
from tenants.times import exactly
from tenants.vault import Vault


@dataclass(frozen=True, slots=True)
class RolledBack:
    # None where there was nothing to change.
    id: str | None
    plan: Plan


async def preview(vault: Vault, keeper: Principal, selection: Selection) -> Plan:
    keeper.require_person("roll notes back")
    async with vault.transaction(keeper, snapshot=True) as tx:
        plan = await _plan(tx, keeper, selection)
        # A restoration is a yes, so its whole text is shown.
        await receipts.read_whole(tx, keeper, [each.note for each in plan.restore])
    return plan


async def roll_back(
    vault: Vault, keeper: Principal, selection: Selection, previewed: str, reason: str | None, door: Door
) -> RolledBack:
    """`previewed` is the digest of the plan that the keeper was shown. All of it happens, or none."""
    keeper.require_person("roll notes back")
    approval.require_verified(keeper, door, "A rollback")
    async with vault.transaction(keeper) as tx:
        plan = _as_previewed(await _plan(tx, keeper, selection), previewed)
        if not plan.changed:
            return RolledBack(None, plan)
        words = reasons.screened(reason)
        # The digest names each note's partition, so a plan that still matches lies within these locks.
        await tx.lock_partitions(*(note.partition_id for note in plan.changed))
        plan = _as_previewed(await _plan(tx, keeper, selection), previewed)

        rollback = secrets.token_hex(8)
        tx.record(_summary(keeper, door, selection, plan, rollback))
        whole = await sight.as_stored(tx, [card.handle for card in plan.withdraw])
        for note in (whole[card.handle] for card in plan.withdraw):
            await archiving.archive(
                tx, keeper, note, door, ROLLED_BACK, by=note.superseded_by, reason=words, rollback=rollback
            )
        for restoration in plan.restore:
            await _restore(tx, keeper, restoration, door, rollback)
        await notices.post(tx, whole)
    return RolledBack(rollback, plan)


async def _plan(tx: Tx, keeper: Principal, selection: Selection) -> Plan:
    if not keeper.keep and not await _is_personal(tx, selection):
        raise Denied("Only a keeper can roll notes back, and you keep no partition.")
    plan = await draw_up(tx, keeper, await select_in(tx, keeper, selection))
    if selection.note and plan.left and not plan.changed and plan.left[0].handle in plan.selected.handles:
        scope.keepable(tx, keeper, keeper.tenant.partition(plan.left[0].partition_id))
    return plan


async def _is_personal(tx: Tx, selection: Selection) -> bool:
    named = await sight.cards(tx, [handle_of(selection.note)] if selection.note else [])
    return selection.partition == personal.NAME or any(card.is_personal for card in named.values())


def _as_previewed(plan: Plan, previewed: str) -> Plan:
    if plan.digest != previewed:
        since = "These notes have changed" if plan.changed else "These notes have been rolled back"
        raise Conflict(f"{since} since the preview, so nothing was done now. Preview it again.")
    return plan


def _summary(keeper: Principal, door: Door, selection: Selection, plan: Plan, rollback: str) -> Entry:
    data: dict[str, Datum] = {
        "rollback": rollback,
        # Which fields were given. Their words are free text, which the ledger does not hold.
        "selected_by": sorted(selection.model_dump(exclude_none=True).keys() - {"since", "until"}),
        "root": plan.selected.handles[0] if selection.note else None,
        "run": selection.run and selection.run.strip().lower(),
        "since": exactly(plan.selected.since),
        "until": exactly(plan.selected.until),
        "withdrawn": len(plan.withdraw),
        "restored": len(plan.restore),
    }
    return Entry(Action.ROLLBACK_APPLIED, keeper.actor, door=door.value, verified=True, data=data)


async def _restore(tx: Tx, keeper: Principal, restoration: Restoration, door: Door, rollback: str) -> None:
    """The note is again just what it was, its first keeper included. This second yes is on the ledger."""
    note = restoration.note
    approval.require(keeper, note, (), door)
    reopened = dict.fromkeys(("closed_at", "closed_as", "superseded_by"))
    await records.change(tx, keeper.tenant, note, state=State.KEPT, **reopened)
    data = {"in_place_of": restoration.in_place_of, "rollback": rollback}
    tx.record(approval.entry(Action.NOTE_RESTORED, keeper, note, door, **data))
