"""What a keeper's forms post: a yes, a no, a flag, a clear, a move or a lift, for one note or many.

Each `note` field is a handle, then the commitment and the partition that the page showed, with colons.
"""

from collections.abc import Awaitable, Callable

from starlette.responses import JSONResponse, Response

from gateway.console import choices
from gateway.console.entrance import action, wants_json
from gateway.console.flash import Tone
from gateway.console.visit import Visit
from gateway.pages.site import HEADERS
from gateway.plurals import count
from tenants import inputs
from tenants.errors import Invalid, KeepgateError
from tenants.inputs import Reason
from tenants.note import GRANTED, Note, handle_of
from tenants.notes import clear, drop, flag, keep, move
from tenants.tenant import Door


class No(inputs.Input):
    reason: Reason


async def say_yes(visit: Visit) -> Response:
    async def one(handle: str, saw: str) -> Note:
        commitment, _, partition = saw.partition(":")
        return (await say(visit.vault, visit.who, handle, Door.CONSOLE, commitment, partition or None)).note

    say, did = (clear.keep_and_clear, "Kept and cleared") if visit.field("clear") else (keep.keep, "Kept")
    return await _each(visit, did, one)


async def clear_taint(visit: Visit) -> Response:
    async def one(handle: str, _: str) -> Note:
        return (await clear.clear(visit.vault, visit.who, [handle], Door.CONSOLE))[0].note

    return await _each(visit, "Cleared the taint of", one)


async def say_no(visit: Visit) -> Response:
    reason = inputs.parse(No, {"reason": visit.field("reason")}).reason
    return await _each(
        visit, "Dropped", lambda h, _: drop.drop(visit.vault, visit.who, h, reason, Door.CONSOLE)
    )


async def set_flag(visit: Visit) -> Response:
    level, did = (0, "Took the flag off") if visit.field("flag") == "off" else (1, "Flagged")
    return await _each(visit, did, lambda h, _: flag.flag(visit.vault, visit.who, h, level, Door.CONSOLE))


async def lift(visit: Visit) -> Response:
    did = "Lifted the rejection of"
    return await _each(visit, did, lambda h, _: drop.lift(visit.vault, visit.who, h, Door.CONSOLE))


async def move_to(visit: Visit) -> Response:
    partition, _, store = visit.field("to").partition("/")
    try:
        if not store:
            raise Invalid("Choose the store to move to.")
        moved = await move.move(
            visit.vault, visit.who, list(_selected(visit)), partition, store, Door.CONSOLE
        )
    except KeepgateError as error:
        return await _answer(visit, error.message, "danger", _return_to(visit, "back"))
    return await _answer(
        visit, f"Moved {_named(moved)} to {partition}/{store}.", "good", _return_to(visit, "back")
    )


async def _each(visit: Visit, did: str, decide: Callable[[str, str], Awaitable[Note]]) -> Response:
    """Each note is decided alone, so one refusal holds up no other."""
    done: list[Note] = []
    refusals: list[str] = []
    for handle, saw in _selected(visit).items():
        try:
            done.append(await decide(handle, saw))
        except KeepgateError as error:
            refusals.append(error.message)
    granted = [note for note in done if note.closed_as == GRANTED and did.startswith("Kept")]
    others = [note for note in done if note not in granted]
    said = [f"{did} {_named(others)}."] if others else []
    if granted:
        said.append(f"Forgot {count(len(granted), 'note')}.")
    if not refusals:
        return await _answer(
            visit,
            " ".join(said) if said else "Select at least one note first.",
            "good" if said else "info",
            _return_to(visit, "next"),
        )
    if done or len(refusals) > 1:
        said.append(f"{count(len(refusals), 'note')} did not change.")
    return await _answer(visit, " ".join([*said, refusals[0]]), "danger", _return_to(visit, "back"))


async def _answer(visit: Visit, message: str, tone: Tone, url: str) -> Response:
    if wants_json(visit.request):
        return JSONResponse(
            {"tone": tone, "text": message, "waiting": await visit.waiting()}, headers=HEADERS
        )
    return visit.redirect(url, message, tone)


def _selected(visit: Visit) -> dict[str, str]:
    pairs = (value.partition(":") for value in choices.within_limit(visit.fields("note")))
    return {handle_of(reference): saw for reference, _, saw in pairs}


def _return_to(visit: Visit, field: str) -> str:
    url = visit.field(field) or visit.field("back")
    return url if url.startswith(visit.at("/")) else visit.at("/review")


def _named(notes: list[Note]) -> str:
    return f"“{inputs.shown(notes[0].title)}”" if len(notes) == 1 else count(len(notes), "note")


routes = [
    action("/review/keep", say_yes),
    action("/review/drop", say_no),
    action("/review/flag", set_flag),
    action("/review/clear", clear_taint),
    action("/review/lift", lift),
    action("/review/move", move_to),
]
