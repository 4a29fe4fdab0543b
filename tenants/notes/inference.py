"""Parents that a writer did not name: tainted notes served to their person, which the text repeats."""

import asyncio
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import select, text

from tenants import outline
from tenants.database import Tx, among, in_tenant
from tenants.errors import Invalid
from tenants.note import is_record
from tenants.notes import overlap
from tenants.notes.overlap import Passage
from tenants.schema import notes

WINDOW = timedelta(days=1)
# Of what one person was served in that time, the newest count.
MOST_RECEIPTS = 20_000
MOST_NOTES = 2000
MOST_BYTES = 8 << 20
_REMEMBERED_PASSAGES = 100_000

# Past this connection's walls on purpose: another of the person's agents may have passed the text on.
# The state is tested outside the lookup, where it cannot make Postgres choose the index by state.
_SERVED = text(f"""
    SELECT note.handle, note.commitment, note.size FROM (
        SELECT handle, max(served_at) AS last FROM (
            SELECT tainted, served_at FROM receipts
            WHERE tenant_id = :me_tenant AND caller_id = :me_id AND served_at > :since AND tainted IS NOT NULL
            ORDER BY served_at DESC LIMIT {MOST_RECEIPTS}
        ) AS receipt, unnest(tainted) AS handle
        GROUP BY handle ORDER BY last DESC, handle LIMIT {MOST_NOTES}
    ) AS served, LATERAL (
        SELECT handle, state, commitment, octet_length(body) AS size FROM notes
        WHERE tenant_id = :me_tenant AND handle = served.handle AND cardinality(taint) > 0 LIMIT 1
    ) AS note
    WHERE note.state <> 'erased'
    ORDER BY served.last DESC, served.handle
""")
_TEXTS = select(notes.c.commitment, notes.c.title, notes.c.summary, notes.c.body, notes.c.tag_keys).where(
    in_tenant(notes), notes.c.handle == among("handles")
)


class _Remembered:
    """The passages of the notes compared lately, by commitment. A note's text never changes."""

    def __init__(self) -> None:
        self._passages: OrderedDict[str, Sequence[Passage]] = OrderedDict()
        self._size = 0

    def of(self, commitments: Sequence[str]) -> dict[str, Sequence[Passage]]:
        found = {key: self._passages[key] for key in commitments if key in self._passages}
        for key in found:
            self._passages.move_to_end(key)
        return found

    def clear(self) -> None:
        self._passages.clear()
        self._size = 0

    def add(self, new: Mapping[str, Sequence[Passage]]) -> None:
        for key in new.keys() - self._passages.keys():
            self._passages[key] = new[key]
            self._size += len(new[key]) + 1
        while self._size > _REMEMBERED_PASSAGES:
            self._size -= len(self._passages.popitem(last=False)[1]) + 1


_remembered = _Remembered()


def forget_passages() -> None:
    """Some may be those of a note that has been erased. The rest are read again when they are needed."""
    _remembered.clear()


def _said(row: Any) -> list[str]:
    """A record of an outside store has its title and its field names in common with the store's others."""
    if is_record(row.tag_keys):
        with suppress(Invalid):
            return [row.summary or "", *outline.prose(outline.parse(row.body))]
    return [row.title, row.summary or "", row.body]


async def repeated(tx: Tx, texts: Sequence[str]) -> set[str]:
    """Their handles. It costs one lookup that finds nothing, where nothing tainted was served."""
    return (await repeated_by_each(tx, [texts]))[0]


async def repeated_by_each(tx: Tx, writes: Sequence[Sequence[str]]) -> list[set[str]]:
    served, size = {}, 0
    for row in await tx.all(_SERVED, since=tx.now - WINDOW):
        if (size := size + row.size) > MOST_BYTES:
            break
        served[row.handle] = row.commitment
    if not served:
        return [set() for _ in writes]
    known = _remembered.of(list(served.values()))
    if unread := [handle for handle, commitment in served.items() if commitment not in known]:
        rows = await tx.all(_TEXTS, handles=unread)
        read = await asyncio.to_thread(lambda: {row.commitment: overlap.passages(_said(row)) for row in rows})
        _remembered.add(read)
        known |= read

    def compare(texts: Sequence[str]) -> set[str]:
        new = overlap.Text(texts)
        return {handle for handle, commitment in served.items() if new.repeats(known.get(commitment, ()))}

    return await asyncio.to_thread(lambda: [compare(texts) for texts in writes])
