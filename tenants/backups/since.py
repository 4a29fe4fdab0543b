"""What happened after the moment that a restore goes back to, and the part of it that must not be undone."""

import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sqlalchemy import select, text, update

from tenants.backups.exported import Exported
from tenants.backups.staging import Staging
from tenants.backups.tables import quoted
from tenants.database import Tx, among, in_tenant
from tenants.directory.people import credential_name
from tenants.erasure import replay
from tenants.ledger import audit, log, names
from tenants.ledger.entry import INTO_MEMORY, Action, Datum, Entry
from tenants.schema import keys, people, tenants
from tenants.trust import tables as trust_tables
from tenants.trust.events import Kind

_WALLS = (
    Action.PARTITION_SET,
    Action.PARTITION_RETIRED,
    Action.TEAM_SET,
    Action.TEAM_REMOVED,
    Action.ROLE_SET,
    Action.TRUST_GRANTED,
    Action.POLICY_SET,
)

_UNREVOKED = select(keys.c.id).where(in_tenant(keys), keys.c.revoked_at.is_(None)).order_by(keys.c.id)
_REVOKE = update(keys).where(in_tenant(keys), keys.c.id == among("ids"))
_SUSPENDED = select(tenants.c.suspended).where(in_tenant(tenants))
_PEOPLE = select(people.c.id, people.c.issuer, people.c.subject).where(in_tenant(people))
_SAVE = update(tenants).where(in_tenant(tenants))


@dataclass(slots=True)
class Since:
    # Whether a live ledger or an export has told us. If not, the rest is empty for want of news.
    known: bool = False
    entries: int = 0
    wall_changes: int = 0
    rollbacks: int = 0
    # The ledger's ids of credentials and of people.
    revoked: set[str] = field(default_factory=set)
    suspended: set[str] = field(default_factory=set)
    # The seat that committed each violation, by its person or workload and its action class.
    frozen: dict[tuple[str, str], str] = field(default_factory=dict)
    # The handles of notes that were archived, and the last partition of each that was moved.
    withdrawn: set[str] = field(default_factory=set)
    moved: dict[str, str] = field(default_factory=dict)
    erased: replay.Erasures = field(default_factory=replay.Erasures)

    def hear(self, leaf: bytes) -> None:
        # A live ledger that was tampered with is a reason to restore, and must not stop one.
        with suppress(ValueError, KeyError, TypeError):
            entry = json.loads(leaf)
            self.wall_changes += entry["action"] in _WALLS
            self.rollbacks += entry["action"] == Action.ROLLBACK_APPLIED
            if note_down := _LASTING.get(entry["action"]) or _WARNED_OF.get(entry["action"]):
                note_down(self, entry)
        self.entries += 1

    def join(self, other: "Since") -> None:
        """Two accounts of the same time. What either has ended stays ended."""
        self.known = True
        self.entries = max(self.entries, other.entries)
        self.wall_changes = max(self.wall_changes, other.wall_changes)
        self.rollbacks = max(self.rollbacks, other.rollbacks)
        self.revoked |= other.revoked
        self.suspended |= other.suspended
        self.frozen |= other.frozen
        self.erased.join(other.erased)
        self.withdrawn |= other.withdrawn
        self.moved |= other.moved


def _reported(since: Since, entry: dict[str, Any]) -> None:
    if (data := entry["data"])["event"] == Kind.VIOLATION:
        since.frozen[data["who"], data["class"]] = data["seat"]


def _reinstated(since: Since, entry: dict[str, Any]) -> None:
    since.frozen.pop((entry["data"]["who"], entry["data"]["class"]), None)


# The actions that outlast a restore. Each is noted here, and done again in `carry_over`.
_LASTING: dict[str, Callable[[Since, dict[str, Any]], None]] = {
    Action.KEY_REVOKED: lambda since, entry: since.revoked.add(entry["data"]["key"]),
    Action.PERSON_SUSPENDED: lambda since, entry: since.suspended.add(entry["data"]["who"]),
    Action.PERSON_REINSTATED: lambda since, entry: since.suspended.discard(entry["data"]["who"]),
    Action.TRUST_REPORTED: _reported,
    Action.TRUST_REINSTATED: _reinstated,
    **dict.fromkeys(replay.ACTIONS, lambda since, entry: since.erased.hear(entry)),
}
# Those that a restore undoes, and names. A tampered entry may hold any value.
_WARNED_OF: dict[str, Callable[[Since, dict[str, Any]], None]] = {
    Action.NOTE_ARCHIVED: lambda since, entry: since.withdrawn.add(str(entry["note"])),
    **dict.fromkeys(INTO_MEMORY, lambda since, entry: since.withdrawn.discard(entry["note"])),
    Action.NOTE_MOVED: lambda since, entry: since.moved.update({str(entry["note"]): entry["partition"]}),
}


async def learn(staging: Staging, tx: Tx, *, live: bool, exports: Sequence[Exported]) -> Since:
    """From the entries that the staged ledger lacks: those of the live one, and those of a newer export."""
    since = Since()
    accounts = [_live_leaves(staging, tx)] if live else []
    # An export from before the backup has no news.
    size = (await log.head(tx)).frontier.size
    for export in exports:
        if export.head.size >= size or await anext(_exported_leaves(tx, export), b"") != b"":
            accounts.append(_exported_leaves(tx, export))
    for leaves in accounts:
        account = Since()
        async for leaf in leaves:
            account.hear(leaf)
        since.join(account)
    return since


async def carry_over(staging: Staging, tx: Tx, since: Since, *, live: bool, revoke_keys: bool) -> list[str]:
    """End in the staged tenant what has been ended since, with entries. Returns what it could not."""
    await _revoke_keys(staging, tx, since, live, revoke_keys)
    barred = since.suspended | {who for who, _ in since.frozen}
    suspended = await _live_suspensions(staging, tx)
    await _copy_people(staging, tx, barred, suspended)
    ids = {(row.issuer, row.subject): row.id for row in await tx.all(_PEOPLE)}
    await _suspend(tx, suspended | {pair for pair, who in ids.items() if who in since.suspended}, ids)
    strangers = barred - set(ids.values())
    for (who, action_class), seat in sorted(since.frozen.items()):
        if who not in strangers:
            data: dict[str, Datum] = {
                "event": Kind.VIOLATION.value,
                "who": who,
                "seat": seat,
                "class": action_class,
            }
            tx.record(Entry(Action.TRUST_REPORTED, data=data))
    # The freezes go on the ledger first, since a person who is frozen stays known by their token.
    await trust_tables.follow(tx, await log.append(tx))
    tx.entries.clear()
    await replay.erase_again(tx, since.erased)
    return [
        f"{who} was suspended or frozen later, and is unknown here. Do it again." for who in sorted(strangers)
    ]


async def _revoke_keys(staging: Staging, tx: Tx, since: Since, live: bool, every: bool) -> None:
    query = f"SELECT id FROM {staging.live('keys')} WHERE tenant_id = :me_tenant AND revoked_at IS NULL"
    # A key works after the restore only if it worked before it.
    working = {row.id for row in await tx.all(text(query))}
    ended = []
    for (key_id,) in await tx.all(_UNREVOKED):
        credential = await names.id_for(tx, names.Kind.CREDENTIAL, credential_name("key", key_id))
        if every or credential in since.revoked or (live and key_id not in working):
            ended.append(key_id)
            tx.record(Entry(Action.KEY_REVOKED, data={"key": credential}))
    await tx.run(_REVOKE, ids=ended, revoked_at=tx.now)


async def _live_suspensions(staging: Staging, tx: Tx) -> set[tuple[str, ...]]:
    query = f"SELECT suspended FROM {staging.live('tenants')} WHERE tenant_id = :me_tenant"
    return {tuple(pair) for pair in await tx.scalar(text(query).columns(tenants.c.suspended)) or ()}


async def _copy_people(staging: Staging, tx: Tx, ids: set[str], identities: set[tuple[str, ...]]) -> None:
    """Those first seen since. Without a row, no admin could name them to reinstate them."""
    columns = quoted("tenant_id", *staging.tables["people"].columns)
    copy = f"""
        INSERT INTO pg_temp.people ({columns}) SELECT {columns} FROM {staging.live("people")}
        WHERE tenant_id = :me_tenant AND (id = ANY(CAST(:ids AS text[]))
           OR issuer || chr(10) || subject = ANY(CAST(:identities AS text[])))
        ON CONFLICT DO NOTHING
    """
    await tx.run(text(copy), ids=sorted(ids), identities=["\n".join(pair) for pair in identities])


async def _suspend(tx: Tx, identities: set[tuple[str, ...]], ids: Mapping[Any, str]) -> None:
    staged = [tuple(pair) for pair in await tx.scalar(_SUSPENDED)]
    added = sorted(identities - set(staged))
    tx.entries.extend(
        Entry(Action.PERSON_SUSPENDED, data={"who": ids[pair]}) for pair in added if pair in ids
    )
    await tx.run(_SAVE, suspended=[list(pair) for pair in (*staged, *added)])


async def _live_leaves(staging: Staging, tx: Tx) -> AsyncIterator[bytes]:
    query = text(f"""
        SELECT seq, leaf FROM {staging.live("ledger_entries")} AS live
        WHERE tenant_id = :me_tenant AND seq > :after AND leaf IS DISTINCT FROM (
            SELECT leaf FROM pg_temp.ledger_entries WHERE tenant_id = :me_tenant AND seq = live.seq)
        ORDER BY seq LIMIT {audit.BATCH}
    """)
    after = -1
    while rows := await tx.all(query, after=after):
        for row in rows:
            yield row.leaf
        after = rows[-1].seq


async def _exported_leaves(tx: Tx, export: Exported) -> AsyncIterator[bytes]:
    leaves, start = export.leaves(), 0
    while batch := list(islice(leaves, audit.BATCH)):
        staged = {row.seq: row.leaf for row in await audit.stored_rows(tx, start, start + len(batch))}
        for seq, leaf in enumerate(batch, start):
            if staged.get(seq) != leaf:
                yield leaf
        start += len(batch)
