"""Bringing the stored tenants in line with the configuration file."""

import json
import secrets
from collections.abc import Collection
from typing import Any

from sqlalchemy import select, update

from tenants.database import Tx, among, in_tenant
from tenants.directory import changes, policy_entries
from tenants.directory.changes import Change
from tenants.directory.config import Config, TenantConfig
from tenants.directory.ownership import in_force, unshadowed
from tenants.directory.walls import stored
from tenants.ledger import log
from tenants.ledger.entry import Action, Actor, Entry
from tenants.ledger.names import Kind, new_id
from tenants.schema import partitions, quotas, tenants
from tenants.vault import Vault

_DECLARED = select(tenants.c.tenant_id, tenants.c.declared).where(tenants.c.tenant_id == among("ids"))
_SAVE = update(tenants).where(in_tenant(tenants))


async def apply(vault: Vault, config: Config, *, dry_run: bool = False) -> dict[str, list[str]]:
    """Returns what changed, by tenant. It deletes no note, partition or tenant."""
    report: dict[str, list[str]] = {}
    async with vault.outside_tenants() as connection:
        stored = await connection.execute(_DECLARED, {"ids": [tenant.id for tenant in config.tenants]})
        before = {row.tenant_id: row.declared for row in stored}
    places = {provider.id: place for place, provider in enumerate(config.providers)}
    for tenant in config.tenants:
        named = sorted(places[name] for name in tenant.provider_ids if name in places)
        # Only what is stated: the previous release still serves, and refuses a key that it does not know.
        providers = [config.providers[place].model_dump(mode="json", exclude_unset=True) for place in named]
        declared = {"tenant": tenant.stated(), "providers": providers}
        # Every replica applies the file as it starts, and most tenants are as it says.
        if before.get(tenant.id) == declared:
            report[tenant.id] = []
            continue
        async with vault.transaction(tenant.id) as tx:
            await tx.lock("walls")
            report[tenant.id] = [change.words for change in await _apply(tx, declared, dry_run)]
    return report


async def seed(vault: Vault, tenant: TenantConfig) -> None:
    """Create a tenant that no file owns, so that its admins can change all of it. One that exists stays."""
    managed = tenant.stated()
    declared = {"tenant": {"id": managed.pop("id")}, "providers": []}
    async with vault.transaction(tenant.id) as tx:
        await tx.lock("walls")
        if await stored(tx) is None:
            found = changes.between(TenantConfig(id=tenant.id), in_force(declared, managed))
            await save(tx, Actor(), await _create(tx), declared, managed, found)


async def _apply(tx: Tx, declared: dict[str, Any], dry_run: bool) -> list[Change]:
    row = await stored(tx)
    if row and row.declared == declared:
        return []
    managed = unshadowed(declared, row.managed) if row else {}
    old = in_force(row.declared, row.managed) if row else TenantConfig(id=tx.tenant_id)
    new = in_force(declared, managed)
    found = changes.between(old, new)
    if row is None:
        found.insert(0, Change(Action.TENANT_CHANGED, "id", f"create tenant {tx.tenant_id}"))
    elif row.declared["providers"] != declared["providers"]:
        found.append(Change(Action.TENANT_CHANGED, "providers", "set providers"))
    elif not found:
        found.append(Change(Action.TENANT_CHANGED, "stated", "restate the same settings"))
    if not dry_run:
        await save(tx, Actor(), row or await _create(tx), declared, managed, found)
    return found


async def save(
    tx: Tx,
    actor: Actor,
    row: Any,
    declared: dict[str, Any],
    managed: dict[str, Any],
    found: list[Change],
    owns: Collection[str] = (),
) -> None:
    """Store the next version of a tenant's configuration, with its entries."""
    config = in_force(declared, managed)
    ids = dict(row.partition_ids)
    for name in config.partitions.keys() - ids.keys():
        ids[name] = new_id(Kind.PARTITION)
        await tx.insert(partitions, id=ids[name], name=name, indexed_notes=0, indexed_length=0)
    version = row.version + 1
    await tx.run(_SAVE, declared=declared, managed=managed, partition_ids=ids, version=version)
    document = json.dumps({"declared": declared, "managed": managed}, sort_keys=True)
    settings = [change.subject for change in found if change.action is Action.TENANT_CHANGED]
    tx.record(
        Entry(
            Action.TENANT_CHANGED if row.version else Action.TENANT_CREATED,
            actor,
            content=await log.commit_to(tx, document),
            data={"version": version, "settings": settings},
        )
    )
    await changes.record(tx, actor, found, config, ids, owns)
    from_file = "policy" in declared["tenant"]
    if "policy" in settings or (config.policy and from_file != ("policy" in row.declared.get("tenant", {}))):
        await policy_entries.record(tx, actor, config.policy, from_file=from_file)


async def _create(tx: Tx) -> Any:
    origin = f"keepgate/{secrets.token_hex(16)}"
    await tx.insert(
        tenants, origin=origin, version=0, declared={}, managed={}, partition_ids={}, created_at=tx.now
    )
    await tx.insert(quotas, notes=0)
    await log.create(tx)
    return await stored(tx)
