"""What each tool does: call one operation, and render its result."""

from dataclasses import dataclass
from typing import Annotated, Any, NotRequired

from typing_extensions import TypedDict

from gateway import saying, views
from gateway.mcp.asking import Asking
from gateway.runtime import Runtime
from tenants.errors import Invalid
from tenants.inputs import Input, Name, Omittable, Reason, Tags, Why, shown
from tenants.note import Card, timestamp
from tenants.notes import drop as dropping
from tenants.notes import forget as forgetting
from tenants.notes import stage as staging
from tenants.notes.draft import Draft, Provenance
from tenants.principal import Principal
from tenants.recall import bootpack as booting
from tenants.recall import journal as journalling
from tenants.recall import outcome as reporting
from tenants.recall import reading, waiting
from tenants.recall import retrieve as retrieving
from tenants.tenant import Door

NOTES_SHOWN = 50
NOT_MEMORY = "Not yet Memory: nobody has said yes to this text."

MaybeName = Annotated[Name | None, Omittable]


@dataclass(frozen=True, slots=True)
class Call:
    runtime: Runtime
    caller: Principal
    asking: Asking


class Nothing(Input):
    pass


class Stage(Input):
    note: Draft
    provenance: Provenance


class Drop(Input):
    note: Name
    reason: Reason | None = None


class Forget(Input):
    note: Name
    reason: Why


class Pending(Input):
    note: MaybeName = None


class Read(Input):
    note: MaybeName = None
    path: MaybeName = None
    tags: Tags = ()
    cursor: MaybeName = None


class WaitingNote(TypedDict):
    id: str
    title: str
    author: str
    held: bool
    first_line: str
    written: str
    rule: NotRequired[str]
    taint: NotRequired[list[str]]
    crosses_wall: NotRequired[str]
    body: NotRequired[str]
    label: NotRequired[str]


class Waiting(TypedDict):
    header: str
    pending: int
    held: int
    notes: list[WaitingNote]
    more: NotRequired[int]
    say: str


Moved = TypedDict("Moved", {"id": str, "yield": str})


class Reported(TypedDict):
    rid: str
    verdict: str
    moved: list[Moved]


async def retrieve(call: Call, query: retrieving.Query) -> dict[str, Any]:
    return await retrieving.retrieve(call.runtime.vault, call.caller, query)


async def stage(call: Call, given: Stage) -> views.StagedView:
    result = await staging.stage(call.runtime.vault, call.caller, given.note, given.provenance)
    return views.staged(
        call.caller.tenant, result, saying.after_staging(call.caller, result, call.runtime.public_url)
    )


async def bootpack(call: Call, boot: booting.Boot) -> str:
    return await booting.bootpack(call.runtime.vault, call.caller, boot)


async def drop(call: Call, given: Drop) -> str:
    return saying.dropped(
        await dropping.drop(call.runtime.vault, call.caller, given.note, given.reason, Door.CHAT)
    )


async def forget(call: Call, given: Forget) -> views.ForgottenView:
    done = await forgetting.forget(call.runtime.vault, call.caller, given.note, given.reason, Door.CHAT)
    return views.forgotten(done, saying.after_forgetting(call.caller, done, call.runtime.public_url))


async def journal(call: Call, given: journalling.Reflection) -> views.JournalView:
    return views.journalled(*await journalling.write(call.runtime.vault, call.caller, given))


async def pending(call: Call, given: Pending) -> Waiting | WaitingNote:
    if given.note:
        note = await reading.read_waiting(call.runtime.vault, call.caller, given.note)
        return {
            **_waiting_note(call.caller, note),
            "body": "" if note.sealed else note.body,
            "label": NOT_MEMORY,
        }
    cards = await waiting.own(call.runtime.vault, call.caller)
    held = sum(card.held for card in cards)
    result: Waiting = {
        "header": saying.header(len(cards) - held, held),
        "pending": len(cards) - held,
        "held": held,
        "notes": [_waiting_note(call.caller, card) for card in cards[:NOTES_SHOWN]],
        "say": saying.at_the_pause(call.caller, cards, call.runtime.public_url),
    }
    if len(cards) > NOTES_SHOWN:
        result["more"] = len(cards) - NOTES_SHOWN
    return result


def _waiting_note(caller: Principal, card: Card) -> WaitingNote:
    shown_note: WaitingNote = {
        "id": card.handle if card.sealed else card.id,
        "title": "" if card.sealed else card.title,
        "author": card.author,
        "held": card.sealed,
        "first_line": "" if card.sealed else shown(card.first_line, 160),
        "written": timestamp(card.written_at),
    }
    if card.sealed:
        shown_note["rule"] = card.rule
    elif card.taint:
        shown_note["taint"] = card.taint
    if source := views.crosses_wall(caller, card):
        shown_note["crosses_wall"] = source
    return shown_note


async def read(call: Call, given: Read) -> views.NoteView | views.PageView:
    vault, caller = call.runtime.vault, call.caller
    if given.note is None:
        found = await reading.list_notes(
            vault, caller, given.path or "", tags=given.tags, cursor=given.cursor, count=NOTES_SHOWN
        )
        return views.page(caller, found)
    if given.path or given.tags or given.cursor:
        raise Invalid("Give `note` to read one note, or `path`, `tags` and `cursor` to list, and not both.")
    return views.note(caller, await reading.read(vault, caller, given.note))


async def outcome(call: Call, given: reporting.Outcome) -> Reported:
    moved = await reporting.report(call.runtime.vault, call.caller, given)
    return {
        "rid": given.rid,
        "verdict": given.verdict,
        "moved": [{"id": c.id, "yield": c.yield_text} for c in moved],
    }


async def status(call: Call, _: Nothing) -> views.StatusView:
    vault = call.runtime.vault
    return views.status(vault, call.caller, await waiting.counts(vault, call.caller), call.runtime.public_url)
