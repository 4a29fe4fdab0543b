"""Whether this gateway can serve its database, and what it does while it cannot."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine

from starlette.types import ASGIApp, Receive, Scope, Send

from gateway.installation import DatabaseAway, explained
from gateway.problems import problem_at
from tenants import migrations
from tenants.database import unavailable
from tenants.errors import KeepgateError, Misconfigured, Unavailable
from tenants.vault import Vault

logger = logging.getLogger(__name__)

LOOK_SECONDS = 2
ANSWER_SECONDS = 3
PROBES = ("/healthz", "/readyz")


class Readiness:
    """`prepare` runs once, when the schema first fits and before any call is served."""

    def __init__(self, vault: Vault, prepare: Callable[[], Awaitable[object]] | None = None) -> None:
        self._vault, self._prepare = vault, prepare
        # Why calls are refused, while they are.
        self.refusal: KeepgateError | None = Unavailable("The gateway is starting. Try again in a moment.")
        self._fit, self._unfit = asyncio.Event(), asyncio.Event()
        self._looking, self._looks = asyncio.Lock(), 0
        self._last_fault: KeepgateError | None = None

    async def start(self) -> None:
        """Raises what waiting would not mend, such as a role that bypasses row security."""
        try:
            with explained("KEEPGATE_DATABASE_URL"):
                await self._require_fit()
            await self._admit()
        except migrations.SchemaUnfit:
            pass
        except (DatabaseAway, Unavailable) as error:
            # The cause can name hosts, which are for the log and not for callers.
            logger.error("%s Waiting for it.", error.message)
            self._refuse(unavailable())

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                await self._look()
                await self._admit()
            except Unavailable:
                # That says nothing of the schema, and each call finds out for itself.
                pass
            except KeepgateError as error:
                self._refuse(error)
            except Exception:
                logger.exception("Could not check the schema")

    async def check(self) -> None:
        """Raise the reason why no call should be sent here now."""
        await self._look()
        if self.refusal:
            raise type(self.refusal)(self.refusal.message)

    async def during(self, job: Callable[[], Coroutine[None, None, None]]) -> None:
        """Run a background job whenever the schema fits, and stop it whenever it does not."""
        while await self._fit.wait():
            task = asyncio.create_task(job())
            try:
                await self._unfit.wait()
            finally:
                task.cancel()
                await asyncio.wait([task])

    async def _look(self) -> None:
        """Whoever comes during a look shares it. Anyone may ask `/readyz`, and must not take the pool."""
        before = self._looks
        async with self._looking:
            if self._looks == before:
                try:
                    await self._look_alone()
                    self._last_fault = None
                except (Unavailable, Misconfigured) as error:
                    self._last_fault = error
                self._looks += 1
            if fault := self._last_fault:
                raise type(fault)(fault.message)

    async def _look_alone(self) -> None:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._require_fit()
        except TimeoutError:
            raise unavailable() from None
        except Misconfigured as error:
            self._refuse(error)
            raise

    async def _require_fit(self) -> None:
        try:
            async with self._vault.outside_tenants("readiness") as connection:
                await migrations.require_fit(connection)
        except migrations.SchemaUnfit as error:
            self._refuse(error)
            raise

    async def _admit(self) -> None:
        if self._prepare:
            await self._prepare()
            self._prepare = None
        if self._unfit.is_set():
            logger.info("The gateway is ready.")
        self.refusal = None
        self._unfit.clear()
        self._fit.set()

    def _refuse(self, error: KeepgateError) -> None:
        if self.refusal is None or self.refusal.message != error.message:
            logger.error("The gateway is not ready, and refuses calls. %s", error.message)
        self.refusal = (Unavailable if isinstance(error, Unavailable) else Misconfigured)(error.message)
        self._fit.clear()
        self._unfit.set()


class Standby:
    """Answers 503 in place of every door while the gateway cannot serve."""

    def __init__(self, app: ASGIApp, readiness: Readiness) -> None:
        self._app, self._readiness = app, readiness

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._readiness.refusal
        if refusal is None or scope["type"] != "http" or scope["path"] in PROBES:
            return await self._app(scope, receive, send)
        return await problem_at(scope["path"], refusal)(scope, receive, send)
