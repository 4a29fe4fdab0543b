"""Reporting how work went that drew on a receipt's notes. It moves their yield, within bounds."""

from dataclasses import replace
from typing import Annotated, Literal

from sqlalchemy import bindparam, select, update
from sqlalchemy.dialects.postgresql import insert

from tenants import sight
from tenants.database import TENANT, among, in_tenant
from tenants.errors import AlreadyDecided, NotFound
from tenants.inputs import Input, Name, Word
from tenants.ledger.entry import Action, Entry
from tenants.note import Card, State
from tenants.principal import Principal
from tenants.schema import notes, receipts, verdicts
from tenants.vault import Vault

# One person's agents together move a note's standing by at most this much, however often they report.
MOST_PER_PERSON = 2

_MINE = (in_tenant(receipts), receipts.c.id == bindparam("rid"), receipts.c.caller_id == sight.ME)
_RECEIPT = select(receipts.c.handles, receipts.c.verdict).where(*_MINE).with_for_update()
_CITE = update(receipts).where(*_MINE)
_NETS = select(verdicts.c.handle, verdicts.c.net).where(
    in_tenant(verdicts), verdicts.c.handle == among("handles"), verdicts.c.caller_id == sight.ME
)
_SET_NET = (
    insert(verdicts)
    .values(tenant_id=TENANT, caller_id=sight.ME, net=bindparam("total"))
    .on_conflict_do_update(
        index_elements=["tenant_id", "handle", "caller_id"], set_={"net": bindparam("total")}
    )
)
_MOVE = update(notes).where(in_tenant(notes), notes.c.handle == bindparam("which"))


class Outcome(Input):
    rid: Name
    verdict: Annotated[Literal["approved", "denied"], Word]


async def report(vault: Vault, caller: Principal, outcome: Outcome) -> list[Card]:
    """Returns the notes moved: those on the receipt that are still Memory within the caller's walls."""
    caller.require_writing("report an outcome")
    rid, step = outcome.rid.strip().lower(), 1 if outcome.verdict == "approved" else -1
    async with vault.transaction(caller) as tx:
        receipt = await tx.first(_RECEIPT, rid=rid)
        if receipt is None:
            raise NotFound(
                "You have no receipt with that `rid`. Use the one in a `retrieve` or `read` result."
            )
        if receipt.verdict:
            raise AlreadyDecided(f"That receipt was already reported as {receipt.verdict}. Each counts once.")
        await tx.run(_CITE, rid=rid, verdict=outcome.verdict)
        await tx.lock_partitions(
            *(card.partition_id for card in (await sight.cards(tx, receipt.handles)).values())
        )
        found = await sight.cards(tx, receipt.handles)
        nets = {row.handle: row.net for row in await tx.all(_NETS, handles=receipt.handles)}
        moved = []
        for card in (found[h] for h in receipt.handles if h in found and found[h].state == State.KEPT):
            before = nets.get(card.handle, 0)
            after = max(-MOST_PER_PERSON, min(MOST_PER_PERSON, before + step))
            tally = {
                "wins": card.wins + (step > 0),
                "losses": card.losses + (step < 0),
                "standing": card.standing + after - before,
            }
            await tx.run(_SET_NET, handle=card.handle, total=after)
            repute = int(tally["standing"] / (MOST_PER_PERSON + 1))
            await tx.run(_MOVE, which=card.handle, repute=repute, **tally)
            moved.append(
                replace(card, wins=tally["wins"], losses=tally["losses"], standing=tally["standing"])
            )
        data = {"receipt": rid, "verdict": outcome.verdict, "notes": [card.handle for card in moved]}
        tx.record(Entry(Action.OUTCOME_REPORTED, caller.actor, data=data))
    return moved
