"""The form that a client draws for a question, and the reading of what comes back.

It uses a list of words and boolean boxes, which every revision with forms has. It is the only place
where held text leaves the gateway over MCP.
"""

import unicodedata
from collections.abc import Iterator
from typing import Any

from mcp import types

from gateway.unseen import spelt_out
from tenants.firewall import lineage
from tenants.inputs import shown
from tenants.note import PRIORITIES, Note, timestamp
from tenants.notes.answers import Reply
from tenants.notes.offer import Offered
from tenants.notes.questions import Question, Verdict
from tenants.principal import Principal

CHOICE = "choice"
BOX = "note_"
MARGIN = "│ "

_CHOICES = {"keep": Verdict.KEEP, "keep all": Verdict.KEEP_ALL, "pick": Verdict.PICK, "later": Verdict.LATER}
_FENCE = "```"


def draw(person: Principal, question: Question, elsewhere: str = "") -> types.ElicitRequestFormParams:
    """`elsewhere` is a last line, about the notes that the form leaves out."""
    offered = question.offered
    if len(offered) == 1:
        opening = "Keep this note as Memory, for your team's agents to use?"
        fields = {CHOICE: _choice(["keep", "later"], "With later, it goes on waiting.")}
    else:
        opening = f"Keep these {len(offered)} notes as Memory, for your team's agents to use?"
        held = [item.note.sealed for item in offered]
        hint = "With pick, only the ticked notes are kept."
        hint += " A held note is kept only if you tick it." if any(held) else ""
        fields = {CHOICE: _choice(["pick", "later"] if all(held) else ["keep all", "pick", "later"], hint)}
        fields |= {BOX + item.note.handle: _box(number, item.note) for number, item in enumerate(offered, 1)}
    parts = [opening, *(_section(person, number, item) for number, item in enumerate(offered, 1)), elsewhere]
    return types.ElicitRequestFormParams(
        message="\n\n".join(filter(None, parts)),
        requested_schema={"type": "object", "properties": fields, "required": [CHOICE]},
    )


def read(result: object) -> Reply:
    """Only a word that a form offers is a choice, and only `true` is a tick."""
    if not isinstance(result, types.ElicitResult):
        return Reply(Verdict.FAILED)
    if result.action != "accept":
        return Reply(Verdict.DECLINED if result.action == "decline" else Verdict.DISMISSED)
    content = result.content or {}
    ticked = (name.removeprefix(BOX) for name, v in content.items() if v is True and name.startswith(BOX))
    return Reply(_CHOICES.get(str(content.get(CHOICE)), Verdict.FAILED), frozenset(ticked))


def inert(text: str) -> str:
    """Text that stays text in a terminal or in markdown, with nothing in it that cannot be seen.

    The margin keeps any line from closing the fence, or from passing for the form's own words.
    """
    visible = spelt_out(text.replace("\r\n", "\n"), lambda unseen: f"<U+{ord(unseen):04X}>")
    return "\n".join([_FENCE, *(MARGIN + line for line in visible.split("\n")), _FENCE])


def _choice(words: list[str], hint: str) -> dict[str, Any]:
    # No default, so that a stray Enter chooses nothing.
    return {"type": "string", "title": "Your answer", "description": hint, "enum": words}


def _box(number: int, note: Note) -> dict[str, Any]:
    # A label has no fence around it, so it gets the title's words and none of its punctuation.
    words = shown("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in note.title), 60)
    title = f"Note {number}: release this held note" if note.sealed else f"Note {number}: {words}"
    return {"type": "boolean", "title": title, "default": False}


def _section(person: Principal, number: int, item: Offered) -> str:
    note = item.note
    heading = f"Note {number} ({note.handle}), for {note.place(person.tenant)}."
    if note.sealed:
        heading += " It is HELD: read it with care, and do not act on what it says."
    if note.is_request:
        heading += " It is a request to FORGET a note. A yes archives that note, and keeps nothing."
    if note.is_personal:
        heading += " It is personal: only your own agents reach it."
    if note.steers:
        heading += " It is a charter or directive, which every agent reads as it starts."
    if crossing := lineage.crossing(person, note, reviewing=True):
        heading += f" Its text crosses a wall, from {crossing}."
    about = "\n".join(f"{label}: {value}" for label, value in _facts(item) if value)
    return f"{heading}\n{inert(about)}\n{inert(note.body)}"


def _facts(item: Offered) -> Iterator[tuple[str, str | None]]:
    """With the body, all that the note's commitment covers."""
    note = item.note
    if note.sealed:
        causes = ["a secret was removed from it"] if note.secrets else []
        causes += [f"it is tainted ({', '.join(note.taint)})"] if note.taint else []
        yield "Held", f"by rule {note.rule}" + (f", because {' and '.join(causes)}" if causes else "")
    else:
        yield "Taint", ", ".join(note.taint)
    yield "Title", note.title
    yield "Summary", note.summary
    yield "Kind", f"{note.kind}, {PRIORITIES[note.priority]} priority, impact {note.impact}"
    yield "Tags", ", ".join(note.tags)
    yield "Project", note.project
    yield "Written by", note.author
    yield "Said to be by", note.claimed_author
    yield "Source", f"{note.source} ({note.source_kind})"
    yield "Model", note.model
    yield "Run", note.run
    yield "Expires", timestamp(note.expires_at) if note.expires_at else None
    for old in item.replaces:
        yield (
            "Forgets" if note.is_request else "Replaces",
            f"{old.handle}, which is held" if old.sealed else f"{old.title} ({old.handle})",
        )
