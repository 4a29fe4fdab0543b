"""Commands that save an installation and bring it back."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.asking import Sure, confirm
from gateway.cli.direct import Data, Only, in_vault, settings_of
from gateway.cli.output import AsJson, example, one_line, print_json, progress, say, warn
from gateway.plurals import count
from tenants.errors import Invalid

if TYPE_CHECKING:
    from gateway.settings import Settings
    from tenants.backups.restore import Options, Restored
    from tenants.backups.source import Source

app = typer.Typer()


@app.command(epilog=example("keepgate backup --out /backups/ --keep 14"))
def backup(
    out: Annotated[str, typer.Option(metavar="DIR|FILE", help="A folder, or a file such as keepgate.zip.")],
    tenant: Only = None,
    keep: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Then remove all but the newest N in the folder.")
    ] = None,
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Write the database to one archive, while the gateway serves."""
    from tenants.backups.backup import back_up
    from tenants.backups.destination import Destination

    destination = Destination.parse(out, tenant, keep)
    with settings_of(data) as settings, progress("Backing up tenants", None) as done:
        made = in_vault(settings, lambda vault: back_up(vault, destination, tenant, done), database_only=True)
    held = made.manifest.tenants
    if as_json:
        tenants = [
            {"tenant": name, "notes": each.notes, "entries": each.entries, "root": each.root}
            | {"fault": made.faults.get(name)}
            for name, each in held.items()
        ]
        facts = {"format": made.manifest.format, "revision": made.manifest.revision, "tenants": tenants}
        older = {"removed": [*map(str, made.removed)], "spared": [*map(str, made.spared)]}
        print_json({"path": str(made.path), "digest": made.digest, **facts, **older})
    else:
        notes = sum(each.notes for each in held.values())
        say(f"Backed up {count(len(held), 'tenant')} with {count(notes, 'note')} to {made.path}")
        say(f"sha256:{made.digest}")
        if made.removed:
            say(f"Removed {count(len(made.removed), 'older backup')}.")
    if made.spared:
        warn(
            f"keepgate: Left {count(len(made.spared), 'older backup')} past --keep, from "
            f"{made.spared[0].name} back. Each is unreadable, or has a tenant that the newer ones lack "
            "or hold unsound. Restore that tenant, or delete them yourself."
        )
    for name, fault in made.faults.items():
        warn(f"keepgate: {name} cannot be restored from this backup: {fault}. Run `keepgate fsck`.")
    raise typer.Exit(1 if made.faults else 0)


@app.command(
    epilog=example(
        "keepgate restore /backups/keepgate-20260301T020000Z-5d20aa17.zip --tenant acme",
        "keepgate restore /vault/acme --ledger ./audit",
    )
)
def restore(
    source: Annotated[
        Path, typer.Argument(metavar="ARCHIVE", help="A backup, or a vault folder to rebuild from.")
    ],
    tenant: Only = None,
    digest: Annotated[
        str | None, typer.Option(metavar="SHA256", help="Refuse an archive with any other digest.")
    ] = None,
    ledger: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="The vault folder's ledger export, or one for each tenant that is newer."
        ),
    ] = None,
    key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Refuse an export that this verifier key did not sign."),
    ] = None,
    revoke_keys: Annotated[bool, typer.Option("--revoke-keys", help="End every agent key in it.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Destroy another tenant that has the same id.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it whole, and change nothing.")] = False,
    sure: Sure = False,
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Put tenants back as a backup has them, or rebuild one from its files and its ledger."""
    from tenants.backups import archive
    from tenants.backups.exported import Exported
    from tenants.backups.rebuilding import FromVault
    from tenants.backups.restore import Options
    from tenants.backups.unpacking import FromArchive

    if key and not ledger:
        raise Invalid(
            "--key checks a ledger export. Give one with --ledger, or check an archive with --digest."
        )
    if source.is_dir() and (digest or len(ledger or ()) != 1):
        raise Invalid(
            f"{source} is a folder. Name one archive, or for a rebuild from a vault folder give one "
            "ledger export with --ledger and no --digest."
        )
    exports = [Exported.open(folder, key) for folder in ledger or ()]
    options = Options(exports, revoke_keys=revoke_keys, overwrite=overwrite, dry_run=dry_run)
    with ExitStack() as stack:
        origin: Source
        if source.is_dir():
            origin = FromVault.find(source, tenant, exports[0])
        else:
            origin = FromArchive(stack.enter_context(archive.opened(source, digest)), tenant)
        settings = stack.enter_context(settings_of(data, may_be_new=not dry_run))
        restored = asyncio.run(_restore(settings, origin, options, sure))
    if as_json:
        print_json({"dry_run": dry_run, "tenants": [asdict(each) for each in restored]})
    else:
        for each in restored:
            _report(each, dry_run)
        if dry_run:
            say("This was a dry run: nothing was changed.")
    raise typer.Exit(1 if any(each.lost or each.unfinished for each in restored) else 0)


async def _restore(
    settings: "Settings", source: "Source", options: "Options", sure: bool
) -> list["Restored"]:
    from gateway.installation import open_as_owner, open_vault
    from tenants.backups.restore import restore as restore_from

    with ExitStack() as bar:

        def agree(plans: list["Restored"]) -> None:
            bar.close()
            at_stake = [plan for plan in plans if plan.replaces is not None or plan.lost]
            if at_stake and not sure:
                for plan in plans:
                    _describe(plan, warn, "would have")
                confirm(f"Restore {count(len(plans), 'tenant')}?", sure)

        settings.require("database_url", "migration_database_url", "vault_dir", "secret_key")
        async with (
            open_as_owner(settings, make_tables=not options.dry_run) as owner,
            open_vault(settings) as vault,
        ):
            done = bar.enter_context(progress("Checking notes", None))
            return await restore_from(vault, owner, source, options, agree, done)


def _describe(plan: "Restored", tell: Callable[[str], None], verb: str) -> None:
    from tenants.backups.revived import some_of

    tell(f"{plan.tenant} {verb} {count(plan.notes, 'note')} and {count(plan.entries, 'entry', 'entries')}.")
    tell(f"  Ledger root: {plan.root}")
    if plan.replaces or plan.undone:
        later = f", and without {count(plan.undone, 'later entry', 'later entries')}" if plan.undone else ""
        tell(f"  In place of {count(plan.replaces or 0, 'note')}{later}.")
    if plan.erased:
        tell(f"  Without {count(plan.erased, 'item')} erased since.")
    if plan.lost:
        warn(f"  Left out, as no file matches the ledger: {some_of(plan.lost)}.")
    for warning in plan.warnings:
        warn(one_line(f"  Warning for {plan.tenant}: {warning}"))


def _report(plan: "Restored", dry_run: bool) -> None:
    _describe(plan, say, "would have" if dry_run else "is restored, with")
    if plan.set_aside:
        say(f"  Moved {count(plan.set_aside, 'file')} of no restored note to {plan.tenant}/_set_aside.")
    if plan.unfinished:
        warn(
            f"  Its files are not all written: {plan.unfinished}. Fix that, and run `keepgate fsck --repair`."
        )
