"""A privacy officer's request about one person: find what concerns them, and erase what was found."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import rfc8785
from pydantic import Field

from tenants.directory import people
from tenants.directory.people import Person
from tenants.erasure import copies, repeats, traces, wiping
from tenants.erasure.copies import Copy
from tenants.erasure.erase import reasoned, require_eraser
from tenants.erasure.mentions import Terms, is_telling
from tenants.erasure.repeats import Repeats
from tenants.erasure.search import MOST_ITEMS, Item, Search
from tenants.erasure.traces import Kind
from tenants.errors import Conflict, Invalid, NotFound
from tenants.inputs import Given, Input, Listed, Name, NotBlank, Why, shown
from tenants.ledger.entry import Action, Datum, Entry, commitment, new_salt
from tenants.note import ERASED
from tenants.notes.draft import Project
from tenants.principal import Principal, Role
from tenants.tenant import Door
from tenants.vault import Vault

MOST_TERMS = 32
# A shorter subject claim, such as `1042`, would match by chance.
_TELLING_SUBJECT = 8

Keys = Annotated[tuple[Name, ...], Field(max_length=MOST_ITEMS), Listed]


class Subject(Input):
    # By id, name, address or subject. The name of someone who never signed in counts as a term.
    person: Given | None = None
    # Other names and addresses of theirs.
    terms: Annotated[tuple[Given, ...], Field(max_length=MOST_TERMS)] = ()
    project: Annotated[Project, NotBlank] | None = None


class Request(Subject):
    # That of the search whose items are to be erased.
    preview: Name
    reason: Why
    leave_out: Keys = ()
    # Items of other people's to erase too, or with `mentions` all of them.
    include: Keys = ()
    mentions: bool = False


@dataclass(frozen=True, slots=True)
class Found:
    # The id of the person, if one was named.
    person: str | None
    # All that was searched for, with the person's own name and address.
    terms: list[str]
    project: str | None
    items: list[Item]
    warnings: list[str]
    # It stands for exactly these items.
    preview: str
    # It opens the entry's commitment to the terms, and is stored nowhere.
    salt: str


@dataclass(frozen=True, slots=True)
class Erased:
    request: str
    # The keys of the items.
    erased: list[str]
    left: list[str]
    may_repeat: Repeats
    out_of_reach: list[Copy]
    warnings: list[str]
    files_pending: bool


async def find(
    vault: Vault, officer: Principal, asked: Subject, door: Door, action: Action = Action.SUBJECT_SEARCHED
) -> Found:
    officer.require_role(Role.PRIVACY, "search for what concerns a person")
    if not (asked.person or asked.terms):
        raise Invalid("Name a person, or give at least one term. Nothing was searched or changed.")
    salt = new_salt()
    # The entry goes first, so that a search which fails or is cut short is on the ledger too.
    async with vault.transaction(officer) as tx:
        person, stranger = None, []
        try:
            person = await people.find(tx, asked.person) if asked.person else None
        except NotFound:
            stranger = [asked.person or ""]
        who = person.id if person else None
        terms = Terms([*_known_as(person), *stranger, *asked.terms])
        sought = rfc8785.dumps({"terms": terms.given, "project": asked.project})
        data: dict[str, Datum] = {"who": who, "terms": len(terms.given)}
        tx.record(Entry(action, officer.actor, door.value, content=commitment(salt, sought), data=data))
    async with vault.transaction(officer, snapshot=True, patient=True) as tx:
        search = Search(tx, officer.tenant, person, terms, asked.project)
        await search.run()
    if stranger:
        search.warnings.insert(0, "Nobody of that name has signed in, so only mentions were searched for.")
    items = sorted(
        search.items.values(), key=lambda item: (item.others, list(Kind).index(item.kind), item.key)
    )
    digest = hashlib.sha256(rfc8785.dumps([who, *([i.key, i.others] for i in items)]))
    return Found(who, terms.given, asked.project, items, search.warnings, digest.hexdigest()[:32], salt.hex())


async def erase(vault: Vault, officer: Principal, asked: Request, door: Door) -> Erased:
    """In batches, each with its entries. If it is cut short, a new search finds what is left."""
    require_eraser(officer, Role.PRIVACY, "erase what concerns a person")
    found = await find(vault, officer, asked, door)
    if found.preview != asked.preview.strip():
        raise Conflict("The search no longer finds what you previewed, so nothing was erased. Search again.")
    chosen = _chosen(found, asked)
    if Terms(found.terms).within(asked.reason):
        raise Invalid("The reason is kept, so it must not name them. Use the number of their request.")
    request, handles = secrets.token_hex(8), [item.id for item in chosen if item.kind is Kind.NOTE]
    async with vault.transaction(officer) as tx:
        may_repeat = await repeats.of(tx, officer.tenant, handles)
        out_of_reach = await copies.out_of_reach(vault, tx, handles)
        entry = await reasoned(tx, Action.SUBJECT_ERASED, officer, door, asked.reason)
        counts = {"items": len(chosen), "left": len(found.items) - len(chosen)}
        tx.record(replace(entry, data={"who": found.person, "request": request, **counts}))
    each_note = replace(entry, action=Action.NOTE_ERASED, reason=None, data={"request": request})
    for kind in Kind:
        ids = [item.id for item in chosen if item.kind is kind]
        for batch in (ids[start : start + wiping.BATCH] for start in range(0, len(ids), wiping.BATCH)):
            async with vault.transaction(officer) as tx:
                if kind is Kind.NOTE:
                    await wiping.wipe(tx, batch, each_note)
                else:
                    await traces.erase(tx, officer.actor, kind, batch, who=found.person, request=request)
    erased = {item.key: item for item in chosen}
    return Erased(
        request=request,
        erased=list(erased),
        left=[item.key for item in found.items if item.key not in erased],
        may_repeat=may_repeat,
        out_of_reach=[*out_of_reach, *(copies.OF_A_PERSON if found.person else ())],
        warnings=found.warnings,
        files_pending=not await copies.files_gone(vault, officer.tenant.id),
    )


def known_keys(found: Found, keys: Sequence[str]) -> set[str]:
    """A key that is mistyped must not let its item be erased."""
    given = {key.strip().lower() for key in keys}
    if unknown := sorted(given - {item.key for item in found.items}):
        raise Invalid(f"The search has no item `{shown(unknown[0])}`. Use a key as it is listed.")
    return given


def _chosen(found: Found, asked: Request) -> list[Item]:
    left_out, included = known_keys(found, asked.leave_out), known_keys(found, asked.include)
    chosen = [
        item
        for item in found.items
        if item.key not in left_out and (not item.others or asked.mentions or item.key in included)
    ]
    if not chosen:
        raise Invalid("There is nothing to erase. What other people wrote goes only if you include it.")
    return chosen


def _known_as(person: Person | None) -> list[str]:
    if person is None or person.issuer == traces.NO_ISSUER:
        return []
    subject = person.subject if len(person.subject) >= _TELLING_SUBJECT else None
    known = (name.strip("*") for name in (person.label, person.email, subject) if name and name != ERASED)
    return [name for name in known if is_telling(name)]
