"""The command that makes notes' vectors ahead of the gateways."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.direct import Data, Only, chosen_tenants, in_vault, settings_of
from gateway.cli.output import AsJson, example, print_json, progress, say
from gateway.plurals import count
from tenants.errors import Misconfigured

if TYPE_CHECKING:
    from gateway.settings import Settings
    from tenants.vault import Vault

app = typer.Typer()


@app.command(
    epilog=example(
        "KEEPGATE_EMBEDDING_MODEL=intfloat/e5-small-v2 keepgate reindex", "keepgate reindex --drop-others"
    )
)
def reindex(
    tenant: Only = None,
    drop_others: Annotated[
        bool,
        typer.Option("--drop-others", help="Then delete other models' vectors, once no gateway uses them."),
    ] = False,
    data: Data = None,
    as_json: AsJson = False,
) -> None:
    """Make the vectors that kept notes lack for KEEPGATE_EMBEDDING_MODEL, while gateways serve."""
    from tenants.models import ModelUnavailable

    with settings_of(data) as settings:
        try:
            work = partial(_reindex, settings, tenant, drop_others)
            model, done, refused = in_vault(settings, work, database_only=True)
        except ModelUnavailable as error:
            raise Misconfigured(
                f"Cannot make vectors: {str(error).rstrip('.')}. "
                "Set KEEPGATE_EMBEDDING_MODEL to a model that works, and run this again to go on."
            ) from None
    if as_json:
        return print_json({"model": model, "tenants": done, "refused": refused})
    for name, each in done.items():
        dropped = f", and dropped {each['dropped']:,} of other models" if drop_others else ""
        say(f"{name}: made the vectors of {count(each['embedded'], 'note')}{dropped}.")
    if refused:
        return say(f"{model} refused {count(refused, 'note')}, which words alone will find.")
    return say(f"Every kept note has vectors by {model}.")


async def _reindex(
    settings: "Settings", only: str | None, drop_others: bool, vault: "Vault"
) -> tuple[str, dict[str, dict[str, int]], int]:
    from gateway.models.loading import load_embedder
    from tenants.directory.roster import Roster
    from tenants.recall import vectors

    names = await chosen_tenants(Roster(vault), only)
    embedder, done = await load_embedder(settings), {}
    for name in names:
        with progress(f"Embedding {name}", None) as so_far:
            embedded = await vectors.embed_missing(vault, name, embedder, so_far)
        dropped = await vectors.drop_others(vault, name, embedder.name) if drop_others else 0
        done[name] = {"embedded": embedded, "dropped": dropped}
    return embedder.name, done, len(vault.models.refused)
