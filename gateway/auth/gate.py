"""The one place where a credential becomes a Principal."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from cachetools import LRUCache

from gateway.auth import access, resources
from gateway.auth.connection import Connection, agent_name
from gateway.auth.keys import AgentKeys, is_key
from gateway.auth.rate import CallCounter
from gateway.auth.tokens import NoCredential, TokenVerifier
from gateway.serving import admission
from tenants import personal
from tenants.directory import people
from tenants.directory.homes import Homes
from tenants.directory.identity import CLI_CLIENT_ID, DEFAULT_PROVIDER, Identity, Provider
from tenants.directory.roster import MAX_AGE_SECONDS, Roster
from tenants.directory.walls import Rights, Walls
from tenants.errors import Denied, Invalid, KeepgateError, RateLimited, Unauthenticated, Unavailable
from tenants.principal import Principal
from tenants.signins import last_words
from tenants.vault import Vault

UNNAMED_AGENT = "agent"
_CACHED = 20_000


@dataclass(frozen=True, slots=True)
class Caller:
    """A verified member of a tenant, before their connection has narrowed anything."""

    walls: Walls
    identity: Identity
    rights: Rights


class Gate:
    def __init__(
        self,
        vault: Vault,
        roster: Roster,
        verifier: TokenVerifier,
        tokens: access.AccessTokens,
        default: Provider,
        *,
        local: bool = False,
    ) -> None:
        self._vault, self._roster, self._verifier = vault, roster, verifier
        self._default, self._local = default, local
        self._tokens, self._keys = tokens, AgentKeys(vault)
        self._calls = CallCounter()
        self._outsiders: LRUCache[object, bool] = LRUCache(_CACHED)
        self._enrolled: LRUCache[object, people.Enrolled] = LRUCache(_CACHED)
        # Of the walls in `_seen`: who trusts each provider, whom each admits, and each token's tenants.
        self._seen: Mapping[str, Walls] = {}
        self._trusting: dict[Provider, set[str]] = {default: set()}
        self._index = Homes(())
        self._homes: LRUCache[bytes, list[str]] = LRUCache(_CACHED)

    async def caller(
        self, authorization: str | None, tenant_id: str | None, *, at_mcp: bool = False
    ) -> Caller:
        """A tenant that does not exist answers as one does that the caller is not in."""
        token = bearer_token(authorization)
        if is_key(token):
            return await self._admit(partial(self._find_by_key, token, tenant_id))
        if token.startswith(access.PREFIX):
            resource = resources.mcp(tenant_id) if at_mcp else resources.API
            return await self.caller_for(await self._tokens.identity(token, resource), tenant_id)
        return await self._admit(partial(self._find, token, tenant_id))

    async def caller_for(self, identity: Identity, tenant_id: str | None) -> Caller:
        """For someone who has signed in through this gateway."""
        return await self._admit(partial(self._find_signed_in, identity, tenant_id))

    async def tenants_of(self, authorization: str | None) -> list[Walls]:
        token = bearer_token(authorization)
        if is_key(token):
            return [(await self.caller(authorization, None)).walls]
        if token.startswith(access.PREFIX):
            return await self.tenants_for(await self._tokens.identity(token, resources.API))
        walls = await self._walls()
        return [walls[name] for name in await self._homes_of(token) if name in walls]

    async def tenants_for(self, identity: Identity) -> list[Walls]:
        walls = await self._walls(max_age=0)
        return [walls[name] for name in self._homes_for(self._standing_in(identity), walls)]

    async def principal(self, caller: Caller, connection: Connection, client: str | None) -> Principal:
        identity, rights, tenant = caller.identity, caller.rights, caller.walls.tenant
        client = client or identity.client_name
        client = agent_name(client[:200]) if client else None
        in_person = identity.acts_as == "person"
        agent = None if in_person else identity.agent or connection.agent or client or UNNAMED_AGENT
        read = rights.read if connection.scope is None else rights.read & connection.scope
        changeable = read if connection.partitions is None else read & connection.partitions
        if connection.read_only:
            changeable = frozenset()
        in_personal = connection.narrow_personal(rights.in_personal)
        writes = bool(rights.write) or rights.in_personal == "write"
        enrolled = await self._enrol(caller, agent, client)
        return Principal(
            tenant=tenant,
            id=enrolled.id,
            label=identity.label,
            acts_as=identity.acts_as,
            agent=agent,
            client=client,
            actor=enrolled.actor,
            teams=rights.teams,
            roles=rights.roles if in_person else frozenset(),
            read=tuple(sorted(read)),
            write=tuple(sorted(rights.write & changeable)),
            keep=() if identity.acts_as == "workload" else tuple(sorted(rights.keep & changeable)),
            project=identity.project or connection.project,
            read_only=connection.read_only or (identity.credential == "key" and not writes),
            narrowed_by=connection.narrowing(),
            ask=connection.ask,
            owns=tuple(sorted(rights.owns)) if in_person else (),
            # The CLI draws no forms: it passes on those of whatever client stands behind it.
            forms_believed=identity.client_id != CLI_CLIENT_ID and caller.walls.believes_forms_of(identity),
            sponsor=identity.sponsor,
            personal_id=None if in_personal == "none" else personal.id_of(enrolled.id),
            writes_personal=in_personal == "write",
        )

    async def issuers(self, tenant_id: str | None) -> list[str]:
        """Who issues tokens that this gateway accepts from people."""
        walls = (await self._walls()).get(tenant_id or "")
        providers = self._providers_of(walls) if walls else [self._default]
        return [provider.issuer for provider in providers if provider.kind == "people"]

    async def _admit(self, find: Callable[[Mapping[str, Walls]], Awaitable[Caller]]) -> Caller:
        seen = await self._walls()
        try:
            caller = await find(seen)
        except (Denied, Unauthenticated):
            # A tenant, team or provider that has only just been added should not refuse its first caller.
            if (newer := await self._walls(max_age=0)) is seen:
                raise
            caller = await find(newer)
        tenant, identity = caller.walls.tenant, caller.identity
        try:
            self._calls.count((tenant.id, identity.issuer, identity.subject), tenant.limits.calls_per_minute)
        except RateLimited as error:
            raise await admission.refusal(error, tenant.id, "rate") from None
        if await admission.take_turn(tenant.id):
            # A wall may have closed during the wait.
            return await find(await self._walls())
        return caller

    async def _find_by_key(self, token: str, tenant_id: str | None, all_walls: Mapping[str, Walls]) -> Caller:
        walls, identity, rights = await self._keys.admit(token, all_walls)
        if tenant_id not in (None, walls.tenant.id):
            raise _no_member()
        return _member(walls, identity, rights)

    async def _find_signed_in(
        self, identity: Identity, tenant_id: str | None, all_walls: Mapping[str, Walls]
    ) -> Caller:
        identity = self._standing_in(identity)
        walls = all_walls.get(_only(self._homes_for(identity, all_walls)) if tenant_id is None else tenant_id)
        if walls is None or not self._trusts(walls, identity):
            raise _no_member()
        if (rights := walls.rights(identity)) is None:
            await self._note_shut_out(walls, identity)
        return _member(walls, identity, rights)

    def _homes_for(self, identity: Identity, all_walls: Mapping[str, Walls]) -> list[str]:
        found = (all_walls[name] for name in self._index.candidates(identity) if name in all_walls)
        return sorted(
            each.tenant.id for each in found if self._trusts(each, identity) and each.rights(identity)
        )

    def _trusts(self, walls: Walls, identity: Identity) -> bool:
        """Two tenants may give the same id to different providers."""
        return any(
            (provider.id, provider.issuer.rstrip("/"), provider.kind)
            == (identity.provider, identity.issuer, "people")
            for provider in self._providers_of(walls)
        )

    async def _find(self, token: str, tenant_id: str | None, all_walls: Mapping[str, Walls]) -> Caller:
        if tenant_id is None:
            tenant_id = _only(await self._homes_of(token))
        walls = all_walls.get(tenant_id)
        try:
            identity = await self._verify(token, self._providers_of(walls) if walls else [])
        except Unauthenticated:
            # Raises for a bad token. A good one from another tenant's provider is no member.
            await self._verifier.verify(token, list(self._trusting))
            raise _no_member() from None
        if walls is None:
            raise _no_member()
        if (rights := walls.rights(identity)) is None:
            await self._note_outsider(identity)
            await self._note_shut_out(walls, identity)
        return _member(walls, identity, rights)

    async def _note_outsider(self, who: Identity) -> None:
        """Someone who has lost their groups is not enrolled again, and their keys must still learn of it."""
        if (facts := (who.issuer, who.subject, who.issued_at, who.groups)) not in self._outsiders:
            await last_words.note(self._vault, who, last_words.of(who))
            self._outsiders[facts] = True

    async def _note_shut_out(self, walls: Walls, who: Identity) -> None:
        """The ledger must show the groups by which someone lost their place, as it shows any others."""
        facts = (
            walls.tenant.origin,
            walls.since,
            who.issuer,
            who.subject,
            who.issued_at,
            who.groups,
            who.email,
        )
        if walls.admits(who) and facts not in self._outsiders:
            # A tenant that is being restored refuses an outsider like any other.
            with suppress(Unavailable):
                await people.follow(self._vault, walls.tenant, who)
                self._outsiders[facts] = True

    async def _homes_of(self, token: str) -> list[str]:
        digest, trusting, homes = hashlib.sha256(token.encode()).digest(), self._trusting, self._homes
        all_walls, index = self._seen, self._index
        issuer = (await self._verifier.verify(token, list(trusting))).issuer
        if digest not in homes:
            found = set()
            for provider in (provider for provider in trusting if provider.issuer.rstrip("/") == issuer):
                try:
                    identity = await self._verify(token, [provider])
                except KeepgateError:
                    continue
                asked = index.candidates(identity) & trusting[provider]
                found |= {name for name in asked if all_walls[name].rights(identity)}
                if not found:
                    await self._note_outsider(identity)
            homes[digest] = sorted(found)
        return homes[digest]

    async def _verify(self, token: str, providers: list[Provider]) -> Identity:
        return self._standing_in(await self._verifier.verify(token, providers))

    def _standing_in(self, identity: Identity) -> Identity:
        local = self._local and identity.provider == DEFAULT_PROVIDER
        return replace(identity, stand_in=True) if local else identity

    async def _walls(self, max_age: float = MAX_AGE_SECONDS) -> Mapping[str, Walls]:
        current = await self._roster.current(max_age)
        if current is not self._seen:
            self._seen, self._trusting, self._homes = current, {self._default: set()}, LRUCache(_CACHED)
            self._index = Homes(current.values())
            for walls in current.values():
                for provider in self._providers_of(walls):
                    self._trusting.setdefault(provider, set()).add(walls.tenant.id)
        return current

    def _providers_of(self, walls: Walls) -> list[Provider]:
        return [*([self._default] if DEFAULT_PROVIDER in walls.config.provider_ids else []), *walls.providers]

    async def _enrol(self, caller: Caller, agent: str | None, client: str | None) -> people.Enrolled:
        who, tenant = caller.identity, caller.walls.tenant
        facts = (
            who.issuer,
            who.subject,
            who.acts_as,
            who.label,
            who.email,
            who.groups,
            who.client_id,
            who.issued_at,
            who.credential_id,
        )
        key = (tenant.origin, caller.walls.since, facts, agent, client)
        if (enrolled := self._enrolled.get(key)) is None:
            if who.credential != "key" and who.acts_as != "workload":
                await last_words.note(self._vault, who, last_words.of(who))
            enrolled = self._enrolled[key] = await people.enrol(self._vault, tenant, who, agent, client)
        return enrolled


def bearer_token(authorization: str | None) -> str:
    scheme, _, token = (authorization or "").strip().partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise NoCredential("Send a token in the header `Authorization: Bearer TOKEN`.")
    return token.strip()


def _only(homes: list[str]) -> str:
    if len(homes) > 1:
        raise Invalid(f"You are in several tenants: {', '.join(homes)}. Name one, as in /mcp/{homes[0]}.")
    return homes[0] if homes else ""


def _member(walls: Walls, identity: Identity, rights: Rights | None) -> Caller:
    if walls.has_suspended(identity):
        raise people.suspended_in(walls.tenant.id)
    if rights is None:
        raise _no_member()
    return Caller(walls, identity, rights)


def _no_member() -> Denied:
    return Denied(
        "Your token gives you no place in that tenant. Check the URL, or ask its admin to add you to a team."
    )
