"""Commands that set teams and partitions. Each is one edit of the walls, which can be previewed."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.options import split
from gateway.cli.output import AsJson, example, group, one_line, print_json, say, table, warn
from gateway.client.api import Api, segment

app = typer.Typer()
team = group(app, "team", "List and set teams.", "keepgate team ls")
partition = group(app, "partition", "List and set partitions.", "keepgate partition ls")

RIGHTS = ("read", "write", "keep")

Name = Annotated[str, typer.Argument(metavar="NAME")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Say who would gain or lose what, and change nothing.")
]


def _list_of(what: str) -> Any:
    return typer.Option(help=f'{what}, with commas. It replaces the list; "" empties it.')


def _given(**fields: Any) -> dict[str, Any]:
    return {
        name: split(value) if isinstance(value, list) else value
        for name, value in fields.items()
        if value is not None
    }


def change(
    edit: dict[str, Any], dry_run: bool, as_json: bool, *, ask: str | None = None, sure: bool = False
) -> None:
    api = Api.from_environment()
    previewed = False
    if ask and not dry_run and not sure:
        preview = api.call("PATCH", "/walls", edit, dry_run=True)
        _print_effect(preview, warn)
        confirm(ask, sure)
        edit, previewed = edit | {"version": preview["version"]}, True
    effect = api.call("PATCH", "/walls", edit, dry_run=dry_run)
    if as_json:
        return print_json(effect)
    if not previewed:
        _print_effect(effect, say)
    return say(
        "Saved." if effect["saved"] else "This was a dry run." if effect["changes"] else "Nothing to change."
    )


def _print_effect(effect: dict[str, Any], show: Callable[[str], None]) -> None:
    for words in effect["changes"]:
        show(one_line(words))
    for kind, shifts in (("team ", effect["teams"]), ("", effect["people"])):
        for shift in shifts:
            parts = [f"{verb} {', '.join(shift[verb])}" for verb in ("gains", "loses") if shift[verb]]
            show(one_line(f"  {kind}{shift['who']} {'; '.join(parts)}"))
    if effect["self_granted"]:
        show(
            f"You open {', '.join(effect['self_granted'])} to yourself, "
            "which the ledger points out to auditors."
        )


def chosen(selector: dict[str, Any]) -> str:
    names = (
        ["everyone"] * selector["everyone"] + [f"group {g}" for g in selector["groups"]] + selector["people"]
    )
    return ", ".join(names) + (f" (at {selector['provider']})" if selector["provider"] else "") or "-"


@team.command("ls", epilog=example("keepgate team ls"))
def list_teams(as_json: AsJson = False) -> None:
    """List the teams, with who is in each and what it may do."""
    teams = Api.from_environment().get("/walls")["teams"]
    if as_json:
        return print_json(teams)
    rows = (
        [name, chosen(t), *(",".join(t[r]) or "-" for r in RIGHTS), t["webhook"] or "-"]
        for name, t in sorted(teams.items())
    )
    return table(["TEAM", "MEMBERS", "READ", "WRITE", "KEEP", "WEBHOOK"], rows)


@team.command(
    "set", epilog=example("keepgate team set backend --groups backend --write dev,shared --keep dev")
)
def set_team(
    name: Name,
    groups: Annotated[list[str] | None, _list_of("The provider's groups")] = None,
    people: Annotated[list[str] | None, _list_of("Subjects or verified addresses")] = None,
    everyone: Annotated[bool | None, typer.Option("--everyone/--not-everyone", help="Every member.")] = None,
    provider: Annotated[str | None, typer.Option(help="Whose groups and people these are.")] = None,
    read: Annotated[list[str] | None, _list_of("Partitions to read")] = None,
    write: Annotated[list[str] | None, _list_of("Partitions to stage in")] = None,
    keep: Annotated[list[str] | None, _list_of("Partitions to review")] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help='Where digests go; "" removes it.')
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Add a team, or change what you name of one."""
    members = _given(groups=groups, people=people, everyone=everyone, provider=provider)
    change(
        {"teams": {name: members | _given(read=read, write=write, keep=keep, webhook=webhook)}},
        dry_run,
        as_json,
    )


@team.command("rm", epilog=example("keepgate team rm contractors"))
def remove_team(name: Name, dry_run: DryRun = False, sure: Sure = False, as_json: AsJson = False) -> None:
    """Remove a team. Its notes stay."""
    change({"teams": {name: None}}, dry_run, as_json, ask=f"Remove team {one_line(name)}?", sure=sure)


@team.command("webhook-secret", epilog=example("keepgate team webhook-secret backend"))
def webhook_secret(name: Name, as_json: AsJson = False) -> None:
    """Print the secret with which a receiver checks the team's digests."""
    found = Api.from_environment().get(f"/teams/{segment(name)}/webhook-secret")
    return print_json(found) if as_json else say(found["secret"])


@partition.command("ls", epilog=example("keepgate partition ls"))
def list_partitions(as_json: AsJson = False) -> None:
    """List the partitions that you manage."""
    walls = Api.from_environment().get("/walls")
    if as_json:
        return print_json(walls["partitions"])
    rows = []
    for name, p in sorted(walls["partitions"].items()):
        keepers = ",".join(sorted(n for n, t in walls["teams"].items() if name in t["keep"])) or "-"
        rows.append(
            [name, p["approval"], keepers, chosen(p["owners"]), ",".join(p["stores"]), p["description"]]
        )
    return table(["PARTITION", "APPROVAL", "KEEPERS", "OWNERS", "STORES", "DESCRIPTION"], rows)


@partition.command(
    "set", epilog=example("keepgate partition set legal --stores contracts --approval second-person")
)
def set_partition(
    name: Name,
    stores: Annotated[list[str] | None, _list_of("Its folders")] = None,
    approval: Annotated[str | None, typer.Option(help="chat, verified or second-person.")] = None,
    description: Annotated[str | None, typer.Option(help="Agents read it to file well.")] = None,
    owner_groups: Annotated[list[str] | None, _list_of("Groups that own it")] = None,
    owner_people: Annotated[list[str] | None, _list_of("People who own it")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Add a partition, or change what you name of one."""
    now = Api.from_environment().get("/walls")["partitions"].get(name, {})
    fields = _given(approval=approval, description=description)
    if stores is not None:
        fields["stores"] = {store: now.get("stores", {}).get(store, "") for store in split(stores)}
    if owners := _given(groups=owner_groups, people=owner_people):
        fields["owners"] = now.get("owners", {}) | owners
    change({"partitions": {name: fields}}, dry_run, as_json)


@partition.command(
    epilog=example(
        "keepgate partition grant dev backend write,keep", "keepgate partition grant dev sales none"
    )
)
def grant(
    name: Name,
    team: Annotated[str, typer.Argument()],
    rights: Annotated[str, typer.Argument(help="Any of read, write and keep with commas, or none.")],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Set all that one team may do in a partition."""
    change({"grants": {name: {team: [] if rights == "none" else split([rights])}}}, dry_run, as_json)


@partition.command("rm", epilog=example("keepgate partition rm scratch"))
def remove_partition(
    name: Name, dry_run: DryRun = False, sure: Sure = False, as_json: AsJson = False
) -> None:
    """Remove a partition that holds no Memory."""
    change(
        {"partitions": {name: None}}, dry_run, as_json, ask=f"Remove partition {one_line(name)}?", sure=sure
    )
