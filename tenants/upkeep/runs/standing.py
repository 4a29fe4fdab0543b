"""A caller's rights as they stand now. A run can last for minutes, and a changed wall must hold at once."""

from dataclasses import replace

from tenants.directory import people
from tenants.directory.identity import Identity
from tenants.directory.walls import Walls, stored
from tenants.principal import Principal
from tenants.vault import Vault

# Who runs a scheduled dream. It is a workload, so it can stage and can carry no yes.
SCHEDULE = Identity("keepgate", "urn:keepgate", "schedule", "keepgate", "workload")


async def now(vault: Vault, who: Principal) -> Principal:
    """It only ever narrows."""
    async with vault.transaction(who.tenant) as tx:
        row = await stored(tx)
        if row.version == who.tenant.version:
            return who
        walls, identity = Walls.from_row(row), (await people.find(tx, who.id)).identity()
    read = write = keep = frozenset[str]()
    if rights := walls.rights(identity):
        read, write, keep = rights.read, rights.write, rights.keep
    elif (who.sponsor or identity.issuer == SCHEDULE.issuer) and not walls.has_suspended(identity):
        # Neither a workload's key nor the schedule has its rights from a team.
        read = write = frozenset(walls.tenant.partitions)
    return replace(
        who,
        tenant=walls.tenant,
        read=tuple(name for name in who.read if name in read),
        write=tuple(name for name in who.write if name in write),
        keep=tuple(name for name in who.keep if name in keep),
    )
