"""This replica's copies of partitions' indexes. Each search first checks its copies against the database."""

import asyncio
import logging
import math
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import text

from tenants.database import Tx
from tenants.search.scan import Probe, Scan, scan
from tenants.search.segments import Segment, Stored, compacted, is_tidy, tidied

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

DEFAULT_MEGABYTES = 160
# Work on more bytes than this is done in a thread, so that other calls are not held up.
INLINE_BYTES = 16 * 2**20
_PAGE_NOTES, _PAGE_TERMS = 2000, 200_000
_FEW_CHANGES = 8
# For guessing a copy's size before it is loaded.
_TERMS_A_PASSAGE, _BYTES_A_TERM, _BYTES_A_PASSAGE = 150, 3, 32
# A partition that has proved too large is tried again once it has shrunk to this share.
_SHRUNK = 0.9

_HEADS = text("""
    SELECT id, index_version, index_sum, indexed_notes, indexed_length FROM partitions
    WHERE tenant_id = :me_tenant AND id = ANY(:partitions)
""")
# One statement, so that the last page and the head that comes with it are of one moment.
_PAGE = text("""
    SELECT head.index_version, head.index_sum, page.* FROM partitions AS head LEFT JOIN LATERAL (
        SELECT version, handle, length, terms, (
            SELECT passages FROM vectors
            WHERE tenant_id = :me_tenant AND handle = changed.handle AND model = :model
              AND changed.terms IS NOT NULL) AS passages
        FROM search_rows AS changed
        WHERE tenant_id = :me_tenant AND partition_id = :partition AND version > :after
        ORDER BY version LIMIT :most) AS page ON true
    WHERE head.tenant_id = :me_tenant AND head.id = :partition ORDER BY page.version
""")


class Space(NamedTuple):
    """Whose vectors a copy holds. A copy is never used with another model's question."""

    model: str = ""
    dimensions: int = 0


class _Page(NamedTuple):
    # Every note that has changed, and as they now are those of them that are still in the index.
    changed: NDArray[np.uint32]
    stored: list[Stored]
    version: int
    # On the last page: the sum of the handles that the partition's index holds.
    total: int | None


@dataclass
class _Copy:
    space: Space
    segments: tuple[Segment, ...] = ()
    version: int = 0
    # None until it has caught up.
    total: int | None = None
    size: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class _Dropped(Exception):
    """A copy lost its place while it was loading. To load on would take memory that nothing counts."""


class Copies:
    """Bounded, and worth nothing but time: the one that was used longest ago makes room."""

    def __init__(self, megabytes: int = DEFAULT_MEGABYTES) -> None:
        self.capacity, self.size = megabytes * 2**20, 0
        # How often a partition was read whole, for want of a copy.
        self.loads = 0
        self._copies: OrderedDict[tuple[str, str], _Copy] = OrderedDict()
        # The guessed sizes of the partitions that outgrew the capacity although the guess had fitted.
        self._outgrown: dict[tuple[str, str], int] = {}

    async def scan(self, tx: Tx, partition_ids: Sequence[str], space: Space, probe: Probe) -> list[Scan]:
        """Sees every change that was committed before it began, on any replica."""
        scans = []
        for head in await tx.all(_HEADS, partitions=list(partition_ids)):
            if not head.indexed_notes:
                self._drop((tx.tenant_id, head.id))
            elif (segments := await self._current(tx, head, space)) is None:
                scans += await self._scan_in_passing(tx, head, space, probe)
            else:
                scans += await aside(sum(each.size for each in segments), _scan_all, segments, probe)
        return scans

    def tenants(self) -> set[str]:
        return {tenant_id for tenant_id, _ in self._copies}

    async def refresh(self, tx: Tx) -> None:
        """Bring a tenant's copies up to date, though nobody searches them."""
        held = {key[1]: copy for key, copy in self._copies.items() if key[0] == tx.tenant_id}
        for head in await tx.all(_HEADS, partitions=list(held)):
            await self._caught_up(tx, head, held.pop(head.id))
        for partition_id in held:
            self._drop((tx.tenant_id, partition_id))

    async def compact(self) -> None:
        """Let go of the terms and vectors of every note that has left, since it may have been erased."""
        for key, copy in list(self._copies.items()):
            async with copy.lock:
                if not all(each.alive.all() for each in copy.segments):
                    copy.segments = await asyncio.to_thread(compacted, copy.segments)
                    if self._copies.get(key) is copy:
                        self._resize(copy, sum(each.size for each in copy.segments))

    async def _current(self, tx: Tx, head: Any, space: Space) -> tuple[Segment, ...] | None:
        """None where there is no room for it."""
        key, guess = (tx.tenant_id, head.id), _guessed_size(head, space)
        if guess > self.capacity or guess > _SHRUNK * self._outgrown.get(key, math.inf):
            logger.warning(
                "A partition of %s is too large for KEEPGATE_SEARCH_MEMORY_MB, "
                "so each search reads it whole. It needs at least %d.",
                *(tx.tenant_id, max(guess, self.capacity) // 2**20 + 1),
                extra={"seldom": True},
            )
            self._drop(key)
            return None
        if key not in self._copies or self._copies[key].space != space:
            self._drop(key)
            self._copies[key] = _Copy(space)
        self._copies.move_to_end(key)
        return await self._caught_up(tx, head, self._copies[key])

    async def _caught_up(self, tx: Tx, head: Any, copy: _Copy) -> tuple[Segment, ...] | None:
        latest = (head.index_version, head.index_sum)
        if (copy.version, copy.total) != latest:
            try:
                async with copy.lock:
                    if (copy.version, copy.total) != latest and not await self._catch_up(tx, head, copy):
                        # The database has another past than the one copied: a restore, or a failover.
                        copy.segments, copy.version, copy.total = (), 0, None
                        await self._catch_up(tx, head, copy)
            except _Dropped:
                return None
        return copy.segments

    async def _catch_up(self, tx: Tx, head: Any, copy: _Copy) -> bool:
        """Whether the copy then holds just the notes that the database says it should."""
        key, anew = (tx.tenant_id, head.id), copy.version == 0
        self._require_held(key, copy)
        self.loads += anew
        async for page in _pages(tx, head, copy.space, copy.version):
            if page.version < copy.version:
                return False
            segments = await _with_page(copy.segments, page, copy.space)
            self._require_held(key, copy)
            if (size := sum(each.size for each in segments)) > self.capacity:
                # An older copy also holds notes that have gone, and may fit when it is loaded anew.
                if anew:
                    self._outgrown[key] = _guessed_size(head, copy.space)
                self._drop(key)
                raise _Dropped
            copy.segments, copy.version, copy.total = segments, page.version, page.total
            self._make_room(key, size)
        return copy.total == sum(int(each.handles.sum(where=each.alive)) for each in copy.segments)

    async def _scan_in_passing(self, tx: Tx, head: Any, space: Space, probe: Probe) -> list[Scan]:
        self.loads += 1
        scans: list[Scan] = []
        async for page in _pages(tx, head, space, 0):
            # Only what has changed since the search began can have been on an earlier page.
            for earlier in scans if page.version > head.index_version else ():
                earlier.leave_out(page.changed)
            scans += _scan_all(await _with_page((), page, space), probe)
        return scans

    def _require_held(self, key: tuple[str, str], copy: _Copy) -> None:
        if self._copies.get(key) is not copy:
            raise _Dropped

    def _resize(self, copy: _Copy, size: int) -> None:
        self.size, copy.size = self.size + size - copy.size, size

    def _make_room(self, key: tuple[str, str], size: int) -> None:
        self._resize(self._copies[key], size)
        self._copies.move_to_end(key)
        while self.size > self.capacity:
            logger.warning(
                "KEEPGATE_SEARCH_MEMORY_MB is used up, so a partition's next search will be slow.",
                extra={"seldom": True},
            )
            self._drop(next(iter(self._copies)))

    def _drop(self, key: tuple[str, str]) -> None:
        if copy := self._copies.pop(key, None):
            self.size -= copy.size


async def aside(size: int, work: Callable[..., Result], *arguments: object) -> Result:
    return await asyncio.to_thread(work, *arguments) if size > INLINE_BYTES else work(*arguments)


async def _pages(tx: Tx, head: Any, space: Space, after: int) -> AsyncIterator[_Page]:
    """A note that changes meanwhile gets a higher version, and so comes again on a later page."""
    most = max(1, min(_PAGE_NOTES, _PAGE_TERMS * head.indexed_notes // max(head.indexed_length, 1)))
    while rows := await tx.all(_PAGE, partition=head.id, model=space.model, after=after, most=most):
        changes = [Stored(int(row[3], 16), *row[4:]) for row in rows if row[3] is not None]
        last = len(changes) < most
        after = rows[0].index_version if last else rows[-1].version
        yield _Page(
            np.array([change.handle for change in changes], np.uint32),
            [change for change in changes if change.terms],
            after,
            rows[0].index_sum if last else None,
        )
        if last:
            return


async def _with_page(segments: Sequence[Segment], page: _Page, space: Space) -> tuple[Segment, ...]:
    def changed() -> list[Segment]:
        added = [Segment.of(page.stored, space.dimensions)] if page.stored else []
        return [*(each.without(page.changed) for each in segments), *added]

    untidy = changed() if len(page.changed) <= _FEW_CHANGES else await asyncio.to_thread(changed)
    return tuple(untidy) if is_tidy(untidy) else await asyncio.to_thread(tidied, untidy)


def _scan_all(segments: Sequence[Segment], probe: Probe) -> list[Scan]:
    return [scan(segment, probe) for segment in segments]


def _guessed_size(head: Any, space: Space) -> int:
    passages = max(head.indexed_notes, head.indexed_length // _TERMS_A_PASSAGE)
    return int(passages * (space.dimensions + _BYTES_A_PASSAGE) + head.indexed_length * _BYTES_A_TERM)
