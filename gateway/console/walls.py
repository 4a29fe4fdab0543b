"""The Walls pages: the grid, partitions, teams and settings, and the preview before each change."""

from collections import defaultdict
from collections.abc import Iterable

from starlette.responses import Response

from gateway.console import walls_forms
from gateway.console.entrance import action, page
from gateway.console.visit import Visit
from tenants import inputs
from tenants.directory import manage, webhook_secrets
from tenants.directory.config import PartitionConfig, Team
from tenants.directory.edits import Edit
from tenants.directory.manage import Shift
from tenants.directory.ownership import RIGHTS
from tenants.errors import NotFound
from tenants.principal import Role

# Where the person lands after saving each form.
_LISTS = {"partition": "/walls/partitions", "team": "/walls/teams", "settings": "/walls/settings"}


async def grid(visit: Visit) -> Response:
    walls = await manage.overview(visit.vault, visit.who)
    editable = any(cell.may_add or cell.may_remove for row in walls.grid.values() for cell in row.values())
    return await visit.render("walls.html", walls=walls, editable=editable)


async def partitions(visit: Visit) -> Response:
    return await visit.render("walls_partitions.html", walls=await manage.overview(visit.vault, visit.who))


async def partition(visit: Visit) -> Response:
    name = visit.param("name")
    walls = await (manage.overview(visit.vault, visit.who) if name else _whole(visit))
    if name and name not in walls.config.partitions:
        raise NotFound(f"You manage no partition `{inputs.shown(name)}`.")
    shown = walls.config.partitions.get(name, PartitionConfig())
    return await visit.render("walls_partition.html", walls=walls, name=name, partition=shown)


async def teams(visit: Visit) -> Response:
    return await visit.render("walls_teams.html", walls=await _whole(visit))


async def team(visit: Visit) -> Response:
    name, walls = visit.param("name"), await _whole(visit)
    if name and name not in walls.config.teams:
        raise NotFound(f"There is no team `{inputs.shown(name)}`.")
    shown = walls.config.teams.get(name, Team())
    return await visit.render("walls_team.html", walls=walls, name=name, team=shown)


async def signing_secret(visit: Visit) -> Response:
    secret = await webhook_secrets.show(visit.vault, visit.who, visit.param("name"))
    return await visit.render("walls_secret.html", name=visit.param("name"), secret=secret)


async def settings(visit: Visit) -> Response:
    return await visit.render("walls_settings.html", walls=await _whole(visit))


async def preview(visit: Visit) -> Response:
    edit = walls_forms.edit_of(visit)
    effect = await manage.change(visit.vault, visit.who, edit, preview=True)
    return await visit.render(
        "walls_preview.html",
        effect=effect,
        teams=_alike(effect.teams),
        people=_alike(effect.people),
        by_place=_by_place,
        edit=edit.model_dump_json(exclude_unset=True),
        form=visit.field("form"),
        back=_list_of(visit),
    )


async def save(visit: Visit) -> Response:
    effect = await manage.change(visit.vault, visit.who, inputs.parse(Edit, visit.field("edit")))
    # So that the editor's own next page is drawn under the new walls.
    await visit.runtime.roster.current(max_age=0)
    said = "Saved. The change holds on every connection within 5 seconds."
    return visit.redirect(_list_of(visit), said if effect.saved else "There was nothing to change.")


async def _whole(visit: Visit) -> manage.Overview:
    """An owner's overview has defaults in place of what they may not see, which a page would show as fact."""
    visit.who.require_role(Role.ADMIN, "see this page")
    return await manage.overview(visit.vault, visit.who)


def _list_of(visit: Visit) -> str:
    return visit.at(_LISTS.get(visit.field("form"), "/walls"))


def _alike(shifts: list[Shift]) -> list[tuple[list[str], Shift]]:
    """Those whom a change treats the same, together."""
    names = defaultdict(list)
    for shift in shifts:
        names[Shift("", shift.gains, shift.loses)].append(shift.who)
    return [(who, shift) for shift, who in names.items()]


def _by_place(held: Iterable[str]) -> list[str]:
    """`read dev` and `write dev` are said as `read, write in dev`."""
    rights, others = defaultdict(list), []
    for right, _, place in (each.partition(" ") for each in held):
        if right in RIGHTS:
            rights[place].append(right)
        else:
            others.append(f"the {place} role" if right == "role" else f"ownership of {place}")
    return others + [
        f"{', '.join(sorted(given, key=RIGHTS.index))} in {place}" for place, given in sorted(rights.items())
    ]


routes = [
    page("/walls", grid),
    page("/walls/partitions", partitions),
    page("/walls/new-partition", partition),
    page("/walls/partitions/{name}", partition),
    page("/walls/teams", teams),
    page("/walls/new-team", team),
    page("/walls/teams/{name}", team),
    page("/walls/teams/{name}/secret", signing_secret),
    page("/walls/settings", settings),
    action("/walls/preview", preview),
    action("/walls/save", save),
]
