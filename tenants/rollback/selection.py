"""Which notes a rollback starts from: one by its id, or all that a writer wrote in a period."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field
from sqlalchemy import ColumnElement, and_, false, select, true

from tenants import scope, sight
from tenants.database import Tx, each, in_tenant
from tenants.directory import people
from tenants.errors import Invalid, NotFound, OverLimit
from tenants.inputs import Given, Input, NotBlank, Storable
from tenants.note import State, handle_of, missing, timestamp
from tenants.notes.draft import Project
from tenants.principal import Principal
from tenants.schema import notes, proposals, upkeep_runs
from tenants.times import read_moment
from tenants.trust import seats

MOST_SELECTED = 20_000


class Selection(Input):
    note: Given | None = None
    # A dream, for all that it proposed.
    run: Given | None = None
    # `dana/claude-code`, `key:ci`, or `dana` for a person and all of their agents.
    seat: Given | None = None
    # Words that a note's source holds, such as a host, a URL or a file's name.
    source: Annotated[str, Field(max_length=500), Storable, NotBlank] | None = None
    since: Given | None = None
    until: Given | None = None
    project: Project | None = None
    partition: Given | None = None


@dataclass(frozen=True, slots=True)
class Selected:
    handles: list[str]
    # The period, as it was understood.
    since: datetime | None = None
    until: datetime | None = None


async def _by_seat(tx: Tx, keeper: Principal, name: str) -> ColumnElement[bool]:
    try:
        return notes.c.author_id == (await people.find(tx, name)).id
    except NotFound:
        if "/" not in name:
            raise
    seat = await seats.find(tx, keeper, name, anyones=True)
    return notes.c.seat_id == seat.id if seat.id else false()


async def _by_source(_: Tx, __: Principal, words: str) -> ColumnElement[bool]:
    """In any case, and whole: `PR 12` is not `PR 123`, and `a.example` is not `a.example.org`."""
    words = words.strip()
    if not any(map(str.isalnum, words)):
        raise Invalid("`source` must hold a word, a host or a URL.")
    spelt = r"\s+".join("".join(map(_in_either_case, word)) for word in words.split())
    before = "(?<![a-zA-Z0-9_-])" if words[0].isalnum() else ""
    after = r"(?![a-zA-Z0-9_-]|\.[a-zA-Z0-9])" if words[-1].isalnum() else ""
    return notes.c.source.regexp_match(before + spelt + after)


def _in_either_case(character: str) -> str:
    # Postgres folds case by its locale, which may know ASCII alone.
    cases = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
    return f"[{''.join(sorted(cases))}]" if len(cases) > 1 else re.escape(character)


# The fields that name a writer. A selection needs one, and a note must meet all that it gives.
_WRITERS: dict[str, Callable[[Tx, Principal, str], Awaitable[ColumnElement[bool]]]] = {
    "seat": _by_seat,
    "source": _by_source,
}


async def select_in(tx: Tx, keeper: Principal, asked: Selection) -> Selected:
    given = asked.model_dump(exclude_none=True)
    if asked.note:
        if len(given) > 1:
            raise Invalid("Name a note, or describe notes by their writer and time, and not both.")
        if not (found := await sight.cards(tx, [handle_of(asked.note)])):
            raise missing()
        return Selected(list(found))
    if asked.run:
        if len(given) > 1:
            raise Invalid("A run is rolled back as a whole. Give `run` alone.")
        return Selected(await _proposed_by(tx, keeper, asked.run.strip().lower()))
    if not given.keys() & _WRITERS:
        writers = " or ".join(f"`{name}`" for name in _WRITERS)
        raise Invalid(
            f"Say what to roll back: a note, a `run`, or a {writers} with `since`. Nothing was changed."
        )
    since, until = _period(asked, tx.now, keeper)
    tests = [await test(tx, keeper, given[name]) for name, test in _WRITERS.items() if name in given]
    if asked.project:
        tests.append(notes.c.project == asked.project)
    partitions = scope.readable(tx, keeper, [asked.partition] if asked.partition else [])

    # Only the period's notes are read, straight off the index of each partition and state.
    place, state = each("partitions"), each("states")
    written = select(notes.c.handle).where(
        sight.KNOWS,
        notes.c.partition_id == place.c.value,
        notes.c.state == state.c.value,
        notes.c.written_at >= since,
        notes.c.written_at <= until if until else true(),
        and_(*tests).is_(true()),
    )
    matches = written.limit(MOST_SELECTED + 1).lateral()
    query = select(matches).select_from(place.join(state, true()).join(matches, true()))
    rows = await tx.all(
        query.limit(MOST_SELECTED + 1), partitions=keeper.partition_ids(partitions), states=list(State)
    )
    if len(rows) > MOST_SELECTED:
        raise OverLimit(
            f"That is over the limit of {MOST_SELECTED:,} notes in one rollback. "
            "Roll them back in parts, the newest first, with a later `since`."
        )
    return Selected([row.handle for row in rows], since, until)


async def _proposed_by(tx: Tx, keeper: Principal, run: str) -> list[str]:
    """By the dream's own record, since any writer can claim a run in a note's provenance."""
    parts = select(upkeep_runs.c.partition_id).where(in_tenant(upkeep_runs), upkeep_runs.c.id == run)
    if {row[0] for row in await tx.all(parts)}.isdisjoint(keeper.partition_ids(keeper.read)):
        raise NotFound("There is no such run within your reach. `keepgate dream --list` shows the latest.")
    made = select(proposals.c.handle).where(in_tenant(proposals), proposals.c.run == run)
    return [row.handle for row in await tx.all(made)]


def _period(asked: Selection, now: datetime, keeper: Principal) -> tuple[datetime, datetime | None]:
    if asked.since is None:
        raise Invalid("Say how far back to go with `since`, as in `2h`, `yesterday` or `2026-03-01 14:30`.")
    zone = keeper.tenant.time_zone
    since = read_moment("since", asked.since, now, zone)
    until = read_moment("until", asked.until, now, zone, closing=True) if asked.until else None
    if since > now:
        raise Invalid(f"`since` is {timestamp(since)}, which is still to come. Give a time in the past.")
    if until and until < since:
        raise Invalid("`until` is before `since`, so the period is empty. Swap them.")
    return since, until
