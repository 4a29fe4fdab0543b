"""Agent keys: credentials for seats without a browser. A key pins a name and walls, and always expires."""

import hashlib
import re
import secrets
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import bindparam, func, select, update

from tenants import personal
from tenants.database import Tx, in_tenant
from tenants.directory import people
from tenants.directory.config import Slugs
from tenants.directory.identity import Identity
from tenants.directory.manage import flag_self_grant
from tenants.directory.people import Person
from tenants.durations import DAY, Duration
from tenants.errors import Denied, Invalid, NotFound, OverLimit
from tenants.firewall.labels import agent_name, project_name
from tenants.inputs import SLUG, Input, Omittable, Storable
from tenants.ledger import names
from tenants.ledger.entry import Action, Datum, Entry
from tenants.note import timestamp
from tenants.principal import Principal, Role
from tenants.schema import keys
from tenants.schema import people as people_table
from tenants.scope import listed
from tenants.tenant import Tenant
from tenants.vault import Vault

PREFIX = "kg_"
# Where a key's workload is said to come from, as a person comes from their provider.
ISSUER, PROVIDER = "urn:keepgate:key", "keys"
MAX_DAYS = 366
LIVE_PER_MAKER = 200

_SECRET_CHARACTERS = 43
_TOKEN = re.compile(rf"{PREFIX}({SLUG})_[A-Za-z0-9_-]{{{_SECRET_CHARACTERS}}}")
_USE_NOTED_EVERY = timedelta(minutes=5)


class NewKey(Input):
    # The agent's name.
    name: Annotated[str, Storable, AfterValidator(agent_name)]
    # A workload's key, which only an admin makes. Otherwise it is for the maker's own agent.
    workload: bool = False
    # With neither, a person's key has whatever rights that person has.
    read: Annotated[Slugs, Field(max_length=1000)] = ()
    write: Annotated[Slugs, Field(max_length=1000)] = ()
    project: Annotated[Annotated[str, Storable, AfterValidator(project_name)] | None, Omittable] = None
    expires: Duration = 90 * DAY


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    agent: str
    maker_id: str
    holder_id: str
    workload: bool
    read: list[str] | None
    write: list[str] | None
    project: str | None
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None
    used_at: datetime | None
    # Worked out as it is read.
    maker: str
    live: bool


_LIVE = keys.c.revoked_at.is_(None) & (keys.c.expires_at > func.now())
_MAKER = select(people_table.c.label).where(in_tenant(people_table), people_table.c.id == keys.c.maker_id)
_KEYS = select(*(keys.c[field.name] for field in fields(Key)[:-2]), _MAKER.scalar_subquery(), _LIVE).where(
    in_tenant(keys)
)
_BY_ID = _KEYS.where(keys.c.id == bindparam("which"))
_BY_DIGEST = _KEYS.where(keys.c.digest == bindparam("digest"))
_LIVE_COUNT = select(func.count()).where(in_tenant(keys), _LIVE, keys.c.maker_id == bindparam("me_id"))
_BY_OTHERS = select(func.count()).where(
    in_tenant(keys), keys.c.holder_id == bindparam("holder"), keys.c.maker_id != bindparam("me_id")
)
_UPDATE = update(keys).where(in_tenant(keys), keys.c.id == bindparam("which"))


async def create(vault: Vault, maker: Principal, asked: NewKey) -> tuple[str, Key]:
    """Returns the key's secret, which is stored only as a hash and so can be shown only this once."""
    read = sorted({*asked.read, *asked.write})
    _check(maker, asked, read)
    token, key_id = f"{PREFIX}{maker.tenant.id}_{secrets.token_urlsafe(32)}", f"key_{secrets.token_hex(6)}"
    async with vault.transaction(maker) as tx:
        await tx.lock(f"keys/{maker.id}")
        if await tx.scalar(_LIVE_COUNT) >= LIVE_PER_MAKER:
            raise OverLimit(
                f"You have made {LIVE_PER_MAKER} keys that still work, which is the limit. Revoke some."
            )
        holder = await people.note_workload(tx, workload_identity(asked.name)) if asked.workload else maker.id
        expires_at = tx.now + timedelta(seconds=asked.expires)
        await tx.insert(
            keys,
            id=key_id,
            digest=_digest(token),
            agent=asked.name,
            maker_id=maker.id,
            holder_id=holder,
            workload=asked.workload,
            read=read or None,
            write=sorted(set(asked.write)) if read else None,
            project=asked.project,
            created_at=tx.now,
            expires_at=expires_at,
        )
        data: dict[str, Datum] = {
            "key": await _on_ledger(tx, key_id),
            "holder": holder,
            "read": maker.partition_ids(read) if read else None,
            "write": maker.partition_ids(sorted(set(asked.write))) if read else None,
            "expires": timestamp(expires_at),
        }
        tx.record(Entry(Action.KEY_CREATED, maker.actor, data=data))
        # A key of a name that someone else has used sees what that workload has waiting.
        seen = maker.keep if await tx.scalar(_BY_OTHERS, holder=holder) else maker.read
        await flag_self_grant(tx, maker, [name for name in read if name not in (*seen, personal.NAME)])
        return token, Key(*(await tx.run(_BY_ID, which=key_id)).one())


async def list_keys(vault: Vault, viewer: Principal, *, mine: bool = False, ended: bool = False) -> list[Key]:
    """Newest first: an admin sees everyone's. `ended` adds the latest that have expired or been revoked."""
    viewer.require_person("list keys")
    query = _KEYS.order_by(keys.c.created_at.desc(), keys.c.id)
    if mine or Role.ADMIN not in viewer.roles:
        query = query.where(keys.c.holder_id == viewer.id)
    async with vault.transaction(viewer) as tx:
        rows = [
            *await tx.all(query.where(_LIVE)),
            *(await tx.all(query.where(~_LIVE).limit(500)) if ended else ()),
        ]
    return [Key(*row) for row in rows]


async def revoke(vault: Vault, person: Principal, key_id: str) -> Key:
    person.require_person("revoke a key")
    async with vault.transaction(person) as tx:
        row = await tx.first(_BY_ID.with_for_update(of=keys), which=key_id.strip().lower())
        if row is None or (row.holder_id != person.id and Role.ADMIN not in person.roles):
            raise NotFound("There is no key of yours with that id. `keepgate key ls` lists them.")
        if row.revoked_at is None:
            await tx.run(_UPDATE, which=row.id, revoked_at=tx.now)
            tx.record(Entry(Action.KEY_REVOKED, person.actor, data={"key": await _on_ledger(tx, row.id)}))
        return Key(*(await tx.run(_BY_ID, which=row.id)).one())


def tenant_of(token: str) -> str | None:
    """A key names its tenant, so that it can be looked up behind that tenant's row security."""
    found = _TOKEN.fullmatch(token)
    return found[1] if found else None


async def look_up(vault: Vault, tenant: Tenant, token: str) -> tuple[Key, Person, Person] | None:
    """The key, its holder and its maker."""
    async with vault.transaction(tenant) as tx:
        if (row := await tx.first(_BY_DIGEST, digest=_digest(token))) is None:
            return None
        key = Key(*row)
        if key.live and (key.used_at is None or tx.now - key.used_at > _USE_NOTED_EVERY):
            await tx.run(_UPDATE, which=key.id, used_at=tx.now)
        holder = await people.find(tx, key.holder_id)
        return key, holder, await people.find(tx, key.maker_id) if key.workload else holder


def workload_identity(name: str) -> Identity:
    """Keys of one name are one workload, so that a new key takes over from the one that it replaces."""
    return Identity(provider=PROVIDER, issuer=ISSUER, subject=name, label=f"key:{name}", acts_as="workload")


def _check(maker: Principal, asked: NewKey, read: list[str]) -> None:
    maker.require_person("make a key")
    if asked.expires > MAX_DAYS * DAY:
        raise OverLimit(f"`expires` is over the limit of {MAX_DAYS} days. Make a new key when this one ends.")
    if asked.workload:
        maker.require_role(Role.ADMIN, "make a workload's key")
        if not read:
            raise Invalid(
                "A workload's key has only the walls that you give it. Name partitions to read or write."
            )
        if unknown := [name for name in read if name not in maker.tenant.partitions]:
            raise NotFound(
                f"There is no partition `{unknown[0]}`. These are: {listed(list(maker.tenant.partitions))}."
            )
    elif not set(read) <= set(maker.can_read) or not set(asked.write) <= set(maker.can_write):
        raise Denied(
            "A key for your own agent cannot reach more than you do. "
            f"You can read: {listed(maker.can_read)}. You can write to: {listed(maker.can_write)}."
        )


def _digest(token: str) -> bytes:
    # The secret is 256 random bits, so a plain hash cannot be guessed back.
    return hashlib.sha256(token.encode()).digest()


async def _on_ledger(tx: Tx, key_id: str) -> str:
    return await names.id_for(tx, names.Kind.CREDENTIAL, people.credential_name("key", key_id))
