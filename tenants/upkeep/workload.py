"""The gateway as a writer of its own: for a scheduled dream, or a file that was changed by hand."""

from tenants.ledger.entry import Actor
from tenants.principal import Principal
from tenants.tenant import Tenant


def as_workload(tenant: Tenant, own_id: str, label: str, agent: str, actor: Actor) -> Principal:
    """Nobody signs in for it, so it stages in every team's partition and has no way to a yes."""
    everywhere = tuple(tenant.partitions)
    return Principal(
        tenant=tenant,
        id=own_id,
        label=label,
        acts_as="workload",
        agent=agent,
        client=None,
        actor=actor,
        teams=(),
        roles=frozenset(),
        read=everywhere,
        write=everywhere,
        keep=(),
    )
