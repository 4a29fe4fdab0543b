"""`keepgate local`: the same application, on a Postgres of its own."""

import asyncio
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gateway import installation
from gateway.local import signin
from gateway.local.data import LocalData
from gateway.local.postgres import Cluster, attach_postgres, run_postgres
from gateway.local.roles import DATABASE, OWNER, ROLE, provision
from gateway.serving import start
from gateway.settings import Settings
from tenants.directory.apply import apply, seed
from tenants.directory.config import Config, TenantConfig
from tenants.directory.config_file import read_config
from tenants.directory.roster import Roster
from tenants.errors import Misconfigured

HOST = "127.0.0.1"

_PARTITIONS = {
    "dev": ("How the code works, and why", ["knowledge", "playbooks", "decisions", "debt"]),
    "ops": ("How things are run", ["knowledge", "playbooks", "clients"]),
    "shared": ("What every team needs", ["tickets", "changelog"]),
}
_EVERYONE = {"everyone": True}
OPEN_TENANT = {
    "id": "local",
    "name": "Local",
    "partitions": {
        name: {"description": about, "stores": stores, "approval": "chat"}
        for name, (about, stores) in _PARTITIONS.items()
    },
    "teams": {"everyone": {**_EVERYONE, **{right: list(_PARTITIONS) for right in ("read", "write", "keep")}}},
    "admins": _EVERYONE,
    "auditors": _EVERYONE,
    "privacy": _EVERYONE,
}


def run_local(
    data: LocalData, port: int, config_file: Path | None, ready: Callable[[str, Sequence[TenantConfig]], None]
) -> None:
    config_file = config_file or Settings.load().config
    config = read_config(config_file) if config_file else None
    keys = signin.keys(data.keyring())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with run_postgres(data.postgres) as cluster, start.listen(HOST, port) as listener:
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        settings = _settings(data, cluster).model_copy(update={"public_url": url})
        tenants = asyncio.run(_prepare(cluster, settings, config))
        start.run(
            start.run_gateway(settings, listener, signin.PROVIDER, None, lambda: ready(url, tenants), keys)
        )


async def _prepare(cluster: Cluster, settings: Settings, config: Config | None) -> Sequence[TenantConfig]:
    await provision(cluster.url(), DATABASE, OWNER, ROLE)
    await installation.migrate(settings)
    async with installation.open_vault(settings, database_only=True) as vault:
        roster = Roster(vault)
        if config:
            await apply(vault, config)
        elif not await roster.current():
            # Only on a first start: forgetting --config later must not open the walls to everyone.
            await seed(vault, TenantConfig.model_validate(OPEN_TENANT))
        stored = await roster.current(0)
    names = [tenant.id for tenant in config.tenants] if config else []
    return [stored[name].config for name in dict.fromkeys([*names, *sorted(stored)])]


@contextmanager
def local_settings(data: LocalData) -> Iterator[Settings]:
    """For the operator's commands, whether or not the gateway is running."""
    if not data.postgres.is_dir():
        raise Misconfigured(
            f"{data.folder} holds no local gateway. Name the folder that `keepgate local --data` used."
        )
    with attach_postgres(data.postgres) as cluster:
        yield _settings(data, cluster)


@contextmanager
def prepared_settings(data: LocalData) -> Iterator[Settings]:
    """For a restore, which may be the first thing that happens in a folder."""
    with attach_postgres(data.postgres) as cluster:
        asyncio.run(provision(cluster.url(), DATABASE, OWNER, ROLE))
        yield _settings(data, cluster)


def _settings(data: LocalData, cluster: Cluster) -> Settings:
    own = {
        "database_url": cluster.url(ROLE, DATABASE),
        "migration_database_url": cluster.url(OWNER, DATABASE),
        "vault_dir": data.vault,
        "secret_key": data.secret(),
    }
    return Settings.load().model_copy(update=own)
