"""Finding a seat by its name, and how much of its trust a caller may see."""

from dataclasses import dataclass

from tenants.database import Tx
from tenants.directory import keys, people
from tenants.directory.people import Person
from tenants.errors import Denied, Invalid, NotFound
from tenants.inputs import shown
from tenants.ledger import names
from tenants.principal import Principal, Role, seat_name


@dataclass(frozen=True, slots=True)
class Seat:
    # None for a key's workload that has yet to call.
    id: str | None
    holder: Person
    agent: str

    @property
    def name(self) -> str:
        return seat_name(self.holder.label, self.agent)

    @property
    def reference(self) -> str:
        """Unlike the name, it is nobody else's and never changes."""
        return f"{self.holder.id}/{self.agent}"


@dataclass(frozen=True, slots=True)
class View:
    """What a caller sees of trust."""

    # The partitions whose decisions count. None is all of them.
    partitions: frozenset[str] | None
    # A workload that an admin has named in `trust_reporters`.
    named: bool


async def view_of(tx: Tx, caller: Principal) -> View:
    """A role gives the whole view. Reading every partition does not, since that would tell of new ones."""
    named = False
    if caller.acts_as == "workload" and caller.tenant.trust_reporters:
        named = reporter_name(await people.find(tx, caller.id)) in caller.tenant.trust_reporters
    whole = named or caller.roles & {Role.ADMIN, Role.AUDITOR}
    return View(None if whole else frozenset(caller.partition_ids(caller.read)), named)


def reporter_name(workload: Person) -> str | None:
    """A subject means nothing outside its provider, and no provider can pass for a key."""
    if workload.issuer == keys.ISSUER:
        return workload.label
    return None if workload.provider == "key" else f"{workload.provider}:{workload.subject}"


async def find(tx: Tx, caller: Principal, name: str | None, *, anyones: bool) -> Seat:
    """`dana/claude-code` or `key:ci`, where an id, address or subject can stand for `dana`.

    With no name, it is the caller's own seat. Without `anyones`, it must be one of the caller's.
    """
    if name is None:
        if caller.agent is None:
            raise Invalid("Name a seat, such as `dana/claude-code`. `keepgate trust ls` lists them.")
        return Seat(caller.actor.seat, await people.find(tx, caller.id), caller.agent)
    who, agent = _parts(name)
    if anyones:
        holder = await people.find(tx, who)
    else:
        holder = await people.find(tx, caller.id)
        if who.lower() not in (holder.id, holder.label.lower(), holder.email, holder.subject.lower()):
            raise Denied("An agent sees only the trust of its own person or workload. Use a person's token.")
    seat_id = await names.find(tx, names.Kind.SEAT, f"{holder.id}/{agent}")
    if seat_id is None and (holder.issuer, holder.subject) != (keys.ISSUER, agent):
        raise NotFound(f"No agent `{shown(agent)}` of {shown(holder.label)} has called this tenant.")
    return Seat(seat_id, holder, agent)


async def holder_of(tx: Tx, name: str) -> Person:
    """A person or workload, named as such or by any seat of theirs."""
    try:
        return await people.find(tx, name)
    except NotFound:
        if "/" not in name:
            raise
        return await people.find(tx, _parts(name)[0])


async def id_for(tx: Tx, seat: Seat) -> str:
    return seat.id or await names.id_for(tx, names.Kind.SEAT, seat.reference, seat.name)


def _parts(name: str) -> tuple[str, str]:
    who, slash, agent = name.strip().rpartition("/")
    if slash and who and agent:
        return who, agent.lower()
    if agent.lower().startswith("key:"):
        return agent, agent.lower().removeprefix("key:")
    raise Invalid(
        f"`{shown(name)}` is not a seat. Give a person and an agent, as in `dana/claude-code`, or `key:NAME`."
    )
