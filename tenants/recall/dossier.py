"""All that a person needs in order to judge one note."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from tenants import sight
from tenants.note import Card, Note, handle_of
from tenants.principal import Principal
from tenants.recall import diffs, ranking, receipts
from tenants.recall.diffs import Diff
from tenants.vault import Vault

CLOSEST = 3
# A note counts as close if it scores at least this share of the closest one's score.
_NEARLY_AS_CLOSE = 0.4


@dataclass(frozen=True, slots=True)
class Dossier:
    note: Note
    # Its parents, what it supersedes, its successor and its near duplicate, by handle: those the reader may
    # see.
    related: Mapping[str, Card]
    # Against each note that it supersedes.
    diffs: list[Diff]
    # For a waiting edit: against each note that has meanwhile replaced what it edits. Its yes will be a
    # conflict.
    conflicts: list[Diff]
    # For a note that is not Memory: the kept notes most like it, since one may contradict it.
    closest: list[Note]


async def dossier(vault: Vault, reader: Principal, reference: str) -> Dossier:
    reader.require_person("review a note")
    async with vault.transaction(reader) as tx:
        note = await sight.note(tx, handle_of(reference))
        related = await sight.cards(tx, note.links)
        replaced = list((await sight.whole(tx, note.supersedes)).values())
        winners = {old.superseded_by for old in replaced if old.superseded_by and note.kept_at is None}
        winners -= set(note.supersedes)
        rivals = list((await sight.whole(tx, winners)).values())
    closest = [] if note.kept_at else await _closest(vault, reader, note)
    async with vault.transaction(reader) as tx:
        await receipts.read_whole(tx, reader, [note, *replaced, *rivals, *closest])
    found = await _diffs([*replaced, *rivals], note)
    return Dossier(note, related, found[: len(replaced)], found[len(replaced) :], closest)


async def compare(vault: Vault, reader: Principal, reference: str, against: str) -> Diff:
    reader.require_person("compare notes")
    async with vault.transaction(reader) as tx:
        new, old = [await sight.note(tx, handle_of(each)) for each in (reference, against)]
        await receipts.read_whole(tx, reader, [new, old])
    return (await _diffs([old], new))[0]


async def _diffs(olds: list[Note], new: Note) -> list[Diff]:
    effort = diffs.Effort()
    return await asyncio.to_thread(lambda: [diffs.between(old, new, effort) for old in olds]) if olds else []


async def _closest(vault: Vault, reader: Principal, note: Note) -> list[Note]:
    question = await ranking.ask(vault, reader, f"{note.title}\n{note.opening}")
    async with vault.transaction(reader) as tx:
        count = CLOSEST + len(note.supersedes)
        searched = reader.partition_ids(reader.can_read if note.is_personal else reader.read)
        ranked = await ranking.rank(vault, tx, question, searched, count)
        others = [hit for hit in ranked.best if hit.note.handle not in note.supersedes][:CLOSEST]
    return [hit.note for hit in others if hit.score >= others[0].score * _NEARLY_AS_CLOSE]
