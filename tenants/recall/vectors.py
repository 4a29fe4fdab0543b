"""Giving notes their vectors. Each is stored under its model's name, so two models never meet."""

import asyncio
import logging
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import Context
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import text

from tenants.database import Tx
from tenants.errors import Unavailable
from tenants.events import VectorsDue
from tenants.models import Embedder, ModelUnavailable, Passage, TextRefused
from tenants.note import Note, State
from tenants.recall.versions import NEXT_VERSION
from tenants.search.packing import pack_passages
from tenants.vault import Vault

logger = logging.getLogger(__name__)

BATCH = 32
# A yes waits this long for its notes' vectors, and then they are made in the background. An import's batch
# can need half of it, and many proxies give up at a minute.
PATIENCE_SECONDS = 45
# Past this many staged notes in hand, the next waits for its yes to be embedded.
_MOST_AHEAD = 32
_SLICE_NOTES = 200
# A few seconds of the model's work are stored at a time, so that a timeout or a fault loses no more.
_PART_CHARACTERS = 200_000
_PLAIN_NOTE = "Opening hours", "The office opens at nine."

_INSERT = text("""
    INSERT INTO vectors (tenant_id, handle, model, passages)
    SELECT :me_tenant, handle, :model, passages
    FROM unnest(CAST(:handles AS text[]), CAST(:passages AS bytea[])) AS new (handle, passages)
    ON CONFLICT DO NOTHING
""")
_INDEXED_HERE = """tenant_id = :me_tenant AND handle = ANY(CAST(:handles AS text[]))
    AND (partition_id = :partition AND terms IS NOT NULL) IS TRUE"""
# Only for a note that still waits or is kept here: one that was erased meanwhile must leave nothing behind.
_STORE = text(f"""
    WITH head AS (
        UPDATE partitions SET index_version = {NEXT_VERSION} + :count
        WHERE tenant_id = :me_tenant AND id = :partition
          AND EXISTS (SELECT FROM search_rows WHERE {_INDEXED_HERE}) RETURNING index_version
    ), stamped AS (
        UPDATE search_rows
        SET version = index_version - :count + array_position(CAST(:handles AS text[]), handle) FROM head
        WHERE {_INDEXED_HERE}
    )
    INSERT INTO vectors (tenant_id, handle, model, passages)
    SELECT :me_tenant, handle, :model, passages
    FROM unnest(CAST(:handles AS text[]), CAST(:passages AS bytea[])) AS new (handle, passages)
    WHERE (SELECT state IN ('staged', 'kept') AND partition_id = :partition FROM notes
           WHERE tenant_id = :me_tenant AND handle = new.handle)
    ON CONFLICT DO NOTHING
""")
_UNEMBEDDED = """
    SELECT handle, listed.partition_id, note.title, note.body FROM search_rows AS listed, LATERAL (
        SELECT title, body FROM notes WHERE tenant_id = :me_tenant AND handle = listed.handle LIMIT 1) AS note
    WHERE tenant_id = :me_tenant AND {} AND terms IS NOT NULL
      AND NOT EXISTS (SELECT FROM vectors
                      WHERE tenant_id = :me_tenant AND handle = listed.handle AND model = :model OFFSET 0)
    ORDER BY handle LIMIT {}
"""
_IN_SLICE = text(_UNEMBEDDED.format("handle > :after AND handle <= :until", BATCH))
_AMONG = text(_UNEMBEDDED.format("handle = ANY(CAST(:handles AS text[]))", BATCH))
_INDEXED = text("SELECT coalesce(sum(indexed_notes), 0) FROM partitions WHERE tenant_id = :me_tenant")
_DROP_OTHERS = text("""
    WITH gone AS (
        DELETE FROM vectors WHERE tenant_id = :me_tenant AND handle > :after AND handle <= :until
          AND model <> :model RETURNING 1)
    SELECT count(*) FROM gone
""")


class Embedded(NamedTuple):
    model: str
    # By handle.
    passages: Mapping[str, Sequence[Passage]]


class Entered(NamedTuple):
    """A note that has just entered the index, and the models whose vectors it had by then."""

    note: Note
    models: Sequence[str]


class _Text(NamedTuple):
    handle: str
    partition_id: str
    title: str
    body: str


async def insert(tx: Tx, embedded: Embedded) -> None:
    """For notes that enter the index in this transaction."""
    packed = [pack_passages(passages) for passages in embedded.passages.values()]
    await tx.run(_INSERT, model=embedded.model, handles=list(embedded.passages), passages=packed)


def embed_ahead(vault: Vault, tenant_id: str, note: Note) -> None:
    """While a staged note waits, so that its yes does not. Nobody waits for this, and it may fail."""
    embedder, ahead, key = vault.models.embedder, vault.models.ahead, (tenant_id, note.handle)
    if embedder is None or note.state != State.STAGED or note.is_request or len(ahead) >= _MOST_AHEAD:
        return

    async def embedded() -> bool:
        try:
            return bool(await _embed(vault, tenant_id, embedder, [_text(note)]))
        except (ModelUnavailable, Unavailable):
            return False
        finally:
            del ahead[key]

    ahead[key] = asyncio.create_task(embedded(), context=Context())


async def embed_kept(vault: Vault, tenant_id: str, entered: Sequence[Entered]) -> None:
    """After the commit that kept them. What cannot be done now is left to the background."""
    if (embedder := vault.models.embedder) is None:
        return
    kept = [note for note, models in entered if embedder.name not in models]
    begun = [vault.models.ahead.get((tenant_id, note.handle)) for note in kept]
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            done = [task and await asyncio.shield(task) for task in begun]
            left = [_text(note) for note, is_done in zip(kept, done, strict=True) if not is_done]
            await _embed(vault, tenant_id, embedder, left)
    except (ModelUnavailable, Unavailable, TimeoutError) as error:
        why = str(error) or "It took too long."
        logger.warning("Notes were kept without their vectors, for now. %s", why, extra={"seldom": True})
        vault.announce(VectorsDue(tenant_id, tuple(note.handle for note in kept)))


async def embed_missing(
    vault: Vault, tenant_id: str, embedder: Embedder, progress: Callable[[int], None] = lambda _: None
) -> int:
    """Every kept note that has no vectors by this model, while the tenant is served. Returns how many."""
    done = 0
    for after, until in await _slices(vault, tenant_id):
        while True:
            async with vault.transaction(tenant_id) as tx:
                rows = await tx.all(_IN_SLICE, model=embedder.name, after=after, until=until)
            if rows:
                done += await _embed(vault, tenant_id, embedder, [_Text(*row) for row in rows])
                after = rows[-1].handle
                progress(done)
            if len(rows) < BATCH:
                break
    return done


async def embed_among(vault: Vault, tenant_id: str, embedder: Embedder, handles: Sequence[str]) -> None:
    """Those of these notes that are kept and still have no vectors."""
    for start in range(0, len(handles), BATCH):
        async with vault.transaction(tenant_id) as tx:
            rows = await tx.all(_AMONG, model=embedder.name, handles=list(handles[start : start + BATCH]))
        if rows:
            await _embed(vault, tenant_id, embedder, [_Text(*row) for row in rows])


async def drop_others(vault: Vault, tenant_id: str, model: str) -> int:
    dropped = 0
    for after, until in await _slices(vault, tenant_id):
        async with vault.transaction(tenant_id) as tx:
            dropped += await tx.scalar(_DROP_OTHERS, model=model, after=after, until=until)
    return dropped


async def _slices(vault: Vault, tenant_id: str) -> list[tuple[str, str]]:
    """Ranges of handles, shuffled so that replicas share the work without a leader or a lock."""
    async with vault.transaction(tenant_id) as tx:
        count = int(await tx.scalar(_INDEXED)) // _SLICE_NOTES + 1
    slices = list(pairwise(["", *(f"{2**32 * n // count:08x}" for n in range(1, count)), "g"]))
    random.shuffle(slices)
    return slices


async def _embed(vault: Vault, tenant_id: str, embedder: Embedder, texts: Sequence[_Text]) -> int:
    """Returns how many got their vectors. A note that the model refuses holds up no other."""
    refused, done = vault.models.refused, 0
    for part in _parts(each for each in texts if (tenant_id, each.handle) not in refused):
        made = await _passages(embedder, part)
        refused.update((tenant_id, each.handle) for each in part if each not in made)
        if made:
            await _store(vault, tenant_id, embedder.name, made)
        done += len(made)
    return done


def _text(note: Note) -> _Text:
    return _Text(note.handle, note.partition_id, note.title, note.body)


def _parts(texts: Iterable[_Text]) -> Iterator[list[_Text]]:
    part: list[_Text] = []
    size = 0
    for each in texts:
        part.append(each)
        if (size := size + len(each.body)) >= _PART_CHARACTERS:
            yield part
            part, size = [], 0
    if part:
        yield part


async def _passages(
    embedder: Embedder, texts: Sequence[_Text], *, again: bool = False
) -> dict[_Text, list[Passage]]:
    """Leaves out the notes that the model refuses, which it finds by halves."""
    try:
        made = await embedder.notes([(each.title, each.body) for each in texts])
    except TextRefused as error:
        if half := len(texts) // 2:
            return await _passages(embedder, texts[:half]) | await _passages(embedder, texts[half:])
        # A model that refuses this too is at fault itself, and the error goes to the caller.
        await embedder.notes([_PLAIN_NOTE])
        # The fault may have been a passing one.
        if not again:
            return await _passages(embedder, texts, again=True)
        logger.warning("Note %s is searched by words alone: %s.", texts[0].handle, error)
        return {}
    return dict(zip(texts, made, strict=True))


async def _store(vault: Vault, tenant_id: str, model: str, made: Mapping[_Text, list[Passage]]) -> None:
    places: dict[str, dict[str, bytes]] = {}
    for each, own in made.items():
        places.setdefault(each.partition_id, {})[each.handle] = pack_passages(own)
    async with vault.transaction(tenant_id) as tx:
        await tx.lock_partitions(*places)
        for partition_id, packed in places.items():
            await tx.run(
                _STORE,
                partition=partition_id,
                model=model,
                count=len(packed),
                handles=list(packed),
                passages=list(packed.values()),
            )
