"""The write path: wall, Sentinel, lineage, policy, duplicates, salience, commit."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, func, select, update

from tenants import scope, sight
from tenants.database import Tx, in_tenant
from tenants.errors import Blocked, OverLimit
from tenants.firewall import lineage, policy, provenance, reasons
from tenants.firewall.lineage import Lineage
from tenants.inputs import shown
from tenants.ledger.entry import Action, Entry
from tenants.note import EDITABLE, Layer, Note
from tenants.notes import duplicates, inference, records, similarity
from tenants.notes.draft import Draft, Provenance, Screened, screened
from tenants.notes.duplicates import Near
from tenants.notes.ruled import Ruled, as_written, ruled_on, words_of
from tenants.principal import Principal
from tenants.recall import vectors
from tenants.schema import notes, quotas
from tenants.vault import Vault

_WAITING = select(func.count()).where(in_tenant(notes), notes.c.author_id == sight.ME, sight.WAITING)
_TAKE_ROOM = (
    update(quotas)
    .where(in_tenant(quotas), quotas.c.notes + bindparam("added") <= bindparam("most"))
    .values(notes=quotas.c.notes + bindparam("added"))
    .returning(quotas.c.notes)
)


@dataclass(frozen=True, slots=True)
class Staged:
    note: Note
    # False where the same text was there already, and `note` is that one.
    new: bool
    near: Near | None = None
    injections: tuple[str, ...] = ()


async def stage(vault: Vault, writer: Principal, draft: Draft, source: Provenance) -> Staged:
    """Store a note to wait for a person's yes."""
    text = await screened(draft, source)
    async with vault.transaction(writer) as tx:
        await lock_writer(tx, writer)
        staged = await stage_in(tx, writer, text)
        await make_room(tx, writer, staged.new, waits=True)
    if staged.new:
        vectors.embed_ahead(vault, tx.tenant_id, staged.note)
    return staged


async def lock_writer(tx: Tx, writer: Principal) -> None:
    """One person's agents take turns, so that racing calls find each other's note."""
    await tx.lock(f"writer/{writer.id}")


async def stage_in(
    tx: Tx,
    writer: Principal,
    text: Screened,
    *,
    hold: policy.Ruling | None = None,
    request: bool = False,
    **import_mark: Any,
) -> Staged:
    """`hold` is a ruling that holds the note where the policy would not. `request` is for `forget`."""
    draft, source = text.draft, text.provenance
    partition = scope.writable(tx, writer, draft.partition, draft.store)
    repeated = await inference.repeated(tx, words_of(text))
    line = await lineage.trace(tx, partition, source.parents, draft.supersedes, repeated)
    values = as_written(writer, text, line)
    if request:
        values["layer"] = Layer.REQUEST
    seen = bool(await duplicates.known(tx, partition.id, [values["fingerprint"]]))
    withdrawn = seen and await duplicates.was_withdrawn(tx, partition.id, values["fingerprint"])
    ruled = await ruled_on(writer, text, partition, line, values, withdrawn=withdrawn, hold=hold)
    if ruled.ruling.action == "block":
        raise tx.refusal(
            Blocked(_why_blocked(ruled.ruling, ruled.write)),
            Entry(Action.NOTE_BLOCKED, writer.actor, partition=partition.id, data=ruled.facts),
        )
    if seen and (twin := await _answered_before(tx, writer, ruled)):
        return Staged(twin, new=False)

    grams = similarity.trigrams(draft.body)
    bands = similarity.bands(grams)
    # How near a guess comes would let an agent read Memory a word at a time.
    near = None if tx.read_frozen or request else await duplicates.nearest(tx, partition.id, grams, bands)
    note = await records.add(tx, **ruled.row(tx, writer, bands, near), **import_mark)
    ruled.record(tx, writer, note)
    return Staged(note, new=True, near=near, injections=tuple(text.injections))


async def _answered_before(tx: Tx, writer: Principal, ruled: Ruled) -> Note | None:
    """The note that has this text already. Text that was dropped is refused."""
    draft, partition, line, values = ruled.text.draft, ruled.partition, ruled.line, ruled.values
    # What a connection's project retrieves, the global notes, is as much Memory there as its own.
    twins = await duplicates.twins(
        tx, partition.id, values["project"], values["fingerprint"], or_global=not draft.project
    )
    for twin in twins:
        if _adds_nothing(twin, values, line, draft):
            return twin
    # A no to one retagging of a kept note is no answer to another.
    retags = any(twin.handle in line.supersedes for twin in twins)
    rejections = await duplicates.rejections(tx, partition.id, values["project"], values["fingerprint"])
    if rejection := next((old for old in rejections if not retags or _alike(old, values)), None):
        data = {**ruled.facts, "rule": policy.DROPPED_BEFORE.rule, "dropped": rejection.handle}
        entry = Entry(Action.NOTE_BLOCKED, writer.actor, partition=partition.id, data=data)
        raise tx.refusal(Blocked(_lesson(rejection)), entry)
    return None


async def waiting_count(tx: Tx) -> int:
    """How many of the caller's own notes wait."""
    return int(await tx.scalar(_WAITING))


async def make_room(tx: Tx, writer: Principal, added: int, *, waits: bool) -> None:
    """Count the notes just added against the limits. It comes late, as it locks a row of the whole tenant."""
    if not added:
        return
    limits = writer.tenant.limits
    if waits and await waiting_count(tx) > limits.waiting_per_person:
        raise OverLimit(
            f"You have {limits.waiting_per_person:,} notes waiting, which is the limit `waiting_per_person`. "
            "Have some kept or dropped, then stage this again."
        )
    if await tx.scalar(_TAKE_ROOM, added=int(added), most=limits.notes) is None:
        raise OverLimit(
            f"This tenant holds {limits.notes:,} notes, which is its limit `notes`. An admin can raise it."
        )


def _adds_nothing(twin: Note, values: dict[str, Any], line: Lineage, draft: Draft) -> bool:
    """The same text is news only as an edit: of its twin's tags or spelling, or to replace another note."""
    if twin.layer != values["layer"] or not set(line.supersedes) <= {twin.handle, *twin.supersedes}:
        return False
    if not line.supersedes:
        return True
    same_life = draft.ttl is None if twin.handle in line.supersedes else True
    return same_life and (draft.ttl is None) == (twin.expires_at is None) and _alike(twin, values)


def _alike(note: Note, values: dict[str, Any]) -> bool:
    return all(getattr(note, name) == values[name] for name in EDITABLE)


def _why_blocked(ruling: policy.Ruling, write: policy.Write) -> str:
    if provenance.INJECTION in write.taint and write.source_kind in provenance.TAINTED_KINDS:
        return (
            f"Blocked by rule {ruling.rule}: text from a {write.source_kind} source is aimed at the model. "
            "Nothing was stored. Tell your person, and stage only the facts, in your own words."
        )
    return (
        f"Blocked by rule {ruling.rule} of this tenant's policy. Nothing was stored. "
        "Tell your person: an admin sets the policy."
    )


def _lesson(rejection: Note) -> str:
    words = reasons.for_agents(rejection.reason)
    reason = f"Their reason: “{shown(words, 2000)}”." if words else "They left no reason to pass on."
    return (
        f"This text was dropped by {rejection.reviewer}. {reason} "
        "Stage it again only if it has changed. "
        f"A person can allow it with `keepgate lift {rejection.handle}`."
    )
