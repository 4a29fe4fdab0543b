"""Each seat's standing, as one viewer may see it."""

from dataclasses import dataclass
from itertools import islice

from sqlalchemy import or_, select, true

from tenants.autonomy import ActionClass
from tenants.database import Tx, among, in_tenant
from tenants.directory import people
from tenants.ledger import names
from tenants.principal import Principal, agent_in
from tenants.schema import trust_sums
from tenants.trust import levels, seats, tables
from tenants.trust.levels import Standing
from tenants.trust.seats import Seat, View
from tenants.vault import Vault

_RECORDED = select(trust_sums.c.seat_id, trust_sums.c.holder_id).distinct().where(in_tenant(trust_sums))
_RECORDED_IN = _RECORDED.where(
    or_(trust_sums.c.place == levels.NOWHERE, trust_sums.c.place == among("partitions")).is_(true())
)


@dataclass(frozen=True, slots=True)
class Scorecard:
    seat: Seat
    classes: dict[ActionClass, Standing]
    # False where it counts only the partitions that the viewer reads.
    whole: bool


async def own_standings(tx: Tx, caller: Principal) -> dict[ActionClass, Standing]:
    """For the boot pack and a handoff: one lookup, whatever the ledger's length."""
    seat_id = caller.actor.seat or ""
    sums = (await tables.sums_of(tx, [seat_id])).get(seat_id, {})
    frozen = [name for name in ActionClass if caller.is_frozen(name)]
    return levels.standings(sums, frozen, tx.now, caller.partition_ids(caller.read))


async def scorecard(vault: Vault, viewer: Principal, name: str | None) -> Scorecard:
    async with vault.transaction(viewer, snapshot=True) as tx:
        view = await seats.view_of(tx, viewer)
        seat = await seats.find(tx, viewer, name, anyones=viewer.in_person or view.named)
        return (await cards_of(tx, [seat], view))[0]


async def scorecards(
    vault: Vault, viewer: Principal, *, search: str = "", after: str = "", count: int
) -> tuple[list[Scorecard], str | None]:
    """The seats with an event in the viewer's sight, by name, and the `after` of the next page."""
    async with vault.transaction(viewer, snapshot=True) as tx:
        view = await seats.view_of(tx, viewer)
        if view.partitions is None:
            rows = await tx.all(_RECORDED)
        else:
            rows = await tx.all(_RECORDED_IN, partitions=list(view.partitions))
        rows = [row for row in rows if viewer.in_person or view.named or row.holder_id == viewer.id]
        holders = await people.by_ids(tx, {row.holder_id for row in rows})
        known = await names.names_of(tx, [row.seat_id for row in rows])
        found = (
            Seat(row.seat_id, holders[row.holder_id], agent_in(known[row.seat_id]))
            for row in rows
            if row.holder_id in holders and row.seat_id in known
        )
        words = search.strip().lower()
        wanted = (s for s in sorted(found, key=_order) if _order(s) > after and words in s.name.lower())
        page = list(islice(wanted, count + 1))
        return await cards_of(tx, page[:count], view), _order(page[count - 1]) if page[count:] else None


async def cards_of(tx: Tx, which: list[Seat], view: View) -> list[Scorecard]:
    sums, freezes = await tables.sums_of(tx, [seat.id for seat in which if seat.id]), await tables.freezes(tx)
    return [
        Scorecard(
            seat,
            levels.standings(
                sums.get(seat.id or "", {}), freezes.get(seat.holder.id, ()), tx.now, view.partitions
            ),
            view.partitions is None,
        )
        for seat in which
    ]


def _order(seat: Seat) -> str:
    return f"{seat.name.lower()} {seat.holder.id}"
