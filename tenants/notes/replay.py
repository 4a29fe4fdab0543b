"""What a draft policy would have made of past writes. It changes nothing."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field
from sqlalchemy import Text, bindparam, select, true, tuple_

from tenants import scope, sight
from tenants.database import Tx, each
from tenants.directory import people
from tenants.directory.policies import Draft
from tenants.directory.walls import Walls, walls_now
from tenants.errors import NotFound
from tenants.firewall import enforcement, policy_file
from tenants.firewall.policy import UNKEPT_TEXT, Policy, Ruling, Write
from tenants.inputs import Name, Omittable
from tenants.note import Card, Note, State
from tenants.principal import Principal, Role, agent_in
from tenants.recall import cursors, receipts
from tenants.recall.retrieve import Scope
from tenants.schema import notes
from tenants.vault import Vault

MOST_AT_ONCE = 2000
# A call that takes longer than this ends early, with a cursor.
_SECONDS = 5
_BATCH = 250

_PLACE, _STATE = each("partitions"), each("states")
_WRITTEN_AT, _HANDLE = bindparam("time", type_=notes.c.written_at.type), bindparam("handle", type_=Text)
# The newest of each partition and state come straight off an index, and only those are merged.
_NEWEST = (
    select(notes.c.written_at, notes.c.handle)
    .where(sight.SEES, notes.c.partition_id == _PLACE.c.value, notes.c.state == _STATE.c.value)
    .where(tuple_(notes.c.written_at, notes.c.handle) < tuple_(_WRITTEN_AT, _HANDLE))
    .order_by(notes.c.written_at.desc(), notes.c.handle.desc())
    .limit(bindparam("count"))
    .lateral()
)
_PAGE = (
    select(_NEWEST)
    .select_from(_PLACE.join(_STATE, true()).join(_NEWEST, true()))
    .order_by(_NEWEST.c.written_at.desc(), _NEWEST.c.handle.desc())
    .limit(bindparam("count"))
)


class Replay(Draft):
    partitions: Scope = ()
    cursor: Annotated[Name | None, Omittable] = None
    limit: Annotated[int, Field(ge=1, le=MOST_AT_ONCE)] = MOST_AT_ONCE


@dataclass(frozen=True, slots=True)
class Shift:
    note: Card
    was: Ruling
    would_be: Ruling


@dataclass(frozen=True, slots=True)
class Replayed:
    partitions: tuple[str, ...]
    # How many writes each ruling would decide, in the policy's order, with the rules that decide none.
    rulings: dict[Ruling, int]
    # The writes whose fate would differ, newest first.
    shifts: list[Shift]
    next_cursor: str | None

    @property
    def writes(self) -> int:
        return sum(self.rulings.values())


async def replay(vault: Vault, admin: Principal, asked: Replay) -> Replayed:
    """Over the notes that the admin could open anyway. The role adds none, so a pattern reads nothing new."""
    admin.require_role(Role.ADMIN, "replay a policy")
    policy = policy_file.parse(policy_file.checked(asked.text))
    deadline = time.monotonic() + _SECONDS
    async with vault.transaction(admin) as tx:
        searched = scope.readable(tx, admin, asked.partitions)
        walls = await walls_now(tx)
        _, before, handle = cursors.decode(asked.cursor) if asked.cursor else (0, tx.now, "g")
        states = [state.value for state in State if state is not State.ERASED]
        place = {"partitions": admin.partition_ids(searched), "states": states}
        page = await tx.all(_PAGE, **place, time=before, handle=handle, count=asked.limit + 1)

    rulings = Counter({Ruling(rule.action, rule.name, bool(rule.patterns)): 0 for rule in policy.rules})
    shifts: list[Shift] = []
    authors: dict[str, tuple[str, ...]] = {}
    done, wanted = 0, [row.handle for row in page[: asked.limit]]
    while done < len(wanted) and (not done or time.monotonic() < deadline):
        handles = wanted[done : done + _BATCH]
        async with vault.transaction(admin) as tx:
            batch = await sight.whole(tx, handles)
            for author in {note.author_id for note in batch.values()} - authors.keys():
                authors[author] = await _teams_of(tx, walls, author)
        writes = {handle: _as_write(admin, note, authors[note.author_id]) for handle, note in batch.items()}
        ruled = await asyncio.to_thread(_rule_on, policy, handles, writes, deadline)
        done += len(ruled)
        for note, ruling in ((batch[handle], ruling) for handle, ruling in ruled.items() if ruling):
            was = Ruling("quarantine" if note.held else "allow", note.rule)
            if note.rule == UNKEPT_TEXT.rule and ruling.action == "allow":
                ruling = UNKEPT_TEXT
            rulings[ruling] += 1
            if ruling.action != was.action:
                shifts.append(Shift(_card(note), was, ruling))

    if shifts:
        async with vault.transaction(admin) as tx:
            await receipts.listed(tx, admin, [shift.note for shift in shifts])
    last = page[done - 1] if done < len(page) else None
    return Replayed(
        searched, rulings, shifts, cursors.encode(0, last.written_at, last.handle) if last else None
    )


def _as_write(reader: Principal, note: Note, teams: Sequence[str]) -> Write:
    """A stored note as the policy saw it, with any taint that has been cleared since."""
    agent = agent_in(note.author) if note.seat_id else None
    write = enforcement.write_of(
        note, reader.tenant.partition_names[note.partition_id], note.store, agent, teams
    )
    return replace(write, taint={*note.taint, *note.cleared})


def _card(note: Note) -> Card:
    """Without its body, so that a page of long notes is not all held at once."""
    return Card(*(getattr(note, name) for name in Card.__dataclass_fields__))


def _rule_on(
    policy: Policy, handles: list[str], writes: Mapping[str, Write], deadline: float
) -> dict[str, Ruling | None]:
    """None for a note that has just moved out of reach."""
    ruled: dict[str, Ruling | None] = {}
    for handle in handles:
        ruled[handle] = policy.rule_on(writes[handle]) if handle in writes else None
        if time.monotonic() > deadline:
            break
    return ruled


async def _teams_of(tx: Tx, walls: Walls, author_id: str) -> tuple[str, ...]:
    """By their groups when they last signed in."""
    try:
        identity = (await people.find(tx, author_id)).identity()
    except NotFound:
        return ()
    return tuple(name for name, team in walls.config.teams.items() if walls.why_selected(team, identity))
