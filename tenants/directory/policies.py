"""Showing and setting a tenant's policy. Its versions are the ledger's own entries."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from tenants.database import Tx
from tenants.directory import changes, policy_entries
from tenants.directory.apply import save
from tenants.directory.config import RESERVED_PARTITIONS, TenantConfig
from tenants.directory.manage import lock_walls
from tenants.directory.ownership import in_force, unshadowed
from tenants.directory.walls import stored
from tenants.errors import Conflict, Denied, NotFound
from tenants.firewall import policy_advice, policy_file
from tenants.inputs import Input, Storable
from tenants.ledger import log, names
from tenants.principal import Principal, Role
from tenants.vault import Vault

VersionNumber = Annotated[int, Field(ge=0, le=2**53)]


class Draft(Input):
    text: Annotated[str, Storable]


class NewPolicy(Draft):
    # The version that the admin was looking at. If there is a later one, this is refused.
    after: VersionNumber | None = None


@dataclass(frozen=True, slots=True)
class Version:
    version: int
    # Both are None for version 0, which is the default. `set_by` is also None for the operator.
    set_at: datetime | None
    set_by: str | None
    # `file`, `admin` or `default`.
    origin: str
    rules: int


@dataclass(frozen=True, slots=True)
class Shown(Version):
    text: str
    in_force: bool
    # The configuration file states the policy, so it cannot be set here.
    from_file: bool


@dataclass(frozen=True, slots=True)
class Checked:
    rules: list[str]
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class Saved(Checked):
    version: int
    # False where that text was in force already.
    saved: bool


_FIRST = Version(0, None, None, "default", len(policy_file.parse(policy_file.DEFAULT_TEXT).rules))


async def show(vault: Vault, viewer: Principal, version: int | None = None) -> Shown:
    viewer.require_overseer("see the policy")
    async with vault.transaction(viewer, snapshot=True) as tx:
        row = await stored(tx)
        wanted = row.policy_version if version is None else version
        found, commitment = next(
            (each for each in await _history(tx) if each[0].version == wanted), (None, None)
        )
        if found is None:
            raise NotFound(f"The policy has no version {wanted}. `keepgate policy versions` lists them.")
        current = wanted == row.policy_version
        text: str | None
        if current:
            text = in_force(row.declared, row.managed).policy or policy_file.DEFAULT_TEXT
        elif commitment:
            text = (await log.texts_of(tx, [commitment])).get(commitment)
        else:
            text = policy_file.DEFAULT_TEXT
    if text is None:
        raise NotFound(f"The text of version {wanted} is no longer stored. The ledger keeps only its hash.")
    about = (found.version, found.set_at, found.set_by, found.origin, found.rules)
    return Shown(*about, text, current, "policy" in row.declared["tenant"])


async def versions(vault: Vault, viewer: Principal) -> list[Version]:
    """Newest first."""
    viewer.require_overseer("see the policy")
    async with vault.transaction(viewer) as tx:
        return [version for version, _ in await _history(tx)]


async def check(vault: Vault, admin: Principal, draft: Draft) -> Checked:
    admin.require_role(Role.ADMIN, "check a policy")
    text = policy_file.checked(draft.text)
    async with vault.transaction(admin) as tx:
        row = await stored(tx)
    return _checked(text, in_force(row.declared, row.managed))


async def set_policy(vault: Vault, admin: Principal, new: NewPolicy) -> Saved:
    """Every replica follows within a second. Notes that are stored keep the ruling that they got."""
    admin.require_role(Role.ADMIN, "set the policy")
    text = policy_file.checked(new.text)
    async with vault.transaction(admin) as tx:
        row, admin = await lock_walls(tx, admin)
        admin.require_role(Role.ADMIN, "set the policy")
        if "policy" in row.declared["tenant"]:
            raise Denied(
                "The policy is set by the configuration file. Change it there, and run `keepgate apply`."
            )
        if new.after not in (None, row.policy_version):
            raise Conflict(
                f"Someone has saved version {row.policy_version} of the policy since you looked at it. "
                "Compare yours with that one, then save again."
            )
        managed = unshadowed(row.declared, row.managed)
        managed.pop("policy", None)
        if text != policy_file.DEFAULT_TEXT:
            managed["policy"] = text
        config = in_force(row.declared, managed)
        if found := changes.between(in_force(row.declared, row.managed), config):
            await save(tx, admin.actor, row, row.declared, managed, found)
        version = (await stored(tx)).policy_version
    advice = _checked(text, config)
    return Saved(advice.rules, advice.warnings, version, bool(found))


def _checked(text: str, config: TenantConfig) -> Checked:
    policy = policy_file.parse(text)
    stores = [store.split("/") for partition in config.partitions.values() for store in partition.stores]
    known: dict[str, Collection[str]] = {
        "partition": {*config.partitions, *RESERVED_PARTITIONS},
        "store": {"notes", *("/".join(path[: depth + 1]) for path in stores for depth in range(len(path)))},
        "team": config.teams,
    }
    return Checked([rule.name for rule in policy.rules], policy_advice.warnings(policy, known))


async def _history(tx: Tx) -> list[tuple[Version, str | None]]:
    """Each version with the commitment to its text."""
    entries: list[dict[str, Any]] = [
        json.loads(row.leaf) for row in await tx.all(policy_entries.NEWEST_FIRST)
    ]
    known = await names.names_of(tx, {entry["person"] for entry in entries if entry["person"]})
    found: list[tuple[Version, str | None]] = []
    for entry in entries:
        data, time = entry["data"], datetime.fromisoformat(entry["time"])
        version = Version(data["version"], time, known.get(entry["person"]), data["from"], data["rules"])
        found.append((version, entry["content"]))
    return [*found, (_FIRST, None)]
