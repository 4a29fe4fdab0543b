"""Commands for the platform team, which reach the database and the volume themselves."""

import asyncio
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.direct import Data, Only, chosen_tenants, in_vault, settings_of
from gateway.cli.output import AsJson, example, one_line, print_json, progress, say, warn
from gateway.plurals import count
from tenants.errors import Invalid, Misconfigured

if TYPE_CHECKING:
    from tenants.upkeep.findings import Report
    from tenants.vault import Vault

app = typer.Typer()


@app.command(epilog=example("keepgate serve --port 8787"))
def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on. Default: KEEPGATE_HOST.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65_535, help="Default: KEEPGATE_PORT, or 8787.")
    ] = None,
    data: Data = None,
) -> None:
    """Run a gateway, configured by KEEPGATE_* settings."""
    from gateway.serving import start

    with settings_of(data) as settings:
        start.serve(settings.model_copy(update={k: v for k, v in {"host": host, "port": port}.items() if v}))


@app.command(
    epilog=example("KEEPGATE_MIGRATION_DATABASE_URL=postgresql://owner@db/keepgate keepgate migrate")
)
def migrate(data: Data = None, as_json: AsJson = False) -> None:
    """Create or upgrade the tables, and grant the gateway its rights."""
    from gateway import installation
    from tenants.schema import REVISION

    with settings_of(data) as settings:
        role = asyncio.run(installation.migrate(settings))
    if as_json:
        print_json({"revision": REVISION, "role": role})
    else:
        say("The schema is up to date." + (f" The role {role} can serve it." if role else ""))
    if role is None:
        warn("KEEPGATE_DATABASE_URL is not set, so no role was given rights. Set it and run this again.")


@app.command(epilog=example("keepgate apply keepgate.yaml --dry-run"))
def apply(
    file: Annotated[
        Path | None, typer.Argument(help="The configuration file. Default: KEEPGATE_CONFIG.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")
    ] = False,
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Bring tenants, teams and walls in line with a configuration file."""
    from tenants.directory import apply as applying
    from tenants.directory.config_file import read_config
    from tenants.directory.roster import Roster

    async def work(vault: "Vault") -> tuple[dict[str, list[str]], list[str]]:
        changes = await applying.apply(vault, config, dry_run=dry_run)
        return changes, sorted((await Roster(vault).current()).keys() - changes.keys())

    with settings_of(data) as settings:
        if not (path := file or settings.config):
            raise Invalid("Name the configuration file, or set KEEPGATE_CONFIG.")
        config = read_config(path)
        changes, others = in_vault(settings, work, database_only=True)
    if as_json:
        return print_json({"dry_run": dry_run, "changes": changes, "not_in_file": others})
    for tenant, lines in changes.items():
        for line in lines or ["no change"]:
            say(f"{tenant}: {line}")
    if others:
        names = ", ".join(others[:5]) + (f" and {len(others) - 5:,} more" if len(others) > 5 else "")
        say(f"Not in this file, so left with the grants that they have: {names}.")
    if dry_run:
        say("This was a dry run: nothing was changed.")
    return None


@app.command(epilog=example("umask 077 && keepgate keygen > secret.key", "keepgate keygen --data ./memory"))
def keygen(data: Data = None, as_json: AsJson = False) -> None:
    """Print a new value for KEEPGATE_SECRET_KEY.

    With --data it is also added to that gateway's keys, as the first step of a rotation.
    """
    from gateway.local.data import LocalData
    from tenants.keyring import new_secret

    if data is None:
        key = new_secret()
    else:
        local = LocalData(data.expanduser().absolute())
        key = local.add_key()
        warn(f"It is the last line of {local.key_file}. The key on the first line seals and signs.")
    return print_json({"secret_key": key}) if as_json else print(key)


@app.command(epilog=example("keepgate fsck --repair"))
def fsck(
    repair: Annotated[
        bool, typer.Option("--repair", help="Rewrite files from the database. Hand edits are staged first.")
    ] = False,
    tenant: Only = None,
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Check that the ledger, the notes, the index and the files agree."""
    with settings_of(data) as settings:
        try:
            reports = in_vault(settings, partial(_check, tenant, repair))
        except OSError as error:
            raise Misconfigured(f"Cannot use the volume: {error}.") from None
    clean = all(report.clean for report in reports)
    if as_json:
        print_json({"clean": clean, "tenants": [{"clean": r.clean, **asdict(r)} for r in reports]})
    else:
        for report in reports:
            _print_report(report)
        say("Clean." if clean else _way_out(reports))
    raise typer.Exit(0 if clean else 1)


async def _check(only: str | None, mend: bool, vault: "Vault") -> list["Report"]:
    from tenants.directory.roster import Roster
    from tenants.upkeep.fsck import check
    from tenants.upkeep.repair import repair

    roster, reports = Roster(vault), []
    for name in await chosen_tenants(roster, only):
        with progress(f"Checking {name}", None) as done:
            reports.append(await check(vault, (await roster.current())[name].tenant, done))
            if mend:
                await repair(vault, (await roster.current(0))[name].tenant, reports[-1])
    return reports


def _print_report(report: "Report") -> None:
    due = f", {count(report.files_due, 'file')} still to be written" if report.files_due else ""
    say(f"{report.tenant}: {count(report.notes, 'note')}, {count(report.entries, 'entry', 'entries')}{due}")
    for finding in report.findings:
        where = finding.path or finding.handle or f"the {finding.fault}"
        repaired = f" Repaired: {finding.repaired}." if finding.repaired else ""
        say(one_line(f"  {finding.fault}: {where}: {finding.detail}.{repaired}"))


def _way_out(reports: list["Report"]) -> str:
    left = [finding for report in reports for finding in report.findings if not finding.repaired]
    if any(finding.fault in ("ledger", "note") for finding in left):
        return (
            f"{count(len(left), 'fault')}. "
            "The database was changed outside the gateway, which --repair cannot undo: "
            "restore it from a backup."
        )
    return (
        f"{count(len(left), 'fault')}. "
        "Run `keepgate fsck --repair`, which stages any text added by hand before it mends a file."
    )
