"""A gateway for one run, in this process, on loopback. It reads no setting and exports no telemetry."""

import asyncio
import socket
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from gateway import installation
from gateway.app import build_app
from gateway.local import signin
from gateway.local.postgres import run_postgres
from gateway.local.roles import DATABASE, OWNER, ROLE, provision
from gateway.serving.readiness import Readiness
from gateway.settings import Settings
from tenants.errors import Unavailable
from tenants.keyring import new_secret
from tenants.vault import Vault

HOST = "127.0.0.1"
# A slow machine is no overload.
_PATIENCE_SECONDS = 120


@dataclass(frozen=True, slots=True)
class Storage:
    owner_url: str
    database_url: str
    volume: Path


@dataclass(frozen=True, slots=True)
class Throwaway:
    url: str
    vault: Vault
    # For the scenarios of someone who owns the database.
    owner_url: str


@contextmanager
def temporary_storage() -> Iterator[Storage]:
    """A Postgres of its own on a Unix socket, and a volume, in a private folder that goes with them."""
    with (
        tempfile.TemporaryDirectory(prefix="keepgate-attack-") as name,
        run_postgres(Path(name) / "postgres", durable=False) as cluster,
    ):
        asyncio.run(provision(cluster.url(), DATABASE, OWNER, ROLE))
        yield Storage(cluster.url(OWNER, DATABASE), cluster.url(ROLE, DATABASE), Path(name) / "vault")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Ctrl-C is for the whole run, and not for its gateway alone."""
        yield


@asynccontextmanager
async def throwaway(storage: Storage) -> AsyncIterator[Throwaway]:
    with socket.create_server((HOST, 0)) as listener:
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        # Constructed and not loaded, so that nothing in the environment can point it at real data.
        settings = Settings.model_construct(
            public_url=url,
            database_url=storage.database_url,
            migration_database_url=storage.owner_url,
            vault_dir=storage.volume,
            secret_key=new_secret(),
            queue_seconds=_PATIENCE_SECONDS,
        )
        await installation.migrate(settings)
        async with installation.open_vault(settings) as vault:
            readiness = Readiness(vault, None)
            await readiness.start()
            app = build_app(settings, vault, readiness, signin.PROVIDER, signin.keys(vault.keyring))
            options = uvicorn.Config(
                app, log_config=None, access_log=False, ws="none", lifespan="on", timeout_keep_alive=600
            )
            server = _Server(options)
            serving = asyncio.create_task(server.serve([listener]))
            try:
                while not server.started:
                    if (await asyncio.wait([serving], timeout=0.02))[0]:
                        raise Unavailable("The throwaway gateway did not start. Try `keepgate local`.")
                yield Throwaway(url, vault, storage.owner_url)
            finally:
                server.should_exit = True
                await serving
