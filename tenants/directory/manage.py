"""Seeing and changing the walls, for admins and for a partition's owners."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import bindparam, func, select

from tenants.database import Tx, in_tenant
from tenants.directory import changes, people
from tenants.directory.apply import save
from tenants.directory.config import Selector, TenantConfig
from tenants.directory.edits import Edit, edited, implied
from tenants.directory.ownership import RIGHTS, Document, in_force, unshadowed
from tenants.directory.people import Person
from tenants.directory.walls import Walls, stored
from tenants.errors import Conflict, Denied, Invalid
from tenants.ledger.entry import Action, Entry
from tenants.principal import Principal, Role
from tenants.schema import notes
from tenants.vault import Vault

_IN_PARTITION = select(func.count()).where(in_tenant(notes), notes.c.partition_id == bindparam("partition"))
_OPEN = _IN_PARTITION.where(notes.c.state.in_(["staged", "held", "kept"]))
_ANY = _IN_PARTITION.where(notes.c.state.is_not(None))


@dataclass(frozen=True, slots=True)
class Cell:
    rights: frozenset[str]
    # Those that the configuration file gives, which nobody can take away here.
    from_file: frozenset[str]
    # Whether this viewer may give rights here, and take away those that are not the file's.
    may_add: bool
    may_remove: bool


@dataclass(frozen=True, slots=True)
class Overview:
    """For an owner who is no admin, `config` holds only the teams and their own partitions."""

    version: int
    config: TenantConfig
    # By team, then by partition.
    grid: dict[str, dict[str, Cell]]
    # Dotted paths that the file states, such as `teams`, `partitions.dev.approval` and `limits.notes`.
    from_file: frozenset[str]
    is_admin: bool


@dataclass(frozen=True, slots=True)
class Shift:
    """What a team or a person gains and loses, as `keep dev` or `role admin`."""

    who: str
    gains: tuple[str, ...]
    loses: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Effect:
    version: int
    saved: bool
    changes: list[str]
    teams: list[Shift]
    # Of the people who have signed in, by their groups when they last did.
    people: list[Shift]
    # The partitions that the editor opens to themselves, which auditors are told of.
    self_granted: list[str]


async def overview(vault: Vault, viewer: Principal) -> Overview:
    _require_manager(viewer, "see the walls")
    async with vault.transaction(viewer) as tx:
        row = await stored(tx)
    config, stated, admin = (
        in_force(row.declared, row.managed),
        row.declared["tenant"],
        Role.ADMIN in viewer.roles,
    )
    names = [name for name in sorted(config.partitions) if admin or name in viewer.owns]
    grid = {
        team: {name: _cell(viewer, config, stated, team, name) for name in names}
        for team in sorted(config.teams)
    }
    if not admin:
        teams = {
            name: team.model_copy(
                update={
                    "webhook": None,
                    **{r: tuple(p for p in getattr(team, r) if p in names) for r in RIGHTS},
                }
            )
            for name, team in config.teams.items()
        }
        own = {name: config.partitions[name] for name in names}
        config = TenantConfig(id=config.id).model_copy(
            update={"name": config.name, "teams": teams, "partitions": own}
        )
    paths = frozenset(path for path in _paths(stated) if admin or _concerns(path, names))
    return Overview(row.version, _with_hosts_for_webhooks(config), grid, paths, admin)


def _with_hosts_for_webhooks(config: TenantConfig) -> TenantConfig:
    """The rest of a webhook's URL is its secret, which is never shown again."""

    def host(url: str | None) -> str | None:
        return url and urlsplit(url).hostname

    teams = {name: t.model_copy(update={"webhook": host(t.webhook)}) for name, t in config.teams.items()}
    return config.model_copy(update={"teams": teams, "auditor_webhook": host(config.auditor_webhook)})


async def change(vault: Vault, editor: Principal, edit: Edit, *, preview: bool = False) -> Effect:
    """Every replica follows within a second. With `preview`, it only says what would happen."""
    _require_manager(editor, "change the walls")
    async with vault.transaction(editor) as tx:
        row, editor = await lock_walls(tx, editor)
        _require_manager(editor, "change the walls")
        if edit.version not in (None, row.version):
            raise Conflict(
                "The walls have changed since you looked at them. Look again, then make your change."
            )
        before = Walls.from_row(row)
        current = unshadowed(row.declared, row.managed)
        managed = unshadowed(
            row.declared, edited(editor, edit, row.declared["tenant"], current, before.config)
        )
        after = _as_if(row, managed)
        await _refuse_harm(tx, before.config, after.config, row.partition_ids)
        found = changes.between(before.config, after.config)
        reopened = await _reopened(tx, before.config, after.config, row.partition_ids)
        everyone = await people.everyone(tx)
        me = next(person for person in everyone if person.id == editor.id)
        opened = sorted({name for _, name in _sight(after, me) - _sight(before, me)})
        saved = bool(found) and not preview
        if saved:
            await save(tx, editor.actor, row, row.declared, managed, found, editor.owns)
            await flag_self_grant(tx, editor, opened)
    return Effect(
        version=row.version + saved,
        saved=saved,
        changes=[*(one.words for one in found), *reopened],
        teams=_shifts(
            (name, _of_team(before, name), _of_team(after, name)) for name in _teams(before, after)
        ),
        people=_shifts((p.label, _of_person(before, p), _of_person(after, p)) for p in everyone),
        self_granted=opened,
    )


async def lock_walls(tx: Tx, editor: Principal) -> tuple[Any, Principal]:
    """The walls as they stand, and the editor with what those still give them.

    A replica's copy can be a second old, which is long enough for two admins to shut each other out.
    """
    await tx.lock("walls")
    row = await stored(tx)
    if row.version == editor.tenant.version:
        return row, editor
    rights = Walls.from_row(row).rights((await people.find(tx, editor.id)).identity())
    if rights is None:
        raise Denied("You have just lost your place in this tenant.")
    return row, replace(
        editor, roles=editor.roles & rights.roles, owns=tuple(sorted(rights.owns & set(editor.owns)))
    )


async def flag_self_grant(tx: Tx, admin: Principal, opened: list[str]) -> None:
    """A role reads no notes. Whoever uses one to let themselves read is pointed out on the ledger."""
    ids = (await stored(tx)).partition_ids if opened else {}
    for name in opened:
        tx.record(Entry(Action.WALL_SELF_GRANTED, admin.actor, partition=ids[name]))


def _require_manager(person: Principal, to: str) -> None:
    person.require_person(to)
    if not person.owns:
        person.require_role(Role.ADMIN, to)


async def _refuse_harm(tx: Tx, before: TenantConfig, after: TenantConfig, ids: dict[str, str]) -> None:
    if before.admins != after.admins and after.admins.model_copy(update={"provider": None}) == Selector():
        raise Invalid("That would leave the tenant with no admin. Name at least one group or person.")
    for name in sorted(before.partitions.keys() - after.partitions.keys(), key=ids.__getitem__):
        await tx.lock_partitions(ids[name])
        if await tx.scalar(_OPEN, partition=ids[name]):
            raise Conflict(
                f"`{name}` still holds Memory or waiting notes. "
                "Move them, or take away its grants to close it."
            )


async def _reopened(tx: Tx, before: TenantConfig, after: TenantConfig, ids: dict[str, str]) -> list[str]:
    """A partition is known by its name, so a name that is used again brings its old notes back."""
    names = sorted(ids.keys() & after.partitions.keys() - before.partitions.keys())
    counts = {name: await tx.scalar(_ANY, partition=ids[name]) for name in names}
    return [
        f"reopen the notes that {name} held before ({count:,})" for name, count in counts.items() if count
    ]


def _as_if(row: Any, managed: Document) -> Walls:
    ids = {name: name for name in in_force(row.declared, managed).partitions} | row.partition_ids
    return Walls.from_row(SimpleNamespace(**{**row._mapping, "managed": managed, "partition_ids": ids}))


def _cell(viewer: Principal, config: TenantConfig, stated: Document, team: str, partition: str) -> Cell:
    rights = implied({right for right in RIGHTS if partition in getattr(config.teams[team], right)})
    given = stated.get("teams", {}).get(team, {})
    from_file = implied({right for right in RIGHTS if partition in given.get(right, ())})
    may_add = "teams" not in stated or partition in viewer.owns
    return Cell(frozenset(rights), frozenset(from_file), may_add, may_remove=bool(rights - from_file))


def _paths(document: Document, prefix: str = "") -> list[str]:
    nested = (_paths(value, f"{prefix}{key}.") for key, value in document.items() if isinstance(value, dict))
    return [*(f"{prefix}{key}" for key in document), *(path for paths in nested for path in paths)]


def _concerns(path: str, partitions: list[str]) -> bool:
    section, _, rest = path.partition(".")
    return section in ("teams", "partitions") and (
        not rest or section == "teams" or rest.split(".")[0] in partitions
    )


def _teams(*walls: Walls) -> list[str]:
    return sorted({name for each in walls for name in each.config.teams})


def _of_team(walls: Walls, name: str) -> set[str]:
    team = walls.config.teams.get(name)
    granted = {(right, partition) for right in RIGHTS for partition in getattr(team, right, ())}
    return {f"{each} {partition}" for right, partition in granted for each in (right, "read")}


def _sight(walls: Walls, person: Person) -> set[tuple[str, str]]:
    """The rights that show text: `read` shows Memory, and `keep` what waits."""
    rights = walls.rights(person.identity())
    return {(right, name) for right in ("read", "keep") for name in getattr(rights, right, ())}


def _of_person(walls: Walls, person: Person) -> set[str]:
    if (rights := walls.rights(person.identity())) is None:
        return set()
    held = {f"{right} {partition}" for right in (*RIGHTS, "owns") for partition in getattr(rights, right)}
    return held | {f"role {role}" for role in rights.roles}


def _shifts(states: Iterable[tuple[str, set[str], set[str]]]) -> list[Shift]:
    return [
        Shift(who, tuple(sorted(new - old)), tuple(sorted(old - new)))
        for who, old, new in states
        if old != new
    ]
