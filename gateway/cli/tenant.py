"""Commands about the tenant as a whole: its settings, its people, and what each can reach."""

import json
from collections import defaultdict
from typing import Annotated, Any

import typer

from gateway.cli.output import AsJson, example, group, one_line, print_json, say, table
from gateway.cli.walls import DryRun, change, chosen
from gateway.client.api import Api
from tenants.errors import Invalid

app = typer.Typer()
tenant = group(app, "tenant", "Show and set a tenant.", "keepgate tenant show")

_ROLES = ("admins", "auditors", "privacy")


@tenant.command("ls", epilog=example("keepgate tenant ls"))
def list_tenants(as_json: AsJson = False) -> None:
    """List the tenants in which you have a place."""
    found = Api.from_environment().tenants()
    return print_json(found) if as_json else table(["TENANT", "NAME"], ([t["id"], t["name"]] for t in found))


@tenant.command(epilog=example("keepgate tenant show"))
def show(as_json: AsJson = False) -> None:
    """Show the roles and settings, and which of them the configuration file sets."""
    walls = Api.from_environment().get("/walls")
    if as_json:
        return print_json(walls)
    settings = dict(walls["settings"])
    for part in ("limits", "upkeep"):
        settings |= {f"{part}.{name}": value for name, value in settings.pop(part, {}).items()}
    filed = {*walls["from_file"]}
    filed |= {key for key in settings if key.startswith("upkeep.") and "upkeep" in filed}
    gates = settings.pop("gates", {})
    settings |= {f"gates.{name}": f"{gate['class']}:{gate['level']}" for name, gate in gates.items()}
    rows = (
        [key, _spelled(key, value), "the file" if key in filed else "admins"]
        for key, value in settings.items()
    )
    return table(["SETTING", "VALUE", "SET BY"], rows)


def _spelled(key: str, value: Any) -> str:
    return (
        chosen(value)
        if key in _ROLES
        else (", ".join(value) if isinstance(value, list) else "" if value is None else str(value)) or "-"
    )


@tenant.command(
    "set",
    epilog=example(
        "keepgate tenant set time_zone=Europe/Berlin limits.lapse_days=14 auditors.groups=compliance"
    ),
)
def set_settings(
    pairs: Annotated[list[str], typer.Argument(metavar="KEY=VALUE", help="A list takes commas.")],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Change settings that the configuration file leaves to admins."""
    now = Api.from_environment().get("/walls")["settings"]
    settings: dict[str, Any] = {}
    for pair in pairs:
        path, equals, value = pair.partition("=")
        key, _, inner = path.partition(".")
        if not equals or isinstance(now.get(key), dict) != bool(inner):
            raise Invalid(
                f"{json.dumps(pair)} is not KEY=VALUE. "
                "`keepgate tenant show` lists the keys; a role takes .groups or .people."
            )
        settings[key] = settings.get(key, now[key]) | {inner: value} if inner else value
    change({"settings": settings}, dry_run, as_json)


@tenant.command(epilog=example("keepgate tenant people --search dana"))
def people(
    search: Annotated[str, typer.Option(help="Part of a name or address.")] = "", as_json: AsJson = False
) -> None:
    """List the people and workloads that have called."""
    found = Api.from_environment().items("/people", "people", search=search)
    if as_json:
        return print_json(found)
    rows = (
        [
            p["id"],
            p["name"],
            p["subject"],
            ",".join(p["teams"]) or "-",
            ",".join(p["roles"]) or "-",
            "suspended" * p["suspended"],
        ]
        for p in found
    )
    return table(["ID", "NAME", "SUBJECT", "TEAMS", "ROLES", ""], rows)


@tenant.command(epilog=example("keepgate tenant reach dana"))
def reach(
    who: Annotated[str | None, typer.Argument(help="An id, name, address or subject. Default: you.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what someone can reach, and why."""
    found = Api.from_environment().get("/reach", who=who)
    if as_json:
        return print_json(found)
    say(one_line(f"{found['name']}, in groups: {', '.join(found['groups']) or 'none'}"))
    if found["suspended"]:
        say("Suspended: none of this applies until they are reinstated.")
    rights = defaultdict(list)
    for reason in found["reasons"]:
        rights[reason["partition"] or "(tenant)", f"{reason['through']}, {reason['matched']}"].append(
            reason["right"]
        )
    return table(
        ["WHERE", "MAY", "BECAUSE"], ([where, ", ".join(may), why] for (where, why), may in rights.items())
    )
