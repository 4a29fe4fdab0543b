"""How many calls a replica works on at once, and whose. A call that waits its turn costs no CPU."""

import asyncio
import logging
from contextvars import ContextVar
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gateway.problems import RETRY_SECONDS
from tenants.errors import Overloaded, RateLimited, TenantBusy
from tenants.events import Shed
from tenants.turns import NoTurn, Turns
from tenants.vault import Vault

logger = logging.getLogger(__name__)

# A call spends part of its time away from the database, so there are more calls than connections.
CALLS_PER_CONNECTION = 4
# A client that tries again at once would otherwise take the CPU with its refusals alone.
REFUSAL_PAUSE_SECONDS = 0.5


@dataclass(slots=True)
class _Ticket:
    turns: Turns
    vault: Vault
    holding: str | None = None
    used: bool = False
    retry_after: int = RETRY_SECONDS

    def give_back(self) -> None:
        self.used = True
        if self.holding is not None:
            self.turns.give_back(self.holding)
            self.holding = None


_TICKET: ContextVar[_Ticket | None] = ContextVar("ticket", default=None)


class Admission:
    """A turn lasts until the answer begins, so that streams and open forms hold none."""

    def __init__(self, app: ASGIApp, vault: Vault, pool_size: int, queue_seconds: float) -> None:
        places = CALLS_PER_CONNECTION * pool_size
        self._app, self._vault, self._turns = app, vault, Turns(places, places // 2, queue_seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        ticket = _Ticket(self._turns, self._vault)

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                ticket.give_back()
                if message["status"] in (429, 503):
                    MutableHeaders(scope=message).setdefault("Retry-After", str(ticket.retry_after))
            await send(message)

        before = _TICKET.set(ticket)
        try:
            return await self._app(scope, receive, answer)
        finally:
            ticket.give_back()
            _TICKET.reset(before)


async def take_turn(tenant_id: str) -> bool:
    """Wait until this request may be worked on, and say whether that took any time.

    The gate calls it once it knows the tenant: a stranger must not be able to use up a tenant's share.
    """
    ticket = _TICKET.get()
    if ticket is None or ticket.used:
        return False
    ticket.used = True
    try:
        waited = await ticket.turns.take(tenant_id)
    except NoTurn as full:
        if full.own_doing:
            said = "Your tenant has more calls under way than its share of the gateway. Try again shortly."
            raise await refusal(TenantBusy(said, RETRY_SECONDS), tenant_id, "tenant") from None
        said = "The gateway has more calls than it can serve. Try again in a few seconds."
        raise await refusal(Overloaded(said), tenant_id, "replica") from None
    ticket.holding = tenant_id
    return waited


async def refusal(error: RateLimited | Overloaded, tenant_id: str, reason: str) -> Exception:
    """Count a call as shed, and give back its error to be raised."""
    if ticket := _TICKET.get():
        ticket.retry_after = getattr(error, "retry_after", RETRY_SECONDS)
        ticket.vault.announce(Shed(tenant_id, reason))
        logger.warning("Shedding calls of %s (%s)", tenant_id, reason, extra={"seldom": True})
        await asyncio.sleep(REFUSAL_PAUSE_SECONDS)
    return error
