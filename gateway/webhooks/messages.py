"""What a webhook is sent: a Slack message, with the same facts beside it for a program."""

import json
from html import escape

from gateway import links
from gateway.plurals import count
from tenants.directory.checkpoint_deliveries import Delivery
from tenants.directory.digests import Digest
from tenants.inputs import shown
from tenants.ledger.signed_note import encode_base64
from tenants.tenant import Tenant


def of_digest(tenant: Tenant, digest: Digest, public_url: str) -> bytes:
    total, link = sum(digest.waiting.values()), links.review(public_url, tenant.id)
    places = ", ".join(f"{number:,} in {name}" for name, number in digest.waiting.items())
    held = f"; {digest.held:,} held" if digest.held else ""
    notes = count(total, "note waits", "notes wait")
    text = f"{notes} for team {digest.team} in {_named(tenant)} ({places}{held}). Review: {link}"
    if digest.secret_changed:
        text += (
            " The secret that signs these messages has been replaced, and the old one will stop working. "
            f"An admin gets the new one with `keepgate team webhook-secret {digest.team}`."
        )
    facts = {
        "tenant": tenant.id,
        "team": digest.team,
        "waiting": digest.waiting,
        "held": digest.held,
        "new": digest.new,
        "secret_changed": digest.secret_changed,
    }
    return json.dumps({"text": text, "type": "keepgate.digest", "data": facts | {"url": link}}).encode()


def of_checkpoint(tenant: Tenant, delivery: Delivery) -> bytes:
    """`verify --since` takes these bytes as they arrive."""
    checkpoint = delivery.checkpoint
    # Slack keeps only the text, so that holds the checkpoint too.
    text = (
        f"The ledger of {_named(tenant)} has {checkpoint.size:,} entries. "
        f"Keep this for `keepgate verify --since`.\n```\n{delivery.signed_note}```"
    )
    if delivery.secret_changed:
        text += (
            "\nThe secret that signs these messages has been replaced, and the old one will stop working. "
            "An auditor gets the new one with `keepgate ledger webhook-secret`."
        )
    facts = {
        "tenant": tenant.id,
        "checkpoint": delivery.signed_note,
        "origin": checkpoint.origin,
        "size": checkpoint.size,
        "root": encode_base64(checkpoint.root),
        "previous_size": delivery.previous_size,
        "consistency": delivery.consistency,
        "secret_changed": delivery.secret_changed,
    }
    return json.dumps({"text": text, "type": "keepgate.checkpoint", "data": facts}).encode()


def _named(tenant: Tenant) -> str:
    """Slack reads angle brackets as links and mentions."""
    return escape(shown(tenant.name), quote=False)
