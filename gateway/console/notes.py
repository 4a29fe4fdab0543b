"""One note's own page, with its history, and the form for editing it."""

from typing import get_args

from starlette.responses import Response

from gateway.console.entrance import action, page
from gateway.console.visit import Visit
from tenants.errors import KeepgateError
from tenants.inputs import shown
from tenants.note import EDITABLE, PRIORITIES, Impact, Kind, Note
from tenants.notes import edit
from tenants.recall import dossier, history, reading
from tenants.tenant import Door

_OPTIONS = {"kind": get_args(Kind), "impact": get_args(Impact), "priority": PRIORITIES}


async def note_page(visit: Visit) -> Response:
    case = await dossier.dossier(visit.vault, visit.who, visit.param("handle"))
    past = await history.history(visit.vault, visit.who, case.note.handle)
    return await visit.render("note.html", case=case, past=past, section=_section(case.note))


async def edit_form(visit: Visit) -> Response:
    note = (await reading.read(visit.vault, visit.who, visit.param("handle"))).note
    return await _form(visit, note, _as_fields(note), None)


async def save_edit(visit: Visit) -> Response:
    note = (await reading.read(visit.vault, visit.who, visit.param("handle"))).note
    sent, before = {name: visit.field(name) for name in EDITABLE}, _as_fields(note)
    changes = {name: value for name, value in sent.items() if value != before[name]}
    try:
        edited = await edit.edit_and_keep(visit.vault, visit.who, note.handle, changes, Door.CONSOLE)
    except KeepgateError as error:
        # The form comes back as it was sent, so that a refusal loses no work.
        return await _form(visit, note, sent, error)
    own_page = visit.at(f"/notes/{edited.note.handle}")
    if edited.waits_because:
        return visit.redirect(own_page, edited.waits_because, "warn")
    url = visit.at("/review") if note.waiting else own_page
    return visit.redirect(url, f"Kept “{shown(edited.note.title)}”.")


async def _form(visit: Visit, note: Note, values: dict[str, str], error: KeepgateError | None) -> Response:
    return await visit.render_form(
        "note_edit.html",
        error,
        section=_section(note),
        note=note,
        values=values,
        options={"store": visit.who.tenant.partition(note.partition_id).stores, **_OPTIONS},
    )


def _as_fields(note: Note) -> dict[str, str]:
    texts = {"tags": ", ".join(note.tags), "priority": PRIORITIES[note.priority]}
    return {name: texts[name] if name in texts else getattr(note, name) or "" for name in EDITABLE}


def _section(note: Note) -> str:
    return "memory" if note.kept_at else "review"


routes = [
    page("/notes/{handle}", note_page),
    page("/notes/{handle}/edit", edit_form),
    action("/notes/{handle}/edit", save_edit),
]
