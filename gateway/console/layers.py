"""Forgetting and proposing a note, the person's journal, and the starter charter."""

from starlette.responses import Response

from gateway.console.entrance import action, page
from gateway.console.visit import Visit
from tenants import inputs
from tenants.errors import KeepgateError
from tenants.inputs import Why
from tenants.notes import charter, forget, propose
from tenants.recall import journal
from tenants.tenant import Door


class Forget(inputs.Input):
    reason: Why


async def forget_note(visit: Visit) -> Response:
    handle, reason = visit.param("handle"), inputs.parse(Forget, {"reason": visit.field("reason")}).reason
    done = await forget.forget(visit.vault, visit.who, handle, reason, Door.CONSOLE, yes=True)
    if done.request and done.status == "requested":
        words = "Your request waits for a keeper. Until their yes, the note is still Memory."
        return visit.redirect(visit.at(f"/notes/{done.request.handle}"), words, "info")
    back = "/journal" if visit.field("from") == "journal" else f"/notes/{done.handle}"
    return visit.redirect(visit.at(back), "Forgotten. No agent is served it any more.")


async def propose_note(visit: Visit) -> Response:
    partition, _, store = visit.field("to").partition("/")
    staged = await propose.propose(visit.vault, visit.who, visit.param("handle"), partition, store)
    words = (
        f"A copy waits for a yes in {partition}." if staged.note.waiting else f"{partition} has it already."
    )
    return visit.redirect(visit.at(f"/notes/{staged.note.handle}"), words)


async def journal_page(visit: Visit) -> Response:
    entries = await journal.entries(visit.vault, visit.who)
    return await visit.render("journal.html", section="memory", entries=entries, label=journal.LABEL)


async def charter_form(visit: Visit, error: KeepgateError | None = None) -> Response:
    offer = await charter.offer(visit.vault, visit.who)
    # After a refusal the form comes back as it was sent, so that no work is lost.
    values = {name: visit.field(name) for name in ("title", "body", "to")} if error else offer
    return await visit.render_form("charter.html", error, section="memory", offer=offer, values=values)


async def adopt_charter(visit: Visit) -> Response:
    place, title, body = (visit.field(name) for name in ("to", "title", "body"))
    try:
        note = await charter.adopt(visit.vault, visit.who, place, title, body, Door.CONSOLE)
    except KeepgateError as error:
        return await charter_form(visit, error)
    own_page = visit.at(f"/notes/{note.handle}")
    if note.waiting:
        return visit.redirect(own_page, "Your charter is staged, and waits for a yes.", "info")
    return visit.redirect(own_page, "Kept. Every agent in reach now reads it as it boots.")


routes = [
    action("/notes/{handle}/forget", forget_note),
    action("/notes/{handle}/propose", propose_note),
    page("/journal", journal_page),
    page("/charter", charter_form),
    action("/charter", adopt_charter),
]
