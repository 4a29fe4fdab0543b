"""Erasing notes within a transaction: from their rows, and from all that was derived from their text."""

import asyncio
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam, delete, select, text, update

from tenants.database import Tx, among, in_tenant
from tenants.erasure import ranges
from tenants.ledger import of_notes
from tenants.ledger.entry import Entry
from tenants.note import Note, State
from tenants.notes import duplicates, records, tombstone
from tenants.recall import index, notices
from tenants.recall.words import query_terms, terms
from tenants.schema import (
    file_marks,
    ledger_texts,
    notes,
    quotas,
    run_texts,
    unanswered,
    vectors,
    verdicts,
)

# Notes in one transaction, during which nobody can decide on another in their partitions.
BATCH = 100

_BLANK = update(notes).where(in_tenant(notes), notes.c.handle == bindparam("which"))
_UNASK = text("""
    UPDATE questions SET commitments = array_replace(commitments, CAST(:shown AS text), '')
    WHERE tenant_id = :me_tenant AND CAST(:which AS text) = ANY(handles)
""")
# A mark holds the path that the file had, and so its slug.
_BY_HANDLE = [
    delete(table).where(in_tenant(table), table.c.handle == among("handles"))
    for table in (file_marks, vectors, verdicts)
]
# What a model was sent or said, in a run that showed it one of them.
_REPEATING = delete(run_texts).where(in_tenant(run_texts), run_texts.c.handles.overlap(bindparam("erased")))
_FREE_ROOM = update(quotas).where(in_tenant(quotas)).values(notes=quotas.c.notes - bindparam("freed"))


async def locked(tx: Tx, handles: Collection[str]) -> dict[str, Note]:
    """The notes as they stand under their partitions' locks, past every wall."""
    held: set[str] = set()
    while True:
        found = await records.past_walls(tx, handles)
        if not (wanted := {note.partition_id for note in found.values()} - held):
            return found
        await tx.lock_partitions(*wanted)
        held |= wanted


async def history(tx: Tx, handle: str) -> list[Mapping[str, object]]:
    return [json.loads(leaf) for leaf in (await of_notes.leaves(tx, [handle]))[handle]]


async def wipe(tx: Tx, handles: Collection[str], entry: Entry) -> list[str]:
    """Returns those that were not erased already. Each gets a copy of `entry`.

    A handle with no row gets a tombstone too, since a file or another backup may still hold its note.
    """
    found = await locked(tx, handles)
    whole = [note for note in found.values() if not tombstone.is_blank(note)]
    for note in whole:
        await duplicates.follow(tx, note, replace(note, state=State.ERASED))
        await index.remove(tx, note)
        await tx.run(_UNASK, which=note.handle, shown=note.commitment)
        await tx.run(_BLANK, which=note.handle, **tombstone.of(note, tx.now))
    places = {note.handle: (note.partition_id, note.state) for note in whole}
    for handle in sorted(set(handles) - found.keys()):
        row = tombstone.from_ledger(handle, await history(tx, handle), tx.now)
        await tx.insert(notes, **row)
        places[handle] = (row["partition_id"], "lost")
    for statement in _BY_HANDLE:
        await tx.run(statement, handles=list(handles))
    await tx.run(_REPEATING, erased=list(handles))
    for handle in sorted(handles):
        await records.mark_file_due(tx, handle)
    if not places:
        return []
    await ranges.remove(
        tx, ledger_texts.c.commitment, ledger_texts.c.note == among("handles"), handles=list(places)
    )
    await _forget_queries(tx, whole)
    await notices.post(tx, [note.handle for note in whole])
    await tx.run(_FREE_ROOM, freed=sum(note.state != State.ERASED for note in whole))
    for handle, (partition_id, was) in places.items():
        tx.record(
            replace(entry, note=handle, partition=partition_id or None, data={**entry.data, "was": was})
        )
    return list(places)


async def _forget_queries(tx: Tx, erased: Sequence[Note]) -> None:
    """Any that searched a note's partition and shares a word with it, as a search for that note would.

    One that searched only elsewhere stays. Its going would tell keepers there a word from behind a wall.
    """
    words: dict[str, set[str]] | None = None
    asked = select(unanswered.c.key, unanswered.c.query, unanswered.c.partition_ids)
    async for rows in ranges.pages(tx, asked, unanswered.c.day):
        if words is None:
            words = await asyncio.to_thread(_words_by_partition, erased)
        keys = await asyncio.to_thread(_sharing, rows, words)
        for start in range(0, len(keys), 5000):
            chosen = unanswered.c.key.in_(keys[start : start + 5000])
            await tx.run(delete(unanswered).where(in_tenant(unanswered), chosen))


def _words_by_partition(erased: Sequence[Note]) -> dict[str, set[str]]:
    words: dict[str, set[str]] = {}
    for note in erased:
        words.setdefault(note.partition_id, set()).update(terms(_text(note)))
    return words


def _sharing(queries: Sequence[Any], words: Mapping[str, set[str]]) -> list[bytes]:
    return [
        key
        for key, query, searched in queries
        if any(not words[each].isdisjoint(query_terms(query)) for each in searched if each in words)
    ]


def _text(note: Note) -> str:
    parts = (note.id, note.title, note.body, note.summary, note.source, note.reason, *note.tags, *note.taint)
    return "\n".join(filter(None, parts))
