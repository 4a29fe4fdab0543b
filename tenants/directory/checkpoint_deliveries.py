"""When the auditor's webhook is due a checkpoint. The newest covers all before it, so none queues."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from sqlalchemy import bindparam, delete, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from tenants.database import TENANT, in_tenant
from tenants.directory import digests, webhook_secrets
from tenants.directory.walls import Walls, stored, walls_now
from tenants.ledger import proofs, signing
from tenants.ledger.checkpoint import Checkpoint
from tenants.principal import Principal, Role
from tenants.schema import checkpoint_deliveries as deliveries
from tenants.vault import Vault

# A ledger that has not changed is sent again after this, so that silence means something.
REPEAT = timedelta(days=1)

_DUE = text("SELECT * FROM keepgate_due_checkpoints(:tenants, :addresses, :repeat)")
_TO_ADDRESS = (in_tenant(deliveries), deliveries.c.address == bindparam("to"))
_FORGET = delete(deliveries).where(in_tenant(deliveries), deliveries.c.address != bindparam("to"))
_ADD = insert(deliveries).values(tenant_id=TENANT).on_conflict_do_nothing()
_STATE = select(deliveries).where(*_TO_ADDRESS)
_CLAIM = _STATE.where(deliveries.c.next_at <= func.now()).with_for_update(skip_locked=True)
_SET = update(deliveries).where(*_TO_ADDRESS)


@dataclass(frozen=True, slots=True)
class Delivery:
    # The same on every retry of one checkpoint, so that a receiver can tell a repeat.
    id: str
    signed_note: str
    checkpoint: Checkpoint
    # The size that the receiver last took, and the proof from it. None if the ledger is now shorter.
    previous_size: int | None
    consistency: list[str] | None
    failures: int
    secret_changed: bool


@dataclass(frozen=True, slots=True)
class Webhook:
    """All that is shown of it. The rest of its address is a secret."""

    host: str
    delivered_size: int | None = None
    delivered_at: datetime | None = None
    failures: int = 0
    fault: str | None = None
    retry_at: datetime | None = None


async def due(vault: Vault, all_walls: Mapping[str, Walls]) -> list[Walls]:
    """Found in one query, however many tenants have a webhook."""
    hooks = {name: _address(walls) for name, walls in all_walls.items() if walls.config.auditor_webhook}
    if not hooks:
        return []
    async with vault.outside_tenants() as connection:
        asked = {"tenants": list(hooks), "addresses": list(hooks.values()), "repeat": REPEAT}
        return [all_walls[row.tenant_id] for row in await connection.execute(_DUE, asked)]


async def claim(vault: Vault, walls: Walls) -> Delivery | None:
    """The checkpoint that this replica is now to send, if one is due. Call `settle` after trying."""
    to = _address(walls)
    async with vault.transaction(walls.tenant) as tx:
        # A replica whose walls are a moment old must not bring back an address that has been replaced.
        if (await stored(tx)).version != walls.tenant.version:
            return None
        await tx.run(_FORGET, to=to)
        await tx.run(_ADD, address=to, next_at=tx.now, failures=0)
        if (state := await tx.first(_CLAIM, to=to)) is None or not (signed_note := await signing.latest(tx)):
            return None
        checkpoint, previous = Checkpoint.parse(signed_note), state.size
        if checkpoint.size == previous and state.delivered_at > tx.now - REPEAT:
            return None
        consistency = None
        if previous and previous <= checkpoint.size:
            consistency = (await proofs.consistency(tx, [previous], checkpoint.size))[previous]
        await tx.run(_SET, to=to, next_at=tx.now + digests.LEASE)
        changed = webhook_secrets.AUDITORS in await webhook_secrets.outdated(tx, vault.keyring, walls)
    message = hashlib.sha256(checkpoint.root + to + str(state.delivered_at).encode()).hexdigest()[:24]
    return Delivery(f"msg_{message}", signed_note, checkpoint, previous, consistency, state.failures, changed)


async def settle(vault: Vault, walls: Walls, delivery: Delivery, fault: str | None) -> None:
    async with vault.transaction(walls.tenant) as tx:
        if fault is None:
            state = {
                "size": delivery.checkpoint.size,
                "delivered_at": tx.now,
                "next_at": tx.now,
                "failures": 0,
            }
        else:
            state = {
                "next_at": tx.now + digests.pause_after(delivery.failures),
                "failures": delivery.failures + 1,
            }
        await tx.run(_SET, to=_address(walls), fault=fault, **state)


async def state(vault: Vault, auditor: Principal) -> Webhook | None:
    auditor.require_role(Role.AUDITOR, "see the auditor's webhook")
    async with vault.transaction(auditor) as tx:
        walls = await walls_now(tx)
        row = await tx.first(_STATE, to=_address(walls))
    if not (host := urlsplit(walls.config.auditor_webhook or "").hostname):
        return None
    if row is None:
        return Webhook(host)
    return Webhook(
        host, row.size, row.delivered_at, row.failures, row.fault, row.next_at if row.fault else None
    )


def _address(walls: Walls) -> bytes:
    return hashlib.sha256((walls.config.auditor_webhook or "").encode()).digest()
