"""Filling the staging tables from a vault folder and a ledger export, when there is no backup."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import Table, select, text

from tenants import limits, personal
from tenants.backups import replay, soundness, tables
from tenants.backups.cast import NO_ISSUER, Cast
from tenants.backups.exported import Exported
from tenants.backups.source import Staged
from tenants.backups.staging import Staging
from tenants.backups.tidying import files_under
from tenants.database import Tx, among, in_tenant
from tenants.directory import apply, changes, policy_entries
from tenants.directory.config import TenantConfig
from tenants.directory.ownership import in_force
from tenants.directory.walls import stored
from tenants.erasure import replay as erasures
from tenants.errors import Invalid
from tenants.inputs import SLUG
from tenants.ledger import of_notes
from tenants.ledger.entry import Action, Actor, Entry
from tenants.ledger.merkle import Frontier, leaf_hash
from tenants.ledger.signed_note import signed_by
from tenants.note import Note, State
from tenants.notes import duplicates
from tenants.recall import index
from tenants.schema import (
    checkpoints,
    ledger_entries,
    ledger_heads,
    names,
    notes,
    partitions,
    people,
    quotas,
    tenants,
)
from tenants.trust import replay as trust

BATCH = 500

_SLUG = re.compile(SLUG)
_ACTIONS = frozenset(Action)
_FILE_BYTES = 16 * limits.BODY_BYTES

_PRESENT = select(notes.c.handle).where(in_tenant(notes), notes.c.handle == among("handles"))
# As `stage` decides it, from what the replaced note was at the time. A lost one counts as guarded.
_GUARD = text("""
    UPDATE notes AS edit SET replaces_guarded = true
    WHERE tenant_id = :me_tenant AND NOT replaces_guarded AND supersedes <> '{}' AND EXISTS (
        SELECT FROM unnest(edit.supersedes) AS edited (handle)
        LEFT JOIN notes AS old ON old.tenant_id = :me_tenant AND old.handle = edited.handle COLLATE "C"
        WHERE old.handle IS NULL OR old.steers
           OR (old.held OR old.replaces_guarded) AND coalesce(old.kept_at > edit.written_at, true))
    RETURNING handle
""")


@dataclass(frozen=True)
class FromVault:
    tenant_id: str
    folder: Path
    export: Exported

    @classmethod
    def find(cls, folder: Path, tenant_id: str | None, export: Exported) -> "FromVault":
        """`folder` is the tenant's own, or the vault dir that holds it. A ledger does not name its tenant."""
        named = [name for name in _names(export).values() if name["kind"] == "partition"]
        tops = {"_staging", "_archive", personal.FOLDER, *(name["name"] for name in named)}

        def is_a_tenants(path: Path) -> bool:
            return any((path / top).is_dir() for top in tops if soundness.SAFE_PATH.fullmatch(top))

        within = [
            path for path in sorted(folder.iterdir()) if _SLUG.fullmatch(path.name) and is_a_tenants(path)
        ]
        if tenant_id and folder / tenant_id in within:
            folder /= tenant_id
        elif within and not is_a_tenants(folder):
            if tenant_id or len(within) > 1:
                raise Invalid(f"Say with --tenant whose ledger this is: {', '.join(p.name for p in within)}.")
            folder = within[0]
        tenant_id = tenant_id or folder.resolve().name
        if not _SLUG.fullmatch(tenant_id):
            raise Invalid(f"`{tenant_id}` cannot be a tenant's id. Give the id with --tenant.")
        return cls(tenant_id, folder, export)

    async def stage(self, staging: Staging, progress: Callable[[int], None]) -> list[Staged]:
        tx, cast = await tables.enter(staging.tx, self.tenant_id), Cast(_names(self.export))
        await _stage_ledger(tx, self.export, cast)
        await _insert(tx, people, cast.people())
        await _insert(tx, names, cast.names())
        await staging.analyse()
        query = f"SELECT declared, managed FROM {staging.live('tenants')} WHERE tenant_id = :me_tenant"
        live = await tx.first(text(query).columns(tenants.c.declared, tenants.c.managed))
        declared, managed = live or ({"tenant": {"id": self.tenant_id}, "providers": []}, {})
        config = in_force(declared, managed)

        lapse = timedelta(days=config.limits.lapse_days)
        count, refused, withdrawn = await self._stage_notes(tx, cast, lapse, progress)
        await staging.analyse()
        erased = await erasures.on_ledger(tx)
        await erasures.add_tombstones(tx, erased)
        lost = await of_notes.vanished(tx)
        if lost and not count:
            raise Invalid(f"No file under {self.folder} matches a note on this ledger. Check both paths.")
        while await tx.all(_GUARD):
            pass
        tx.entries.extend(
            Entry(Action.NOTE_LOST, note=handle, partition=place) for handle, place in lost.items()
        )
        await tx.insert(quotas, notes=count)
        await _stage_tenant(tx, self.export, cast)
        await index.fill(tx)
        await trust.compute(tx)
        await erasures.unname(tx, erased)
        found = changes.between(TenantConfig(id=self.tenant_id), config)
        await apply.save(tx, Actor(), await stored(tx), declared, managed, found)

        warnings = [] if live else ["It has no walls, so nobody can enter until you run `keepgate apply`."]
        if config.policy is None and await tx.scalar(policy_entries.NEWEST_FIRST.limit(1)):
            # An export holds only a policy's hash, so the ledger must say that the default is back.
            await policy_entries.record(tx, Actor(), None, from_file=False)
            warnings.append("The default policy is in force until you set or apply another.")
        if refused:
            warnings.append(f"Files that match nothing on the ledger are not taken in ({refused:,}).")
        if any(person["issuer"] == NO_ISSUER for person in cast.people()):
            warnings.append(
                "The export does not identify all of its people. They will be new to the tenant, "
                "and so count as a second person for their own waiting notes."
            )
        root = self.export.head.root.hex()
        return [Staged(self.tenant_id, "vault", None, root, warnings, list(lost), tx.entries, withdrawn)]

    async def _stage_notes(
        self, tx: Tx, cast: Cast, lapse: timedelta, progress: Callable[[int], None]
    ) -> tuple[int, int, set[str]]:
        """How many files became notes, how many were no note's, and which say that they are no Memory."""
        withdrawn = set()
        count, refused, paths = 0, 0, (path for path in files_under(self.folder) if path.suffix == ".md")
        while batch := [replay.readings(_contents(path)) for path in islice(paths, BATCH)]:
            handles = [file.handle for readings in batch for file in readings]
            leaves = await of_notes.leaves(tx, handles)
            histories = {handle: [*map(json.loads, its)] for handle, its in leaves.items()}
            rows: dict[str, replay.Row] = {}
            for readings in batch:
                replayed = (replay.replay(file, histories[file.handle], cast, lapse) for file in readings)
                if row := next(filter(None, replayed), None):
                    rows.setdefault(row["handle"], row)
                    if row["state"] == State.KEPT and readings[0].fields.get("status") == State.ARCHIVED:
                        withdrawn.add(row["handle"])
                else:
                    refused += 1
            # A crash can leave a file in its old folder as well as its new one.
            for (handle,) in await tx.all(_PRESENT, handles=list(rows)):
                del rows[handle]
            await _add_notes(tx, list(rows.values()))
            count += len(rows)
            progress(count)
        return count, refused, withdrawn


def _names(export: Exported) -> dict[str, Any]:
    return {record["id"]: record for record in export.names()}


def _contents(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_FILE_BYTES)


async def _insert(tx: Tx, table: Table, rows: Iterable[dict[str, Any]]) -> None:
    rows = iter(rows)
    while batch := [row | {"tenant_id": tx.tenant_id} for row in islice(rows, BATCH)]:
        await tx.connection.execute(table.insert(), batch)


async def _stage_ledger(tx: Tx, export: Exported, cast: Cast) -> None:
    tree = Frontier()

    def as_row(leaf: bytes) -> dict[str, Any]:
        nonlocal tree
        entry = json.loads(leaf)
        if entry["note"] and entry["action"] not in _ACTIONS:
            raise Invalid(f"Entry {tree.size} of the ledger was written by a later release. Use that one.")
        cast.hear(entry)
        tree, completed = tree.append(leaf_hash(leaf))
        return {
            **{name: entry[name] for name in ("seq", "action", "note")},
            "leaf": leaf,
            "hashes": b"".join(completed),
            "time": datetime.fromisoformat(entry["time"]),
            "partition_id": entry["partition"],
            "person_id": entry["person"],
        }

    await _insert(tx, ledger_entries, map(as_row, export.leaves()))
    await tx.insert(
        ledger_heads, size=tree.size, frontier=tree.to_bytes(), signed_size=tree.size, signed_at=tx.now
    )
    # Every key gets a row, so that later exports list it. A former key has no checkpoint to show.
    signers = signed_by(export.signed_note, export.keys)
    for age, key in enumerate(key for key in export.keys if key.name == export.head.origin):
        size, signed_note = (tree.size, export.signed_note) if key in signers else (0, "")
        signed_at = tx.now - timedelta(seconds=age + 1)
        await tx.insert(
            checkpoints, size=size, verifier=str(key), signed_note=signed_note, signed_at=signed_at
        )


async def _add_notes(tx: Tx, rows: list[replay.Row]) -> None:
    # A column that no step sets keeps its default.
    given = [c.name for c in notes.c if c.server_default is None or any(c.name in row for row in rows)]
    await _insert(tx, notes, ({name: row.get(name) for name in given} for row in rows))
    for row in rows:
        known: dict[str, Any] = {field.name: row.get(field.name) for field in fields(Note)}
        note = Note(**known)
        await duplicates.follow(tx, None, note)


async def _stage_tenant(tx: Tx, export: Exported, cast: Cast) -> None:
    own = set(filter(personal.is_one, cast.partitions))
    ids = {cast.name(opaque): opaque for opaque in sorted((cast.partitions - own) & cast.records.keys())}
    if len(ids) < len(cast.partitions - own):
        raise Invalid(f"The names in {export.folder} lack a partition. Use an untouched copy of the export.")
    for name, opaque in [*ids.items(), *((personal.NAME, opaque) for opaque in sorted(own))]:
        owner_id = personal.owner_of(opaque)
        await tx.insert(
            partitions, id=opaque, name=name, owner_id=owner_id, indexed_notes=0, indexed_length=0
        )
    await tx.insert(
        tenants,
        origin=export.head.origin,
        version=max(cast.version, 1),
        declared={},
        managed={},
        partition_ids=ids,
        suspended=[[who["issuer"], who["subject"]] for who in cast.people() if who["id"] in cast.suspended],
        created_at=tx.now,
    )
