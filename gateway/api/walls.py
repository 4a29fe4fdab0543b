"""Routes for admins and a partition's owners: the walls, and who can reach what."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from gateway.api.callers import Calling, Running
from gateway.api.paging import ByName
from tenants.directory import manage, reach, webhook_secrets
from tenants.directory.edits import SETTINGS, Edit
from tenants.inputs import Name

router = APIRouter(tags=["walls"])


class WallsView(TypedDict):
    version: int
    # As in the configuration file. An owner who is no admin gets their own partitions, and no settings.
    partitions: dict[str, dict[str, Any]]
    teams: dict[str, dict[str, Any]]
    settings: dict[str, Any]
    # The dotted paths that the configuration file states, which cannot be changed here.
    from_file: list[str]


class MemberView(TypedDict):
    id: str
    name: str
    provider: str
    subject: str
    email: str | None
    workload: bool
    groups: list[str]
    teams: list[str]
    roles: list[str]
    suspended: bool


class People(TypedDict):
    people: list[MemberView]
    next_cursor: str | None


class ReachView(MemberView):
    reasons: list[reach.Because]


class SigningSecret(TypedDict):
    secret: str


@router.get("/walls")
async def show_walls(caller: Calling, runtime: Running) -> WallsView:
    """Partitions, teams, roles and settings, as they are in force. A webhook shows only its host."""
    found = await manage.overview(runtime.vault, caller)
    whole = found.config.model_dump(mode="json")
    return {
        "version": found.version,
        "partitions": whole["partitions"],
        "teams": whole["teams"],
        "settings": {key: whole[key] for key in SETTINGS} if found.is_admin else {},
        "from_file": sorted(found.from_file),
    }


@router.patch("/walls")
async def change_walls(edit: Edit, caller: Calling, runtime: Running, dry_run: bool = False) -> manage.Effect:
    """Change the walls, and say who gains or loses what. With `dry_run`, only say it."""
    effect = await manage.change(runtime.vault, caller, edit, preview=dry_run)
    # So that the caller's own next call meets them.
    await runtime.roster.current(max_age=0)
    return effect


@router.get("/teams/{team}/webhook-secret")
async def webhook_secret(team: Name, caller: Calling, runtime: Running) -> SigningSecret:
    """The secret with which a receiver checks a team's digests, as Standard Webhooks describes."""
    return {"secret": await webhook_secrets.show(runtime.vault, caller, team)}


@router.get("/people")
async def list_people(asked: Annotated[ByName, Query()], caller: Calling, runtime: Running) -> People:
    """The people and workloads that have called this tenant, by name."""
    found = await reach.members(runtime.vault, caller, asked.search, asked.cursor, asked.limit + 1)
    page = found[: asked.limit]
    cursor = page[-1].person.sort_key if len(found) > asked.limit else None
    return {"people": [_member(member) for member in page], "next_cursor": cursor}


@router.get("/reach")
async def show_reach(caller: Calling, runtime: Running, who: Name | None = None) -> ReachView:
    """What someone can reach, and why. `who` is an id, name, address or subject; without it, the caller."""
    found = await reach.reach(runtime.vault, caller, who)
    return {**_member(found.member), "reasons": found.reasons}


@router.put("/suspensions/{who:path}")
async def suspend(who: Name, caller: Calling, runtime: Running) -> MemberView:
    """Stop every credential of someone's in this tenant."""
    return _member(await reach.suspend(runtime.vault, caller, who))


@router.delete("/suspensions/{who:path}")
async def reinstate(who: Name, caller: Calling, runtime: Running) -> MemberView:
    """Undo a suspension."""
    return _member(await reach.suspend(runtime.vault, caller, who, suspended=False))


def _member(member: reach.Member) -> MemberView:
    person = member.person
    return {
        "id": person.id,
        "name": person.label,
        "provider": person.provider,
        "subject": person.subject,
        "email": person.email,
        "workload": person.workload,
        "groups": person.groups,
        "teams": list(member.teams),
        "roles": list(member.roles),
        "suspended": member.suspended,
    }
