"""A webhook's secret, which derives from the secret key, and whether its receiver has the newest."""

import base64

from sqlalchemy import bindparam, select
from sqlalchemy.dialects.postgresql import insert

from tenants.database import TENANT, Tx, in_tenant
from tenants.directory.walls import Walls, walls_now
from tenants.errors import NotFound
from tenants.inputs import shown
from tenants.keyring import Keyring
from tenants.principal import Principal, Role
from tenants.schema import webhook_secrets
from tenants.tenant import Tenant
from tenants.vault import Vault

# Stands for the auditor's webhook where a team is named. No team can have this name.
AUDITORS = "@auditors"

_ADD = insert(webhook_secrets).values(tenant_id=TENANT)
_NOTE = _ADD.on_conflict_do_update(
    index_elements=["tenant_id", "team"], set_={"fingerprint": _ADD.excluded.fingerprint}
)
_OUTDATED = select(webhook_secrets.c.team).where(
    in_tenant(webhook_secrets), webhook_secrets.c.fingerprint != bindparam("first")
)


def signing_keys(keyring: Keyring, tenant: Tenant, team: str) -> list[bytes]:
    return keyring.derive(f"webhook/{tenant.origin}/{team}")


async def show(vault: Vault, admin: Principal, team: str) -> str:
    admin.require_role(Role.ADMIN, "see a webhook's secret")
    async with vault.transaction(admin) as tx:
        if team not in (await walls_now(tx)).config.teams:
            raise NotFound(f"There is no team `{shown(team)}`.")
        return await _hand_out(tx, vault.keyring, admin.tenant, team)


async def show_auditors(vault: Vault, auditor: Principal) -> str:
    auditor.require_role(Role.AUDITOR, "see the secret of the auditor's webhook")
    async with vault.transaction(auditor) as tx:
        return await _hand_out(tx, vault.keyring, auditor.tenant, AUDITORS)


async def _hand_out(tx: Tx, keyring: Keyring, tenant: Tenant, team: str) -> str:
    await tx.run(_NOTE, team=team, fingerprint=keyring.fingerprints()[0])
    return f"whsec_{base64.b64encode(signing_keys(keyring, tenant, team)[0]).decode()}"


async def outdated(tx: Tx, keyring: Keyring, walls: Walls) -> list[str]:
    """The teams last shown another secret. A receiver whose secret nobody ever fetched checks none."""
    hooks = {name: team.webhook for name, team in walls.config.teams.items()}
    hooks[AUDITORS] = walls.config.auditor_webhook
    return sorted(
        row.team for row in await tx.all(_OUTDATED, first=keyring.fingerprints()[0]) if hooks.get(row.team)
    )
