"""Carrying over what a note was in the store that it comes from. Nothing here makes or unmakes Memory."""

from typing import Annotated

from pydantic import Field

from tenants import limits, sight
from tenants.database import Tx
from tenants.firewall.sentinel import screen
from tenants.importers import earlier
from tenants.importers.entries import Was
from tenants.inputs import Input, Reason, Storable
from tenants.note import Note
from tenants.notes import duplicates, records, similarity
from tenants.notes.draft import Draft, Place
from tenants.notes.drop import drop_in
from tenants.notes.keep import lock_for_decision
from tenants.principal import Principal
from tenants.tenant import Door

# Why a note is archived that came closed, with nothing to replace it.
IMPORTED_CLOSED = "imported"

_STILL_MEMORY = "Its store has closed it. Here it is Memory until you keep what replaces it, or forget it."


class Former(Input):
    """An item that was imported before this one, into the same partition."""

    store: Place
    path: Annotated[str, Field(min_length=1, max_length=limits.SOURCE_CHARACTERS), Storable]
    title: Annotated[str, Field(max_length=limits.TITLE_CHARACTERS), Storable]
    # Its store has archived it for this one, and did not only have that proposed.
    closed: bool = False


class Past(Input):
    was: Was | None = None
    reason: Reason | None = None
    replaces: Former | None = None

    @property
    def closed(self) -> bool:
        return self.was not in (None, "waiting")


async def former(tx: Tx, importer: Principal, draft: Draft, past: Past) -> list[str]:
    if not (old := past.replaces):
        return []
    named = draft.model_copy(update={"store": old.store, "title": screen(old.title).text})
    return await earlier.open_notes(tx, importer, named, old.path)


async def close_former(tx: Tx, importer: Principal, note: Note, handles: list[str], past: Past) -> None:
    """Old versions leave the queue. One that is Memory here goes only on a yes to the new one."""
    if not (past.replaces and past.replaces.closed):
        return
    for handle in sorted(set(handles) & set(note.supersedes)):
        old = await lock_for_decision(tx, importer, handle)
        if _is_own_waiting(importer, old):
            await records.archive(tx, importer.tenant, old, importer.actor, "superseded", note.handle)


async def close(tx: Tx, importer: Principal, note: Note, past: Past, yes: bool) -> Note:
    """A `superseded` note waits for the item that replaces it."""
    note = await lock_for_decision(tx, importer, note.handle)
    if past.was == "superseded" or not _is_own_waiting(importer, note):
        return note
    if past.was == "dropped":
        # Without `keep` the importer decides nothing for the team.
        return await drop_in(tx, importer, note.handle, past.reason, Door.TERMINAL, binds=yes)
    await records.archive(tx, importer.tenant, note, importer.actor, IMPORTED_CLOSED)
    return await sight.note(tx, note.handle)


async def follow(
    tx: Tx, importer: Principal, handles: list[str], past: Past, yes: bool
) -> tuple[Note | None, str | None]:
    """Close what earlier imports left open of a note that its store has closed, and say if it stays."""
    notes = [await close(tx, importer, await sight.note(tx, handle), past, yes) for handle in handles]
    if kept := next((note for note in notes if note.kept_at and not note.closed_at), None):
        return kept, _STILL_MEMORY
    return next(iter(notes), None), None


async def was_refused(tx: Tx, importer: Principal, draft: Draft, past: Past) -> bool:
    """A store can reject one text twice, and once is enough here."""
    if past.was != "dropped":
        return False
    return bool(await duplicates.rejections(tx, *_text_in_place(importer, draft)))


async def is_there(tx: Tx, importer: Principal, draft: Draft, past: Past) -> bool:
    """Whether the same text has come from elsewhere."""
    twins = await duplicates.twins(tx, *_text_in_place(importer, draft), or_global=not draft.project)
    return bool(twins) or await was_refused(tx, importer, draft, past)


def _text_in_place(importer: Principal, draft: Draft) -> tuple[str, str | None, bytes]:
    fingerprint = similarity.fingerprint(draft.title, draft.body)
    return importer.partition(draft.partition).id, draft.project or importer.project, fingerprint


def _is_own_waiting(importer: Principal, note: Note) -> bool:
    return note.waiting and note.author_id == importer.id
