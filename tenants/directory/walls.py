"""A tenant's configuration in force, and what it gives one identity."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from zoneinfo import ZoneInfo

from sqlalchemy import select

from tenants import personal
from tenants.database import Tx, in_tenant
from tenants.directory.config import Membership, Selector, TenantConfig
from tenants.directory.identity import Identity, Provider, claim_at
from tenants.directory.ownership import in_force
from tenants.principal import Role
from tenants.schema import tenants
from tenants.tenant import Partition, Tenant

_STORED = select(tenants).where(in_tenant(tenants))


@dataclass(frozen=True, slots=True)
class Rights:
    teams: tuple[str, ...]
    roles: frozenset[Role]
    read: frozenset[str]
    write: frozenset[str]
    keep: frozenset[str]
    owns: frozenset[str]
    in_personal: personal.Access = "none"


@dataclass(frozen=True)
class Walls:
    tenant: Tenant
    config: TenantConfig
    # The providers that its `members` name, beside the default one.
    providers: tuple[Provider, ...]
    # By issuer and subject.
    suspended: frozenset[tuple[str, str]]
    # When the tenant was made or last restored. Nothing learned of it before then still holds.
    since: datetime | None = None

    @classmethod
    def from_row(cls, row: Any) -> Self:
        config = in_force(row.declared, row.managed)
        ids: Mapping[str, str] = row.partition_ids
        partitions = {
            name: Partition(
                id=ids[name],
                name=name,
                stores=dict(sorted(partition.stores.items())),
                approval=partition.approval,
                description=partition.description,
                keeper_teams=tuple(sorted(n for n, team in config.teams.items() if name in team.keep)),
            )
            for name, partition in sorted(config.partitions.items())
        }
        tenant = Tenant(
            id=config.id,
            name=config.name or config.id,
            origin=row.origin,
            version=row.version,
            partitions=partitions,
            partition_names=personal.PartitionNames({opaque: name for name, opaque in ids.items()}),
            limits=config.limits,
            trusted_sources=config.trusted_sources,
            verified_doors=frozenset(config.verified_doors),
            time_zone=ZoneInfo(config.time_zone),
            policy=config.policy,
            policy_version=row.policy_version,
            rule_ids=row.rule_ids,
            gates=dict(sorted(config.gates.items())),
            trust_reporters=config.trust_reporters,
            upkeep=config.upkeep,
            frozen=row.frozen,
        )
        providers = tuple(Provider.model_validate(provider) for provider in row.declared["providers"])
        suspended = frozenset((issuer, subject) for issuer, subject in row.suspended)
        return cls(tenant, config, providers, suspended, row.created_at)

    def has_suspended(self, identity: Identity) -> bool:
        return (identity.issuer, identity.subject) in self.suspended

    def admits(self, identity: Identity) -> bool:
        return any(_is_member(identity, membership) for membership in self.config.members)

    def believes_forms_of(self, identity: Identity) -> bool:
        """A client chooses its own name, so a name counts only where it is listed as one."""
        listed = self.config.form_clients
        names = {
            entry.removeprefix("name:").strip().casefold() for entry in listed if entry.startswith("name:")
        }
        known = identity.client_id in listed or (identity.client_name or "").casefold() in names - {""}
        return identity.credential == "oauth" and (not listed or known)

    def rights(self, identity: Identity) -> Rights | None:
        """The union over the identity's teams, or None for someone who has no place in this tenant."""
        config = self.config
        if self.has_suspended(identity) or not self.admits(identity):
            return None
        teams = {name: team for name, team in config.teams.items() if self.why_selected(team, identity)}
        roles = frozenset(
            role for role, chosen in role_holders(config).items() if self.why_selected(chosen, identity)
        )
        owns = frozenset(
            name for name, p in config.partitions.items() if self.why_selected(p.owners, identity)
        )
        if not (teams or roles or owns):
            return None
        existing = frozenset(config.partitions)
        keep = existing & {name for team in teams.values() for name in team.keep}
        write = existing & {name for team in teams.values() for name in team.write}
        read = existing & {name for team in teams.values() for name in team.read}
        own: personal.Access = "none" if identity.acts_as == "workload" else "write"
        return Rights(tuple(sorted(teams)), roles, read | write | keep, write, keep, owns, own)

    def why_selected(self, selector: Selector, identity: Identity) -> str | None:
        if self.config.provider_of(selector) != identity.provider:
            return None
        if selector.everyone:
            return "as everyone is"
        if groups := identity.groups.intersection(selector.groups):
            return f"in group {', '.join(sorted(groups))}"
        named = (who for who in selector.people if who == identity.subject or who.lower() == identity.email)
        return next((f"named as {who}" for who in named), None)


async def stored(tx: Tx) -> Any:
    """The tenant's row as it stands, or None before it is made. A replica's copy can be a second old."""
    return await tx.first(_STORED)


async def walls_now(tx: Tx) -> Walls:
    return Walls.from_row(await stored(tx))


def role_holders(config: TenantConfig) -> dict[Role, Selector]:
    return {Role.ADMIN: config.admins, Role.AUDITOR: config.auditors, Role.PRIVACY: config.privacy}


def _is_member(identity: Identity, membership: Membership) -> bool:
    return membership.provider == identity.provider and all(
        _carries(identity, path, wanted) for path, wanted in membership.claims.items()
    )


def claim_values(identity: Identity, path: str) -> set[str] | None:
    """As a configuration would write them."""
    if (claim := claim_at(identity.claims, path)) is None:
        return None
    return {
        v if isinstance(v, str) else json.dumps(v) for v in (claim if isinstance(claim, list) else [claim])
    }


def _carries(identity: Identity, path: str, wanted: str | tuple[str, ...]) -> bool:
    if (values := claim_values(identity, path)) is None:
        return identity.stand_in
    return not values.isdisjoint((wanted,) if isinstance(wanted, str) else wanted)
