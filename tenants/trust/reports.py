"""Reporting what a seat did outside the gateway."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import bindparam

from tenants.autonomy import ClassName
from tenants.database import Tx
from tenants.errors import Conflict, Denied
from tenants.firewall import reasons
from tenants.inputs import Input, Name, Omittable, Reason, Word
from tenants.ledger.entry import Action, Datum, Entry
from tenants.principal import Principal, Role
from tenants.schema import trust_events
from tenants.trust import scorecards, seats, tables
from tenants.trust.events import Kind
from tenants.trust.scorecards import Scorecard
from tenants.vault import Vault

Reportable = Literal["success", "halt", "failure", "surprise", "violation"]


_EARLIER = tables.EVENTS.where(trust_events.c.report == bindparam("report")).limit(1)


class Report(Input):
    seat: Name
    action_class: ClassName = Field(alias="class")
    event: Annotated[Reportable, Word]
    reason: Annotated[Reason | None, Omittable] = None
    # The reporter's own name for what happened, such as a run's id. Sent again, it counts once.
    id: Annotated[Name | None, Omittable] = None


@dataclass(frozen=True, slots=True)
class Reported:
    # False where it had been reported already.
    new: bool
    scorecard: Scorecard


def may_report(reporter: Principal, holder_id: str, *, named: bool = False) -> list[str]:
    """The events that this caller may report of that person's or workload's seats."""
    admin, own = Role.ADMIN in reporter.roles, reporter.id == holder_id
    # An auditor changes nothing, unless they also work in a team.
    if not (named or admin or (reporter.in_person and (reporter.teams or reporter.owns))):
        return []
    credit = [] if own else [Kind.SUCCESS, Kind.HALT]
    # A violation stops all of someone's agents, which is too much for any one colleague to do.
    return [*credit, Kind.FAILURE, Kind.SURPRISE, *([Kind.VIOLATION] if named or admin or own else [])]


async def report(vault: Vault, reporter: Principal, given: Report) -> Reported:
    async with vault.transaction(reporter) as tx:
        view = await seats.view_of(tx, reporter)
        if not (reporter.in_person or view.named):
            raise Denied(
                "Only a person, or a workload that an admin names in `trust_reporters`, can report an event."
            )
        seat = await seats.find(tx, reporter, given.seat, anyones=True)
        _require(may_report(reporter, seat.holder.id, named=view.named), given.event)
        if Kind(given.event) is Kind.VIOLATION:
            await tx.lock("walls")
        seat_id = await seats.id_for(tx, seat)
        key = given.id and _key(reporter, seat_id, given)
        if new := not (key and await _was_reported(tx, key, given.event)):
            data: dict[str, Datum] = {
                "who": seat.holder.id,
                "seat": seat_id,
                "class": given.action_class.value,
                "event": given.event,
                "report": key,
            }
            reason = await reasons.seal(tx, reasons.screened(given.reason))
            tx.record(Entry(Action.TRUST_REPORTED, reporter.actor, reason=reason, data=data))
    return Reported(new, await scorecards.scorecard(vault, reporter, seat.reference))


def _require(allowed: list[str], event: str) -> None:
    if not allowed:
        raise Denied("Your role changes nothing. A member of a team, or an admin, can report an event.")
    if event == Kind.VIOLATION and event not in allowed:
        raise Denied(
            "A violation freezes all of someone's agents, so only they, an admin or a named workload can "
            "report one. Tell an admin, or report a surprise."
        )
    if event not in allowed:
        raise Denied(f"Nobody can vouch for a seat of their own. Ask someone else to report the {event}.")


def _key(reporter: Principal, seat_id: str, given: Report) -> str:
    """The ledger holds no free text, and one reporter's ids must not use up another's."""
    parts = (reporter.id, seat_id, given.action_class, given.id or "")
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]


async def _was_reported(tx: Tx, key: str, event: str) -> bool:
    await tx.lock(f"report/{key}")
    earlier = await tx.first(_EARLIER, report=key)
    if earlier and earlier.kind != event:
        raise Conflict(
            f"You have reported that `id` as a {earlier.kind}. Give another event an id of its own."
        )
    return earlier is not None
