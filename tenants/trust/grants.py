"""What an admin decides: how far a seat may go, and the end of a freeze."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from tenants.autonomy import ActionClass, ClassName, Level
from tenants.directory.manage import lock_walls
from tenants.durations import Duration
from tenants.errors import Invalid
from tenants.firewall import reasons
from tenants.inputs import Input, Name, Omittable, Reason, Word
from tenants.ledger.entry import Action, Datum, Entry
from tenants.principal import Principal, Role
from tenants.trust import levels, scorecards, seats
from tenants.trust.scorecards import Scorecard
from tenants.vault import Vault


def _one_fault(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("must be 0, 1, 2, 3 or `default`") from None


class Grant(Input):
    seat: Name
    action_class: ClassName = Field(alias="class")
    # `default` withdraws the last grant.
    level: Annotated[Level | Literal["default"], WrapValidator(_one_fault), Word]
    # How long it lasts. Then the seat has the default again.
    expires: Annotated[Duration | None, Omittable] = None
    reason: Annotated[Reason | None, Omittable] = None


class Reinstatement(Input):
    # A person or workload, or any seat of theirs.
    who: Name
    action_class: ClassName = Field(alias="class")
    reason: Annotated[Reason | None, Omittable] = None


@dataclass(frozen=True, slots=True)
class Reinstated:
    who: str
    # False where the class was not frozen.
    changed: bool
    still_frozen: list[str]


async def grant(vault: Vault, admin: Principal, given: Grant) -> Scorecard:
    """A grant replaces the last one. It is a ceiling: the seat must still earn the level."""
    admin.require_role(Role.ADMIN, "grant a level")
    level = None if given.level == "default" else given.level
    _check(given.action_class, level, given.expires)
    async with vault.transaction(admin) as tx:
        seat = await seats.find(tx, admin, given.seat, anyones=True)
        data: dict[str, Datum] = {
            "who": seat.holder.id,
            "seat": await seats.id_for(tx, seat),
            "class": given.action_class.value,
            "level": level,
            "until": (tx.now + timedelta(seconds=given.expires)).isoformat() if given.expires else None,
            "own": seat.holder.id == admin.id,
        }
        reason = await reasons.seal(tx, reasons.screened(given.reason))
        tx.record(Entry(Action.TRUST_GRANTED, admin.actor, reason=reason, data=data))
    return await scorecards.scorecard(vault, admin, seat.reference)


async def reinstate(vault: Vault, admin: Principal, given: Reinstatement) -> Reinstated:
    """It ends the freeze for all of their seats. The wiped score does not come back."""
    admin.require_role(Role.ADMIN, "end a freeze")
    async with vault.transaction(admin) as tx:
        row, admin = await lock_walls(tx, admin)
        admin.require_role(Role.ADMIN, "end a freeze")
        holder, name = await seats.holder_of(tx, given.who), given.action_class.value
        frozen = row.frozen.get(holder.id, ())
        if name in frozen:
            data: dict[str, Datum] = {"who": holder.id, "class": name, "own": holder.id == admin.id}
            reason = await reasons.seal(tx, reasons.screened(given.reason))
            tx.record(Entry(Action.TRUST_REINSTATED, admin.actor, reason=reason, data=data))
    return Reinstated(holder.label, name in frozen, [other for other in frozen if other != name])


def _check(name: ActionClass, level: int | None, expires: int | None) -> None:
    if level is None and expires:
        raise Invalid("The default does not expire. Leave `expires` out, or give a level.")
    if level and level > levels.highest(name):
        raise Invalid(f"`{name}` never passes L{levels.highest(name)}: a seat proposes, and a person acts.")
    if level == 0 and name in levels.FLOORS:
        raise Invalid(
            f"A grant does not stop `{name}` at this gateway. Report a violation, or change the walls."
        )


def grantable(name: ActionClass) -> range:
    return range(1 if name in levels.FLOORS else 0, levels.highest(name) + 1)
