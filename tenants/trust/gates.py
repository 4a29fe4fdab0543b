"""Whether a seat passes a gate. Everyone who gets an answer gets the same one."""

from dataclasses import dataclass, replace

from tenants.autonomy import ActionClass, Gate, spelled
from tenants.directory.walls import walls_now
from tenants.errors import Denied, NotFound
from tenants.inputs import shown
from tenants.principal import Principal
from tenants.trust import levels, scorecards, seats
from tenants.trust.levels import Standing
from tenants.vault import Vault

_HOW_TO_SET = "There is none yet: an admin sets one with `keepgate tenant set gates.NAME=CLASS:LEVEL`."


@dataclass(frozen=True, slots=True)
class Answer:
    gate: str
    needs: Gate
    seat: str
    passes: bool
    why: str


async def ask(vault: Vault, caller: Principal, name: str, seat_name: str | None) -> Answer:
    """A person or workload may ask about any seat, and a person's agent about that person's."""
    name = name.strip().lower()
    if (gate := caller.tenant.gates.get(name)) is None:
        others = f"These are: {', '.join(caller.tenant.gates)}." if caller.tenant.gates else _HOW_TO_SET
        raise NotFound(f"There is no gate `{shown(name)}`. {others}")
    async with vault.transaction(caller, snapshot=True) as tx:
        view = await seats.view_of(tx, caller)
        if view.partitions is not None:
            if rests_on_notes(gate):
                raise Denied(
                    f"`{name}` rests on decisions in every partition, so only an admin, an auditor or a "
                    "workload named in `trust_reporters` can ask it."
                )
            view = replace(view, partitions=frozenset())
        seat = await seats.find(tx, caller, seat_name, anyones=caller.acts_as != "agent")
        (card,) = await scorecards.cards_of(tx, [seat], view)
        suspended = (await walls_now(tx)).has_suspended(seat.holder.identity())
    why = (
        f"{seat.holder.label} is suspended" if suspended else obstacle(gate, card.classes[gate.action_class])
    )
    met = f"it has `{gate.action_class}` at {spelled(gate.level)} or above"
    return Answer(name, gate, seat.name, why is None, why or met)


def rests_on_notes(gate: Gate) -> bool:
    """Decisions on notes move `stage` alone, and only above the level that it starts at."""
    return gate.action_class is ActionClass.STAGE and gate.level > levels.FLOORS[ActionClass.STAGE]


def obstacle(gate: Gate, standing: Standing) -> str | None:
    name = gate.action_class
    if standing.level >= gate.level:
        return None
    if gate.level > levels.highest(name):
        return f"`{name}` never passes L{levels.highest(name)}, so a person must do this"
    if standing.frozen:
        return f"`{name}` is frozen"
    lacks = [word for word in ("earned", "granted") if getattr(standing, word) < gate.level]
    return f"L{gate.level} in `{name}` is not {' or '.join(lacks)}"
