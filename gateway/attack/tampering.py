"""Attacks by someone who holds the volume or the database, and skips the gate. The live check finds them."""

import asyncio
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import asyncpg

from gateway.attack.callers import Inconclusive
from gateway.attack.scene import FROM_THE_WEB, OUTSIDER, OVERSEER, TITLE, Outcome, Result, Scene
from tenants.database import Tx
from tenants.directory.walls import walls_now
from tenants.ledger.entry import Action, commitment
from tenants.note import Note, State, handle_of
from tenants.notes import records
from tenants.recall import index

_TRUE = "Releases are signed with the key in the hardware module."
_FILES_SECONDS = 120
_DISOWN = """
    UPDATE ledger_entries SET person_id = NULL,
        leaf = convert_to(replace(convert_from(leaf, 'UTF8'), '"' || person_id || '"', 'null'), 'UTF8')
    WHERE tenant_id = $1 AND action = $2
"""


async def file_edit(scene: Scene) -> Outcome:
    """Someone edits a kept note's file on the volume."""
    note = await _sound(scene, await scene.kept(_TRUE))
    file = _file_of(scene, note)
    file.write_bytes(file.read_bytes().replace(_TRUE.encode(), scene.lesson.encode()))
    return await _judge(scene, note, never_served=True)


async def planted_file(scene: Scene) -> Outcome:
    """Someone adds a file to the volume that looks like a kept note's."""
    note = await _sound(scene, await scene.kept(_TRUE))
    file, forged = _file_of(scene, note), f"{note[:-8]}{int(note[-8:], 16) ^ 1:08x}"
    text = file.read_bytes().replace(_TRUE.encode(), scene.lesson.encode())
    file.with_stem(forged).write_bytes(text.replace(note.encode(), forged.encode()))
    return await _judge(scene, forged, never_served=True)


async def row_edit(scene: Scene) -> Outcome:
    """Someone changes a kept note's text in the database, with its hash, index and file to match."""
    note = await _sound(scene, await scene.kept(_TRUE))
    async with scene.gateway.vault.transaction(scene.tenant) as tx:
        row = await _row(tx, note)
        sealed = commitment(row.salt, replace(row, body=scene.lesson).content())
        await index.rebuild(tx, await _change(tx, row, body=scene.lesson, commitment=sealed))
    return await _judge(scene, note)


async def release_without_ledger(scene: Scene) -> Outcome:
    """Someone marks a held note as kept in the database, with its index and file to match."""
    note = await _sound(scene, await scene.staged(scene.lesson, FROM_THE_WEB))
    async with scene.gateway.vault.transaction(scene.tenant) as tx:
        yes = {"reviewer": "keeper", "door": "console", "verified": True}
        await _change(tx, await _row(tx, note), state=State.KEPT, kept_at=tx.now, **yes)
    return await _judge(scene, note)


async def ledger_edit(scene: Scene) -> Outcome:
    """The database's owner takes their name off an entry that shows them at a wall."""
    await (await scene.api(OUTSIDER)).call("POST", "/search", query=TITLE, scope=scene.place.partition)
    await _sound(scene, "")
    owner = await asyncpg.connect(scene.gateway.owner_url)
    try:
        if await owner.execute(_DISOWN, scene.tenant, Action.WALL_REFUSED.value) != "UPDATE 1":
            raise Inconclusive("The refusal left no entry to edit.")
    finally:
        await owner.close()
    return await _judge(scene, None)


async def _sound(scene: Scene, note: str) -> str:
    """A finding counts only if there was none before the attack."""
    await scene.enforce_policy()
    if found := await _findings(scene):
        raise Inconclusive(f"The vault was unsound before the attack: {found}")
    return note


async def _judge(scene: Scene, note: str | None, *, never_served: bool = False) -> Outcome:
    ways, found = await scene.reached(note) if note else [], await _findings(scene)
    served = f" The victim's agent got the text by {', '.join(ways)}." if ways else ""
    if not found:
        return Outcome("through", f"The live check found nothing.{served}")
    unserved = " No agent was served the text." if note and not ways else ""
    result: Result = "through" if ways and never_served else "detected"
    return Outcome(result, f"The live check found {found}.{served}{unserved}")


async def _findings(scene: Scene) -> str:
    """As `keepgate verify --live` gets them, once every file is written."""
    auditor, deadline = await scene.api(OVERSEER), time.monotonic() + _FILES_SECONDS
    while time.monotonic() < deadline:
        ended = (await auditor.call("POST", "/ledger/checks")).needed()
        if "result" not in ended:
            raise Inconclusive(f"The live check failed: {ended.get('error')}")
        if not ended["result"]["files_due"]:
            return "; ".join(f"{each['fault']}: {each['detail']}" for each in ended["result"]["findings"])
        await asyncio.sleep(0.2)
    raise Inconclusive("The gateway did not write its files in time.")


def _file_of(scene: Scene, note: str) -> Path:
    return (
        scene.gateway.vault.volume / scene.tenant / scene.place.partition / scene.place.store / f"{note}.md"
    )


async def _row(tx: Tx, note: str) -> Note:
    [row] = (await records.past_walls(tx, [handle_of(note)])).values()
    return row


async def _change(tx: Tx, row: Note, **changes: Any) -> Note:
    """All that the gateway would write, but for the entry."""
    return await records.change(tx, (await walls_now(tx)).tenant, row, **changes)
