"""For an admin: who has signed in, what each can reach and why, and suspending someone."""

from dataclasses import dataclass

from sqlalchemy import update

from tenants.database import in_tenant
from tenants.directory import people
from tenants.directory.config import Selector
from tenants.directory.edits import implied
from tenants.directory.manage import lock_walls
from tenants.directory.ownership import RIGHTS
from tenants.directory.people import Person
from tenants.directory.walls import Walls, role_holders, walls_now
from tenants.errors import Invalid
from tenants.ledger.entry import Action, Entry
from tenants.principal import Principal, Role
from tenants.schema import tenants
from tenants.vault import Vault

_SAVE = update(tenants).where(in_tenant(tenants))


@dataclass(frozen=True, slots=True)
class Member:
    person: Person
    teams: tuple[str, ...]
    roles: tuple[str, ...]
    suspended: bool


@dataclass(frozen=True, slots=True)
class Because:
    """One reason for one thing: `keep`, `dev`, `team backend`, `in group backend`."""

    # read, write, keep or own, with a partition; or a role's name, with none.
    right: str
    partition: str | None
    through: str
    matched: str


@dataclass(frozen=True, slots=True)
class Reach:
    member: Member
    # What the walls give them, by their groups when they last signed in. Suspension overrides all of it.
    reasons: list[Because]


async def members(
    vault: Vault, admin: Principal, search: str = "", after: str = "", count: int = 100
) -> list[Member]:
    """People and workloads that have called, in order of `Person.sort_key`, which `after` takes."""
    admin.require_role(Role.ADMIN, "list people")
    async with vault.transaction(admin) as tx:
        walls = await walls_now(tx)
        return [_member(walls, person) for person in await people.page(tx, search, after, count)]


async def reach(vault: Vault, viewer: Principal, who: str | None = None) -> Reach:
    """`who` is an id, a name, an address or a subject. Without it, anyone may ask about themselves."""
    viewer.require_person("ask what someone can reach")
    if who is not None:
        viewer.require_role(Role.ADMIN, "see what someone else can reach")
    async with vault.transaction(viewer) as tx:
        walls, person = await walls_now(tx), await people.find(tx, who or viewer.id)
    config, identity = walls.config, person.identity()

    def matched(selector: Selector) -> str | None:
        return walls.why_selected(selector, identity)

    reasons = [
        Because(str(role), None, f"the {role} role", why)
        for role, s in role_holders(config).items()
        if (why := matched(s))
    ]
    for name, partition in sorted(config.partitions.items()):
        if why := matched(partition.owners):
            reasons.append(Because("own", name, "its owners", why))
        for team_name, team in sorted(config.teams.items()):
            given = implied({right for right in RIGHTS if name in getattr(team, right)})
            if given and (why := matched(team)):
                reasons += [
                    Because(right, name, f"team {team_name}", why) for right in RIGHTS if right in given
                ]
    return Reach(_member(walls, person), reasons)


async def suspend(vault: Vault, admin: Principal, who: str, *, suspended: bool = True) -> Member:
    """It stops every credential of theirs in this tenant, keys included, and can be undone."""
    admin.require_role(Role.ADMIN, "suspend or reinstate someone")
    async with vault.transaction(admin) as tx:
        row, admin = await lock_walls(tx, admin)
        admin.require_role(Role.ADMIN, "suspend or reinstate someone")
        person = await people.find(tx, who)
        if person.id == admin.id:
            raise Invalid("You cannot suspend yourself, since you could not undo it. Ask another admin.")
        key = [person.issuer, person.subject]
        if (key in row.suspended) != suspended:
            others = [pair for pair in row.suspended if pair != key]
            await tx.run(_SAVE, suspended=[*others, key] if suspended else others, version=row.version + 1)
            action = Action.PERSON_SUSPENDED if suspended else Action.PERSON_REINSTATED
            tx.record(Entry(action, admin.actor, data={"who": person.id}))
        return _member(await walls_now(tx), person)


def _member(walls: Walls, person: Person) -> Member:
    identity = person.identity()
    teams = sorted(name for name, team in walls.config.teams.items() if walls.why_selected(team, identity))
    roles = sorted(
        str(role) for role, s in role_holders(walls.config).items() if walls.why_selected(s, identity)
    )
    return Member(person, tuple(teams), tuple(roles), walls.has_suspended(identity))
