"""What an operator's commands share: they reach the database and the volume with no gateway between."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from tenants.errors import Invalid

if TYPE_CHECKING:
    from gateway.settings import Settings
    from tenants.directory.roster import Roster
    from tenants.vault import Vault

Result = TypeVar("Result")


def _not_blank(tenant: str | None) -> str | None:
    # An unset variable in a script must not turn one tenant into all of them.
    if tenant is not None and not tenant.strip():
        raise Invalid("--tenant is empty. Name a tenant, or leave it out for all of them.")
    return tenant


Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Act on the local gateway that keeps its state here.")
]
Only = Annotated[
    str | None, typer.Option("--tenant", metavar="ID", callback=_not_blank, help="Only this tenant.")
]


@contextmanager
def settings_of(data: Path | None, *, may_be_new: bool = False) -> Iterator["Settings"]:
    """With `may_be_new`, a folder in which no gateway has run is given its database."""
    if data is None:
        from gateway.settings import Settings

        yield Settings.load()
    else:
        from gateway.local.data import LocalData
        from gateway.local.run import local_settings, prepared_settings

        opening = prepared_settings if may_be_new else local_settings
        with opening(LocalData(data.expanduser().absolute())) as settings:
            yield settings


def in_vault(
    settings: "Settings", work: Callable[["Vault"], Awaitable[Result]], *, database_only: bool = False
) -> Result:
    from gateway.installation import open_vault

    async def opened() -> Result:
        async with open_vault(settings, database_only=database_only) as vault:
            return await work(vault)

    return asyncio.run(opened())


async def chosen_tenants(roster: "Roster", only: str | None) -> list[str]:
    names = sorted(await roster.current())
    if only is not None and only not in names:
        raise Invalid(f"There is no tenant `{only}`. These are: {', '.join(names) or 'none'}.")
    return names if only is None else [only]
