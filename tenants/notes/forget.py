"""Forgetting. A person's own notes go on their word; for team Memory it is a request that a keeper decides.

A request is a waiting note that supersedes its target, so it is screened, queued, dropped and ledgered as any
note is. Its yes, in `keep`, archives both. Its words hold the reason and none of the target's text.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from sqlalchemy import bindparam, select

from tenants import personal, scope, sight
from tenants.database import Tx
from tenants.directory import people
from tenants.errors import Conflict, NeedsStrongerYes, NotFound, OverLimit
from tenants.firewall import lineage, reasons
from tenants.inputs import Given, Input, NotBlank
from tenants.note import CARD, FORGOTTEN, Card, Note, State, handle_of
from tenants.notes import approval, archiving, selected
from tenants.notes.draft import Draft, Project, Provenance, Screened, screened
from tenants.notes.keep import keep_in
from tenants.notes.stage import Staged, lock_writer, make_room, stage_in
from tenants.principal import Principal
from tenants.recall import journal, receipts
from tenants.schema import notes
from tenants.tenant import Door, Tenant
from tenants.vault import Vault

MOST_LISTED = 10_000


_SOURCE = Provenance(source="a request to forget")
_THEIRS = (
    select(*CARD)
    .where(sight.MEMORY, notes.c.author_id == bindparam("author"), notes.c.kept_at.is_not(None))
    .where(notes.c.project == bindparam("project"))
    .order_by(notes.c.decided_at, notes.c.handle)
    .limit(MOST_LISTED + 1)
)


class Authored(Input):
    """Both are needed, and a blank is refused: an unset variable in a script must not widen it."""

    # A name, address or id.
    author: Given
    project: Annotated[Project, NotBlank]


@dataclass(frozen=True, slots=True)
class Forgetting:
    handle: str
    status: Literal["forgotten", "requested"]
    # What waits for a keeper, or was granted at once. None where no request was needed.
    request: Note | None = None


async def forget(
    vault: Vault, caller: Principal, reference: str, reason: str, door: Door, *, yes: bool = False
) -> Forgetting:
    """With `yes`, a person also grants their own request, where their yes is enough for that."""
    handle, yes = handle_of(reference), yes and caller.in_person
    async with vault.transaction(caller) as tx:
        if await journal.forget(tx, caller, handle):
            return Forgetting(handle, "forgotten")
        note = await sight.note(tx, handle)
        if _is_theirs_alone(caller, note, door):
            return await _archive_own(tx, caller, note.handle, reason, door)
        await _require_memory(tx, note)
    text = await worded(note, reason, _SOURCE, caller.tenant)
    asker = approval.as_editor(caller) if caller.in_person else caller
    async with vault.transaction(asker) as tx:
        await lock_writer(tx, asker)
        if yes:
            await selected.lock(tx, [note.handle])
        staged = await request_in(tx, asker, text)
        asked = await _granted(tx, asker, staged.note, door) if yes else staged.note
        await make_room(tx, asker, staged.new, waits=asked.waiting)
    return Forgetting(note.handle, "requested" if asked.waiting else "forgotten", asked)


async def worded(note: Card, reason: str, source: Provenance, tenant: Tenant) -> Screened:
    partition = tenant.partition(note.partition_id)
    draft = Draft(
        title=f"Forget {note.handle}",
        body=reason,
        partition=partition.name,
        # A note outlives its store's place in the configuration.
        store=note.store if note.store in partition.stores else next(iter(partition.stores), note.store),
        supersedes=(note.handle,),
        impact=note.impact,
    )
    return await screened(draft, source)


async def request_in(tx: Tx, writer: Principal, text: Screened) -> Staged:
    return await stage_in(tx, writer, text, request=True)


async def authored(vault: Vault, caller: Principal, asked: Authored) -> list[Card]:
    """The Memory within reach that one person's seats wrote for exactly that project. No global note."""
    caller.require_person("list a person's notes")
    async with vault.transaction(caller) as tx:
        try:
            author = await people.find(tx, asked.author)
        except NotFound:
            # Who has signed in is not for every member to learn.
            return []
        cards = [Card.of(row) for row in await tx.all(_THEIRS, author=author.id, project=asked.project)]
        if len(cards) > MOST_LISTED:
            raise OverLimit(
                f"That is over the limit of {MOST_LISTED:,} notes. `keepgate rollback` takes them by time."
            )
        await receipts.listed(tx, caller, cards)
    return cards


def _is_theirs_alone(caller: Principal, note: Card, door: Door) -> bool:
    """A kept directive took a verified yes, so an agent cannot lift it on its own word."""
    guarded = note.steers and note.state == State.KEPT and not approval.is_verified(caller, door)
    return personal.is_one(note.partition_id) and not guarded


async def _archive_own(tx: Tx, caller: Principal, handle: str, reason: str, door: Door) -> Forgetting:
    [note] = await selected.lock(tx, [handle])
    if not _is_theirs_alone(caller, note, door):
        raise Conflict(f"{handle} has just been moved or kept. Look at it again.")
    scope.writable(tx, caller, personal.NAME, personal.STORE)
    if note.closed_as != FORGOTTEN:
        if note.closed_at:
            await _require_memory(tx, note)
        await archiving.archive(tx, caller, note, door, FORGOTTEN, reason=reasons.screened(reason))
    return Forgetting(handle, "forgotten")


async def _require_memory(tx: Tx, note: Card) -> None:
    if note.waiting:
        raise Conflict(f"{note.handle} is not Memory: it still waits for a yes. Drop it instead.")
    if note.state != State.KEPT:
        why = lineage.no_longer_current(note, await lineage.successor_of(tx, note))
        raise Conflict(f"There is nothing to forget: {why}")


async def _granted(tx: Tx, keeper: Principal, asked: Note, door: Door) -> Note:
    if approval.route(keeper, asked) == "team":
        return asked
    try:
        return (await keep_in(tx, keeper, asked, door)).note
    except NeedsStrongerYes:
        # Raised before anything has changed. The request waits for a door that this tenant verifies.
        return asked
