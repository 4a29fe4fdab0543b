"""Background work: files, expiry, checkpoints and receipts. Any replica does it, and none leads."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace

from sqlalchemy import text

from tenants.directory.roster import Roster
from tenants.errors import KeepgateError
from tenants.events import Event, FilesDue, Recorded, Served, Swept
from tenants.ledger.entry import Action
from tenants.ledger.signing import sign_checkpoint
from tenants.notes import inference
from tenants.notes.expiry import archive_expired
from tenants.notes.volume import write_due_files
from tenants.recall import journal, receipts, servings
from tenants.upkeep import backlog
from tenants.upkeep.orphans import end_orphans
from tenants.upkeep.runs import rows as runs
from tenants.vault import Vault

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
CHECKPOINT_SECONDS = 30
BACKLOG_SECONDS = 15
RETENTION_SECONDS = 3600
# How long a replica's memory may hold anything of an erased note.
SCRUB_SECONDS = 600
# A burst of changes is written as one batch, and its transaction is not a tax on every other call.
GATHER_SECONDS = 0.1

_DUE = text("SELECT * FROM keepgate_due_work() WHERE files OR expired OR unsigned_seconds >= :unsigned")


class Sweeper:
    def __init__(self, vault: Vault, roster: Roster) -> None:
        self._vault, self._roster = vault, roster
        self._files_due: set[str] = set()
        # Tenants whose files wait for the next sweep, so that a full volume is not tried with every change.
        self._resting: set[str] = set()
        self._woken, self._idle = asyncio.Event(), asyncio.Event()
        self._idle.set()
        self._last: dict[str, float] = {}
        # The receipts that this replica has written for each tenant since it last tallied them.
        self._untallied: Counter[str] = Counter()
        vault.listeners.append(self._hear)

    async def run(self) -> None:
        # Apart, so that a volume that hangs holds up nothing but files.
        await asyncio.gather(
            self._write_files_forever(), self._sweep_forever(), self._tally_forever(), self._scrub_forever()
        )

    async def files_written(self) -> None:
        """Wait until this replica has tried every file that it knows to be due."""
        await self._idle.wait()

    async def sweep(self) -> None:
        self._resting.clear()
        walls = await self._roster.current()
        async with self._vault.outside_tenants() as connection:
            work = (await connection.execute(_DUE, {"unsigned": CHECKPOINT_SECONDS})).all()
        unsigned = {}
        for due in (row for row in work if row.tenant_id in walls):
            tenant = walls[due.tenant_id].tenant
            if due.files:
                self._hear(FilesDue(tenant.id))
            if due.expired:
                await self._attempt(
                    f"archive the expired notes of {tenant.id}", archive_expired, self._vault, tenant
                )
            if (due.unsigned_seconds or 0) >= CHECKPOINT_SECONDS and not await self._attempt(
                f"sign a checkpoint of {tenant.id}", sign_checkpoint, self._vault, tenant
            ):
                unsigned[tenant.id] = due.unsigned_seconds
        if self._is_time("backlog", BACKLOG_SECONDS):
            for measured in await backlog.measure(self._vault, walls):
                self._vault.announce(replace(measured, unsigned_seconds=unsigned.get(measured.tenant, 0)))
        if self._is_time("retention", RETENTION_SECONDS):
            for name, each in walls.items():
                # For a quiet tenant, and for what a replica that has stopped left untallied.
                self._untallied[name] += servings.TALLY_EVERY
                await self._attempt(
                    f"clear old receipts of {name}", receipts.forget_old, self._vault, each.tenant
                )
                await self._attempt(
                    f"clear old journal entries of {name}", journal.remove_expired, self._vault, each.tenant
                )
                await self._attempt(f"clear old runs of {name}", runs.forget_old, self._vault, each.tenant)
        self._vault.announce(Swept())

    async def scrub(self) -> None:
        inference.forget_passages()
        for tenant_id in self._vault.copies.tenants():
            await self._attempt(f"refresh the search copies of {tenant_id}", self._refresh, tenant_id)
        await self._attempt("compact the search copies", self._vault.copies.compact)

    def _hear(self, event: Event) -> None:
        if isinstance(event, FilesDue) and event.tenant not in self._resting:
            self._files_due.add(event.tenant)
            self._idle.clear()
            self._woken.set()
        elif isinstance(event, Served):
            self._untallied[event.tenant] += 1
        elif isinstance(event, Recorded) and event.entry.action is Action.ROLLBACK_APPLIED:
            self._untallied[event.tenant] += servings.TALLY_EVERY

    async def _write_files_forever(self) -> None:
        while await self._woken.wait():
            await asyncio.sleep(GATHER_SECONDS)
            # A batch for each tenant in turn, until none has more.
            while self._files_due:
                due, self._files_due = self._files_due, set()
                for tenant_id in due:
                    what = f"write the files of {tenant_id}"
                    if not await self._attempt(what, self._write_batch, tenant_id):
                        self._resting.add(tenant_id)
                        self._files_due.discard(tenant_id)
            self._woken.clear()
            self._idle.set()

    async def _sweep_forever(self) -> None:
        while True:
            if seconds := self._vault.timeout:
                await self._attempt("look for abandoned connections", end_orphans, self._vault, seconds)
            await self._attempt("look for background work", self.sweep)
            await asyncio.sleep(SWEEP_SECONDS)

    async def _tally_forever(self) -> None:
        """A batch for each tenant in turn, until none has more."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            failed: set[str] = set()
            while (
                due := {t for t, count in self._untallied.items() if count >= servings.TALLY_EVERY} - failed
            ):
                for tenant_id in due:
                    if not await self._attempt(f"tally the receipts of {tenant_id}", self._tally, tenant_id):
                        failed.add(tenant_id)

    async def _scrub_forever(self) -> None:
        while True:
            await asyncio.sleep(SCRUB_SECONDS)
            await self.scrub()

    async def _refresh(self, tenant_id: str) -> None:
        async with self._vault.transaction(tenant_id) as tx:
            await self._vault.copies.refresh(tx)

    async def _tally(self, tenant_id: str) -> None:
        counted = self._untallied[tenant_id]
        if not await servings.tally(self._vault, tenant_id):
            self._untallied[tenant_id] -= counted

    async def _write_batch(self, tenant_id: str) -> None:
        walls = (await self._roster.current()).get(tenant_id)
        if walls and await write_due_files(self._vault, walls.tenant):
            self._files_due.add(tenant_id)

    async def _attempt(self, what: str, work: Callable[..., Awaitable[object]], *arguments: object) -> bool:
        """Whatever fails is still marked as due, and the next sweep tries it again."""
        try:
            await work(*arguments)
            return True
        except (KeepgateError, OSError) as error:
            if self._is_time(what, 60):
                # An OSError's own text names the file, and a file's name is part of a note's text.
                logger.error(
                    "Could not %s: %s", what, error.strerror if isinstance(error, OSError) else error
                )
        except Exception:
            if self._is_time(what, 60):
                logger.exception("Could not %s", what)
        return False

    def _is_time(self, what: str, seconds: float) -> bool:
        now = time.monotonic()
        if what in self._last and now - self._last[what] < seconds:
            return False
        self._last[what] = now
        return True
