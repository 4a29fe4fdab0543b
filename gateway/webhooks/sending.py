"""Sending each message that is due, signed as Standard Webhooks describes."""

import asyncio
import base64
import hmac
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

import httpx2

from gateway.outbound import NotPublic
from gateway.runtime import Runtime
from gateway.webhooks import messages
from tenants.directory import checkpoint_deliveries, digests, webhook_secrets
from tenants.directory.walls import Walls
from tenants.errors import KeepgateError

logger = logging.getLogger(__name__)

LOOK_SECONDS = 5
SEND_SECONDS = 10
AT_ONCE = 4

Send = Callable[[], Awaitable[None]]


async def send_forever(runtime: Runtime, transport: httpx2.AsyncBaseTransport) -> None:
    """Every replica runs this, and the database gives each message to one of them."""
    async with httpx2.AsyncClient(transport=transport, trust_env=False) as http:

        async def due_digests(all_walls: Mapping[str, Walls]) -> list[Send]:
            hooks = await digests.due(runtime.vault, all_walls)
            return [partial(_send_digest, runtime, http, *hook) for hook in hooks]

        async def due_checkpoints(all_walls: Mapping[str, Walls]) -> list[Send]:
            hooks = await checkpoint_deliveries.due(runtime.vault, all_walls)
            return [partial(_send_checkpoint, runtime, http, walls) for walls in hooks]

        # Apart, so that a team's slow receiver cannot hold back a checkpoint.
        await asyncio.gather(
            _forever(runtime, "digests", due_digests), _forever(runtime, "checkpoints", due_checkpoints)
        )


async def _forever(
    runtime: Runtime, what: str, due: Callable[[Mapping[str, Walls]], Awaitable[list[Send]]]
) -> None:
    turns = asyncio.Semaphore(AT_ONCE)

    async def one(send: Send) -> None:
        async with turns:
            await send()

    while True:
        try:
            sends = await due(await runtime.roster.current())
            results = await asyncio.gather(*map(one, sends), return_exceptions=True)
            if faults := [result for result in results if isinstance(result, Exception)]:
                raise faults[0]
        except KeepgateError:
            # The database is away, and the sweeper says so.
            pass
        except Exception:
            logger.exception("Could not send %s", what)
        await asyncio.sleep(LOOK_SECONDS)


def signed_headers(keys: Sequence[bytes], message_id: str, body: bytes) -> dict[str, str]:
    """One signature for each key, so that a receiver keeps working while the secret key rotates."""
    sent = str(int(time.time()))
    signed = b".".join([message_id.encode(), sent.encode(), body])
    signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": sent,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }


async def _send_digest(runtime: Runtime, http: httpx2.AsyncClient, walls: Walls, team: str) -> None:
    vault, tenant, url = runtime.vault, walls.tenant, walls.config.teams[team].webhook
    if not url or (digest := await digests.claim(vault, walls, team)) is None:
        return
    body = messages.of_digest(tenant, digest, runtime.public_url)
    headers = signed_headers(webhook_secrets.signing_keys(vault.keyring, tenant, team), digest.id, body)
    if fault := await _post(http, url, headers, body):
        logger.warning("The webhook of team %s in %s will be tried again: %s", team, tenant.id, fault)
    await digests.settle(vault, tenant, digest, delivered=fault is None)


async def _send_checkpoint(runtime: Runtime, http: httpx2.AsyncClient, walls: Walls) -> None:
    vault, tenant, url = runtime.vault, walls.tenant, walls.config.auditor_webhook
    if not url or (delivery := await checkpoint_deliveries.claim(vault, walls)) is None:
        return
    body = messages.of_checkpoint(tenant, delivery)
    keys = webhook_secrets.signing_keys(vault.keyring, tenant, webhook_secrets.AUDITORS)
    if fault := await _post(http, url, signed_headers(keys, delivery.id, body), body):
        logger.warning("The auditor's webhook of %s will be tried again: %s", tenant.id, fault)
    await checkpoint_deliveries.settle(vault, walls, delivery, fault)


async def _post(http: httpx2.AsyncClient, url: str, headers: dict[str, str], body: bytes) -> str | None:
    """What went wrong, if anything."""
    try:
        async with (
            asyncio.timeout(SEND_SECONDS),
            http.stream("POST", url, content=body, headers=headers) as answer,
        ):
            return None if answer.is_success else f"it answered {answer.status_code}"
    except NotPublic as error:
        return f"{error}; KEEPGATE_WEBHOOK_HOSTS can allow it"
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        # Its own words may hold the address, which is a secret.
        return type(error).__name__
