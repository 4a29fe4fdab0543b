"""Handoffs: a private record of where work stopped, for the same person's next agent."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from sqlalchemy import Text, bindparam, select
from sqlalchemy.dialects.postgresql import ARRAY, insert

from tenants import limits, sight
from tenants.database import TENANT, Tx, in_tenant
from tenants.events import HandedOff
from tenants.firewall.sentinel import screen
from tenants.inputs import Input, Number, Omittable, Storable, Word
from tenants.ledger.entry import Action, Datum, Entry, commitment, new_salt
from tenants.note import id_of
from tenants.principal import Principal
from tenants.schema import handoffs
from tenants.trust import scorecards
from tenants.vault import Vault

# A handoff that comes again within this time is a retry.
RETRY = timedelta(minutes=10)
SPOOLED_SECONDS = 31 * 86_400

_FIELDS = ("handle", "author", "usage", "trigger", "cut", "held", "written_at", "levels")
_ADD = insert(handoffs).values(tenant_id=TENANT).on_conflict_do_nothing().returning(handoffs.c.handle)
_LAST = (
    select(*(handoffs.c[name] for name in _FIELDS))
    .where(in_tenant(handoffs), handoffs.c.author_id == sight.ME)
    .where(handoffs.c.project.is_not_distinct_from(bindparam("me_project", type_=Text)))
    # It may speak of any of the teams' partitions that its writer could read.
    .where(handoffs.c.scope.contained_by(bindparam("reach", type_=ARRAY(Text))))
    .order_by(handoffs.c.written_at.desc())
    .limit(1)
)
_AROUND = _LAST.add_columns(handoffs.c.scope).where(
    handoffs.c.written_at.between(bindparam("since"), bindparam("until"))
)
_SEATS_AROUND = _AROUND.where(handoffs.c.author == bindparam("seat"), handoffs.c.cut.is_not(None))

_Percent = BeforeValidator(lambda value: value.strip().removesuffix("%") if isinstance(value, str) else value)


class Boundary(Input):
    usage: Annotated[float, Field(ge=0, le=100, allow_inf_nan=False), Number, _Percent]
    trigger: Annotated[Literal["wall", "planned", "compaction", "other"], Word]
    cut: Annotated[Annotated[str, Field(max_length=limits.CUT_CHARACTERS), Storable] | None, Omittable] = None


class Spooled(Boundary):
    """A hook's handoff, which may have waited on its machine for `age` seconds."""

    age: Annotated[float, Field(ge=0, le=SPOOLED_SECONDS, allow_inf_nan=False), Number] = 0


@dataclass(frozen=True, slots=True)
class Handoff:
    handle: str
    author: str
    usage: float
    trigger: str
    cut: str | None
    # Its text is aimed at the model, and is served to no agent.
    held: bool
    written_at: datetime
    # The seat's autonomy level in each action class. None in a handoff of an earlier release.
    levels: Mapping[str, int] | None

    @property
    def id(self) -> str:
        return id_of(self.written_at, "handoff", self.handle)


async def hand_off(vault: Vault, writer: Principal, boundary: Boundary) -> Handoff:
    writer.require_writing("hand off")
    found = screen(boundary.cut or "")
    salt, scope = new_salt(), list(writer.read)
    async with vault.transaction(writer) as tx:
        await tx.lock(f"handoff/{writer.id}")
        # Dated when it was written, so that it cannot take the place of a later one.
        written_at = tx.now - timedelta(seconds=boundary.age if isinstance(boundary, Spooled) else 0)
        if earlier := await _stands_for(tx, writer, boundary, found.text or None, written_at):
            return earlier
        standings = await scorecards.own_standings(tx, writer)
        while True:
            handoff = Handoff(
                handle=secrets.token_hex(4),
                author=writer.seat,
                usage=boundary.usage,
                trigger=boundary.trigger,
                cut=found.text or None,
                held=bool(found.injections),
                written_at=written_at,
                levels={name.value: standing.level for name, standing in standings.items()},
            )
            values = {name: getattr(handoff, name) for name in _FIELDS}
            if await tx.scalar(
                _ADD, **values, author_id=writer.id, project=writer.project, scope=scope, salt=salt
            ):
                break
        data: dict[str, Datum] = {"handoff": handoff.handle, "trigger": handoff.trigger, "held": handoff.held}
        tx.record(
            Entry(
                Action.HANDOFF_RECORDED,
                writer.actor,
                content=commitment(salt, found.text.encode()),
                data=data,
            )
        )
        tx.events.append(HandedOff(tx.tenant_id, writer.actor.seat, handoff.usage, handoff.trigger))
    return handoff


async def _stands_for(
    tx: Tx, writer: Principal, boundary: Boundary, cut: str | None, written_at: datetime
) -> Handoff | None:
    """The handoff that this one only repeats."""
    around = {"reach": list(writer.read), "since": written_at - RETRY, "until": written_at + RETRY}
    if isinstance(boundary, Spooled):
        # A hook knows less than its agent, so it also gives way to what that has just written.
        row = await tx.first(_SEATS_AROUND, **around, seat=writer.seat)
        return Handoff(*row[:-1]) if row else None
    row = await tx.first(_AROUND, **around)
    same = (writer.seat, boundary.usage, boundary.trigger, cut, list(writer.read))
    if row and (row.author, row.usage, row.trigger, row.cut, row.scope) == same:
        return Handoff(*row[:-1])
    return None


async def last(tx: Tx, reader: Principal) -> Handoff | None:
    """The person's latest for this project, from any agent that read no more than this connection does."""
    row = await tx.first(_LAST, reach=list(reader.read))
    return Handoff(*row) if row else None
