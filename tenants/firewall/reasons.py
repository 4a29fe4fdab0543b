"""The reason given for a decision: screened, kept beside the ledger, and passed on with care."""

from typing import NewType

from tenants.database import Tx
from tenants.firewall.sentinel import screen
from tenants.ledger import log

ScreenedReason = NewType("ScreenedReason", str)


def screened(reason: str | None) -> ScreenedReason | None:
    """Only this form is stored. A blank is no reason."""
    return ScreenedReason(screen(reason or "").text.strip()) or None


async def seal(tx: Tx, reason: ScreenedReason | None, note: str | None = None) -> str | None:
    """What an entry holds in its place. A reason that is given for a `note` is erased with that note."""
    return await log.commit_to(tx, reason, note) if reason else None


def for_agents(reason: str | None) -> str | None:
    """It reaches other people's agents with no yes of its own, so one that is aimed at the model does not."""
    return reason if reason and not screen(reason).injections else None
