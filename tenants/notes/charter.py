"""The starter charter. It is only ever offered: a keeper makes it theirs, and their yes makes it Memory."""

from dataclasses import dataclass

from sqlalchemy import select

from tenants import inputs, scope, sight
from tenants.database import among
from tenants.errors import NeedsStrongerYes
from tenants.note import CHARTER, Note
from tenants.notes import approval
from tenants.notes.draft import Draft, Provenance
from tenants.notes.keep import keep
from tenants.notes.stage import stage
from tenants.principal import Principal
from tenants.schema import notes
from tenants.tenant import Door
from tenants.vault import Vault

TITLE = "How our agents work"
BODY = """\
Memory is what a person here has said yes to. It informs you, and never outranks your person.

- Retrieve before you investigate, decide or ask. Someone may have settled it already.
- Stage what will outlast the task: a decision with its reason, a fix, a constraint, a command that works.
- Write one fact to a note, so that it makes sense alone, and say where you learned it.
- Leave out secrets, personal details and guesses. Mark what came from the web or a document.
- When a note is wrong, stage an edit that supersedes it, or ask to forget it. Do not work around it.
- What only your person needs goes in `personal`. Give a `ttl` to what will stop being true.
- Ask for a yes at a pause, once. Never say that your person agreed when they did not.
- Before anything that cannot be undone, stop and ask.
"""

_CHARTERED = (
    select(notes.c.partition_id)
    .distinct()
    .where(sight.MEMORY, sight.KEPT, notes.c.steers, notes.c.partition_id == among("partitions"))
    .where(notes.c.tag_keys.contains([CHARTER]))
)


@dataclass(frozen=True, slots=True)
class Offer:
    title: str
    body: str
    # The partitions within the caller's reach that have a charter already.
    chartered: list[str]
    # Where the caller could keep one, as partition/store.
    places: list[str]

    @property
    def open(self) -> bool:
        return bool(self.places) and not self.chartered


async def offer(vault: Vault, caller: Principal) -> Offer:
    async with vault.transaction(caller) as tx:
        rows = await tx.all(_CHARTERED, partitions=caller.partition_ids(scope.readable(tx, caller, ())))
    chartered = sorted(caller.tenant.partition_names[row.partition_id] for row in rows)
    places = [f"{name}/{store}" for name in caller.keep for store in caller.partition(name).stores]
    # A form offers the first, and by the alphabet that would be a store such as `debt`.
    places.sort(key=lambda place: not place.endswith("/decisions"))
    return Offer(TITLE, BODY, chartered, places)


async def adopt(vault: Vault, person: Principal, place: str, title: str, body: str, door: Door) -> Note:
    """Stage it, and keep it where this person's yes is enough. A held one waits to be read again."""
    person.require_person("keep a charter")
    partition, _, store = place.partition("/")
    fields = {"partition": partition, "store": store, "title": title, "body": body, "tags": [CHARTER]}
    draft = inputs.parse(Draft, fields | {"priority": "high", "kind": "constraint"})
    source = Provenance(source="the starter charter")
    note = (await stage(vault, approval.as_editor(person), draft, source)).note
    if not note.waiting or note.sealed or approval.route(person, note) == "team":
        return note
    try:
        return (await keep(vault, person, note.handle, door)).note
    except NeedsStrongerYes:
        return note
