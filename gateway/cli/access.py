"""`keepgate access export`, for an auditor."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.output import AsJson, example, group, print_json, progress, say, table, warn
from gateway.client.api import Api
from gateway.client.whole_files import ORDINARY, replacing
from gateway.plurals import count
from tenants.errors import Invalid

app = typer.Typer()
access = group(app, "access", "See who could reach what, and why.", "keepgate access export")


@access.command(
    epilog=example(
        "keepgate access export",
        "keepgate access export --as-of '31 March 2026' --out q1.csv",
        "keepgate access export --as-of '2026-03-01 14:30' --json",
    )
)
def export(
    as_of: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="In the tenant's zone. A day alone means its end. Default: now."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a new .csv or .json file.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with a row for each reason.")] = False,
    as_json: AsJson = False,
) -> None:
    """Each person, workload and key, with their rights at that time and what gave them."""
    from tenants.access.report import sheet

    if as_csv and as_json:
        raise Invalid("Give --csv or --json, not both.")
    if out:
        as_csv = _is_csv(out, as_csv, as_json)
    with progress("Reading the ledger", None):
        found = Api.from_environment().post("/access/exports", {"as_of": as_of})
    rows = sheet(found["as_of"], found["holders"])
    if out:
        # Half a list would pass for a whole one.
        with replacing(out, ORDINARY) as file:
            file.writelines(
                text.encode() for text in (rows if as_csv else [json.dumps(found, indent=2), "\n"])
            )
        warn(f"Wrote the access of {count(len(found['holders']), 'holder')} as of {found['as_of']} to {out}.")
    elif as_csv:
        # As bytes, so that neither the terminal's encoding nor Windows' line ends change the file.
        sys.stdout.buffer.writelines(text.encode() for text in rows)
    elif as_json:
        print_json(found)
    else:
        say(f"Access to {found['tenant']} as of {found['as_of']}. --csv and --json give each right's reason.")
        table(
            ["WHO", "KIND", "READ", "WRITE", "KEEP", "ROLES", "THROUGH", "NOTE"], map(_row, found["holders"])
        )


def _is_csv(out: Path, as_csv: bool, as_json: bool) -> bool:
    if out.exists():
        raise Invalid(f"{out} exists already. Name a new file.")
    if not (as_csv or as_json or out.suffix.lower() in (".csv", ".json")):
        raise Invalid("End --out in .csv or .json, or add --csv or --json.")
    return as_csv or (not as_json and out.suffix.lower() == ".csv")


def _row(holder: dict[str, Any]) -> list[object]:
    roles = [*holder["roles"], *(f"owner of {name}" for name in holder["own"])]
    teams = sorted({f"team {reason['team']}" for reason in holder["reasons"] if reason["team"]})
    suspension = holder["suspension"]
    notes = [
        *([f"{suspension['who']} is suspended"] if suspension else []),
        *(f"{name} is frozen for agents" for name in holder["frozen"]),
        *([f"expires {holder['expires'][:10]}"] if holder["expires"] else []),
    ]
    lists = (holder["read"], holder["write"], holder["keep"], roles, teams)
    name = f"{holder['acts_for']} ({holder['name']})" if holder["acts_for"] else holder["name"]
    return [name, holder["kind"], *(", ".join(names) or "-" for names in lists), "; ".join(notes)]
