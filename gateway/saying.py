"""The lines that an agent repeats to its person."""

from collections import defaultdict
from collections.abc import Sequence

from gateway import links
from gateway.plurals import count
from tenants.errors import AlreadyKept, Conflict, Denied, NeedsStrongerYes, OverLimit
from tenants.firewall import lineage
from tenants.inputs import shown
from tenants.note import GRANTED, Card, State
from tenants.notes import answers, approval
from tenants.notes.forget import Forgetting
from tenants.notes.questions import Verdict
from tenants.notes.stage import Staged
from tenants.principal import Principal
from tenants.scope import who_reviews

IN_PERSON = "with `keepgate pending` and `keepgate yes`"

ENDINGS = {
    Verdict.KEEP: "the answer was keep",
    Verdict.KEEP_ALL: "the answer was keep all",
    Verdict.PICK: "the answer was pick",
    Verdict.LATER: "the answer was later",
    Verdict.DECLINED: "the form was declined",
    Verdict.DISMISSED: "the form was dismissed",
    Verdict.FAILED: "the client gave no usable answer to the form",
    Verdict.SILENCE: "no answer came within two minutes",
    Verdict.INTERRUPTED: "the question was interrupted before an answer came",
    Verdict.TOO_FAST: "the answer came too fast to be a person's, and was refused",
    Verdict.USED: "that form was answered already, and an answer works once",
    Verdict.NOT_THEIRS: "the answer came from another person or credential than was asked, and was refused",
}
_STOPPED = {
    Conflict.code: "It, or a note that it replaces, changed while the form was open.",
    Denied.code: "You can no longer keep notes there.",
    NeedsStrongerYes.code: "It needs a stronger yes than this form can give.",
    OverLimit.code: "You have reached today's limit of yeses in the chat (`chat_keeps_per_day`).",
}


def after_staging(writer: Principal, result: Staged, public_url: str | None = None) -> str:
    """With `public_url`, it links to the console."""
    note = result.note
    if note.state == State.KEPT:
        return "That is already Memory, so nothing new was staged."
    if note.secrets:
        opening = "Held: it had a secret in it, which was removed before anything was stored."
    elif note.held and note.taint:
        opening = f"Held: it is tainted ({', '.join(note.taint)})."
    elif note.held:
        opening = f"Held by rule {note.rule}."
    else:
        opening = "Staged." if result.new else "That was already staged."
        opening += f" It is tainted ({', '.join(note.taint)})." if note.taint else ""
    if crossing := lineage.crossing(writer, note):
        opening += f" Its text crosses a wall, from {crossing}."
    match approval.route(writer, note):
        case "chat":
            return f"{opening} It becomes Memory when you say to keep it."
        case "verified":
            where = in_console(writer, public_url, note) if public_url else IN_PERSON
            return f"{opening} It needs your verified yes, {where}."
        case "team":
            return f"{opening} {_others(writer, note)}"


def after_forgetting(caller: Principal, done: Forgetting, public_url: str) -> str:
    if done.request is None or done.status == "forgotten":
        return f"Forgotten. {done.handle} is served no more."
    opening = f"Asked to forget {done.handle}, which is still Memory until {done.request.handle} has a yes."
    match approval.route(caller, done.request):
        case "chat":
            return f"{opening} Say to keep that request, and it is forgotten."
        case "verified":
            return f"{opening} It needs your verified yes, {in_console(caller, public_url, done.request)}."
        case "team":
            return f"{opening} {_others(caller, done.request)}"


def at_the_pause(person: Principal, waiting: Sequence[Card], public_url: str, *, asked: bool = False) -> str:
    """It asks only about the notes that this person can keep, and says who reviews the rest.

    A person who was `asked` just now is not asked again.
    """
    routes = defaultdict(list)
    for card in waiting:
        routes[approval.route(person, card)].append(card)
    lines = []
    if asked and (cards := routes.pop("chat", []) + routes.pop("verified", [])):
        lines.append(f"{_notes(cards)} for you, {in_console(person, public_url)}.")
    if cards := routes["chat"]:
        lines.append(f"{_notes(cards)} for your yes: keep all, pick, or later?")
    if cards := routes["verified"]:
        lines.append(f"{_notes(cards)} for your verified yes, {in_console(person, public_url)}.")
    if cards := routes["team"]:
        lines += [
            f"{_notes(cards)} for someone else.",
            *dict.fromkeys(_others(person, card) for card in cards),
        ]
    return " ".join(lines)


def header(waiting: int, held: int) -> str:
    return f"{waiting} waiting · {held} held"


def in_console(person: Principal, public_url: str, note: Card | None = None) -> str:
    tenant_id = person.tenant.id
    link = links.note(public_url, tenant_id, note.handle) if note else links.review(public_url, tenant_id)
    return f"at {link} or {IN_PERSON}"


def left_out(person: Principal, how_many: int, public_url: str) -> str:
    """A form's last line."""
    if not how_many:
        return ""
    return (
        f"This form leaves out {how_many:,} of your waiting notes: too long or too many to show here, or in "
        f"need of another kind of review. They are at {links.review(public_url, person.tenant.id)}"
    )


def after_form(person: Principal, verdict: Verdict, result: answers.Result, public_url: str) -> str:
    note = result.note
    if result.status == answers.KEPT:
        return kept(note, result.replaced) if note else f"Kept. {result.handle} is Memory."
    if note is None:
        return f"Not kept: {result.handle} is no longer within your reach."
    if note.closed_as == GRANTED:
        return kept(note, ())
    if note.state == State.KEPT:
        return f"Kept. {named(note)} was already kept by {note.reviewer}."
    if result.status == AlreadyKept.code:
        return f"Kept. The text of {named(note)} was already kept as another note."
    if note.state == State.DROPPED:
        return f"Not kept: {named(note)} was already dropped by {note.reviewer}."
    if result.status != answers.NOT_CHOSEN:
        why = _STOPPED.get(result.status, _STOPPED[Conflict.code])
    elif verdict not in answers.YESES:
        why = f"It goes on waiting: {ENDINGS[verdict]}."
    else:
        why = "It is held, and was not chosen by itself." if note.sealed else "It was not picked."
    return f"Not kept: {named(note)}. {why} Review it {in_console(person, public_url, note)}."


def kept(note: Card, archived: Sequence[str]) -> str:
    if note.is_request:
        return f"Kept. The request {note.handle} is granted: {', '.join(note.supersedes)} is forgotten."
    replaced = f" It replaces {', '.join(archived)}." if archived else ""
    how = "in the chat" if note.door == "chat" else f"by {note.door}"
    return (
        f"Kept. {named(note)} is Memory: written by {note.author}, on {note.reviewer}'s yes {how}.{replaced}"
    )


def dropped(note: Card) -> str:
    return f"Not kept: {named(note)} is dropped, and the same text will be refused from here on."


def named(note: Card) -> str:
    return note.handle if note.sealed else f"“{shown(note.title, 200)}” ({note.id})"


def _notes(cards: Sequence[Card]) -> str:
    return count(len(cards), "note waits", "notes wait")


def _others(person: Principal, note: Card) -> str:
    partition = person.tenant.partition(note.partition_id)
    second = " It takes a second person's yes." if partition.name in person.can_keep else ""
    return who_reviews(partition) + second
