"""Routes for what is not plain team Memory: forgetting, the journal, proposals and the starter charter."""

from fastapi import APIRouter
from typing_extensions import TypedDict

from gateway import saying, views
from gateway.api.callers import Calling, Running
from tenants.inputs import Input, Name, Why
from tenants.note import timestamp
from tenants.notes import charter, forget, propose
from tenants.notes.draft import Place
from tenants.recall import journal
from tenants.tenant import Door

router = APIRouter(tags=["layers"])


class Forget(Input):
    reason: Why
    # Also give your own yes to the request, where that is enough. An agent's token gives none.
    yes: bool = False


class Proposal(Input):
    partition: Place
    store: Place


class Charter(Proposal):
    title: str = charter.TITLE
    body: str


class ThoughtView(TypedDict):
    id: str
    label: str
    text: str
    held: bool
    author: str
    project: str | None
    written: str
    expires: str


@router.post("/notes/{note}/forget")
async def forget_note(note: Name, given: Forget, caller: Calling, runtime: Running) -> views.ForgottenView:
    """Archive a personal note or a journal entry. For team Memory, stage a request that a keeper decides."""
    door = Door.TERMINAL if caller.in_person else Door.CHAT
    done = await forget.forget(runtime.vault, caller, note, given.reason, door, yes=given.yes)
    return views.forgotten(done, saying.after_forgetting(caller, done, runtime.public_url))


@router.post("/authored")
async def authored(asked: forget.Authored, caller: Calling, runtime: Running) -> list[views.Listing]:
    """The Memory that one person wrote for one project. It is a POST so that no name lands in a log."""
    return [
        views.listing(caller.tenant, card) for card in await forget.authored(runtime.vault, caller, asked)
    ]


@router.post("/notes/{note}/propose")
async def propose_note(note: Name, to: Proposal, caller: Calling, runtime: Running) -> views.StagedView:
    """Stage a copy of a personal note for the team."""
    result = await propose.propose(runtime.vault, caller, note, to.partition, to.store)
    return views.staged(caller.tenant, result, saying.after_staging(caller, result, runtime.public_url))


@router.post("/journal")
async def write_entry(given: journal.Reflection, caller: Calling, runtime: Running) -> views.JournalView:
    """Add to your person's journal."""
    return views.journalled(*await journal.write(runtime.vault, caller, given))


@router.get("/journal")
async def list_entries(caller: Calling, runtime: Running) -> list[ThoughtView]:
    """Your own journal, newest first. An agent searches it, with `layer`."""
    return [
        {
            "id": each.id,
            "label": journal.LABEL,
            "text": each.text,
            "held": each.held,
            "author": each.author,
            "project": each.project,
            "written": timestamp(each.written_at),
            "expires": timestamp(each.expires_at),
        }
        for each in await journal.entries(runtime.vault, caller)
    ]


@router.get("/charter")
async def starter_charter(caller: Calling, runtime: Running) -> charter.Offer:
    """A charter to start from, and which partitions have one already."""
    return await charter.offer(runtime.vault, caller)


@router.post("/charter")
async def adopt_charter(given: Charter, caller: Calling, runtime: Running) -> views.Listing:
    """Stage a charter, and keep it where your yes is enough."""
    place = f"{given.partition}/{given.store}"
    note = await charter.adopt(runtime.vault, caller, place, given.title, given.body, Door.TERMINAL)
    return views.listing(caller.tenant, note)
