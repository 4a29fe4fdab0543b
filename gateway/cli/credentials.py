"""Commands that make, list and end credentials."""

from typing import Annotated, Any

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.options import Project, partitions_option
from gateway.cli.output import AsJson, example, group, one_line, print_json, say, table, warn
from gateway.client.api import Api, segment
from tenants.errors import Invalid

app = typer.Typer()
key = group(app, "key", "Keys for agents that have no browser.", "keepgate key ls")


def _day(time: str | None) -> str:
    return time[:10] if time else "-"


@key.command(
    epilog=example(
        "keepgate key create laptop", "keepgate key create nightly --workload --write ops --expires 30d"
    )
)
def create(
    name: Annotated[str, typer.Argument(help="The agent's name, which the key pins.")],
    workload: Annotated[
        bool, typer.Option("--workload", help="For a job with no person. Admins only.")
    ] = False,
    read: Annotated[
        list[str] | None, partitions_option(about="Partitions to read. Default: all of yours.")
    ] = None,
    write: Annotated[list[str] | None, partitions_option(about="Partitions to stage in.")] = None,
    project: Project = None,
    expires: Annotated[str, typer.Option(help="How long it lasts, up to 366d.")] = "90d",
    as_json: AsJson = False,
) -> None:
    """Make a key, and print it this once."""
    walls = {"read": read, "write": write, "project": project}
    made = Api.from_environment().post(
        "/keys", {"name": name, "workload": workload, "expires": expires, **walls}
    )
    if as_json:
        return print_json(made)
    print(made["token"])
    return warn(
        f"That is {made['key']['id']}, good until {_day(made['key']['expires_at'])}. "
        "It cannot be shown again."
    )


@key.command("ls", epilog=example("keepgate key ls --ended"))
def list_keys(
    ended: Annotated[bool, typer.Option("--ended", help="Also expired and revoked ones.")] = False,
    as_json: AsJson = False,
) -> None:
    """List your keys, or as an admin everyone's."""
    found = Api.from_environment().get("/keys", ended=ended)
    if as_json:
        return print_json(found)
    return table(["ID", "AGENT", "FOR", "READ", "WRITE", "LAST USED", "ENDS"], map(_key_row, found))


def _key_row(k: dict[str, Any]) -> list[str]:
    walls = [
        "(its person's)" if k[right] is None else ",".join(k[right]) or "-" for right in ("read", "write")
    ]
    ends = "revoked" if k["revoked_at"] else _day(k["expires_at"]) if k["live"] else "expired"
    return [
        k["id"],
        k["agent"],
        f"a workload, by {k['maker']}" if k["workload"] else k["maker"],
        *walls,
        _day(k["used_at"]),
        ends,
    ]


@key.command("revoke", epilog=example("keepgate key revoke key_3fa94c01b2d7"))
def revoke_key(
    key_id: Annotated[str, typer.Argument(metavar="ID")], sure: Sure = False, as_json: AsJson = False
) -> None:
    """End a key for good."""
    api = Api.from_environment()
    confirm(f"Revoke {one_line(key_id)} for good?", sure)
    ended = api.call("DELETE", f"/keys/{segment(key_id)}")
    return print_json(ended) if as_json else say(f"Revoked {ended['id']} ({ended['agent']}).")


@app.command(epilog=example("keepgate agents"))
def agents(as_json: AsJson = False) -> None:
    """List the clients that you have signed in."""
    found = Api.from_environment().get("/agents")
    if as_json:
        return print_json(found)
    rows = ([a["grant_id"], a["client_name"], _day(a["connected_at"]), _day(a["used_at"])] for a in found)
    return table(["ID", "CLIENT", "CONNECTED", "LAST USED"], rows)


@app.command(
    epilog=example(
        "keepgate revoke key_3fa94c01b2d7",
        "keepgate revoke --person dana",
        "keepgate revoke --person dana --undo",
    )
)
def revoke(
    what: Annotated[str | None, typer.Argument(metavar="ID", help="From `key ls` or `agents`.")] = None,
    person: Annotated[
        str | None, typer.Option(metavar="WHO", help="Suspend every credential of theirs.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="With --person: reinstate them.")] = False,
    sure: Sure = False,
    as_json: AsJson = False,
) -> None:
    """End a key or a connected agent, or suspend a person. It holds everywhere within seconds."""
    if bool(what) == bool(person) or (undo and not person):
        raise Invalid("Give the id of a key or a connected agent, or --person. Only --person can be undone.")
    if what and what.startswith("key_"):
        return revoke_key(what, sure, as_json)
    api = Api.from_environment()
    if person:
        confirm(f"Suspend {one_line(person)}?", sure or undo)
        result = api.call("DELETE" if undo else "PUT", f"/suspensions/{segment(person)}")
        said = f"{result['name']} is {'suspended' if result['suspended'] else 'reinstated'}."
    else:
        confirm(f"Disconnect {one_line(what)}?", sure)
        result = api.call("DELETE", f"/agents/{segment(what or '')}")
        said = f"Disconnected {result['client_name']}."
    return print_json(result) if as_json else say(one_line(said))
