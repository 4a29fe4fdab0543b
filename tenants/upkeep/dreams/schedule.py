"""Dreaming on each tenant's schedule. Every replica watches, and the run's id gives it to one of them."""

import asyncio
import hashlib
import logging
from contextlib import suppress
from datetime import UTC, datetime

from tenants.directory import people
from tenants.directory.roster import Roster
from tenants.directory.walls import Walls
from tenants.errors import Conflict, KeepgateError, Unavailable
from tenants.principal import Principal
from tenants.upkeep.dreams.dream import Dreaming, Way, dream
from tenants.upkeep.runs.jobs import Upkeep
from tenants.upkeep.runs.standing import SCHEDULE
from tenants.upkeep.workload import as_workload

logger = logging.getLogger(__name__)

LOOK_SECONDS = 5
# Every tenant's hour may be the same one.
AT_ONCE = 2
_AGENT = "dream"


async def dream_forever(upkeep: Upkeep, roster: Roster) -> None:
    tried: dict[str, str] = {}

    async def watch() -> None:
        while True:
            with suppress(KeepgateError):
                for name in list(await roster.current()):
                    walls = (await roster.current()).get(name)
                    if walls and (run := due_run(walls, datetime.now(UTC))) and tried.get(name) != run:
                        tried[name] = run
                        if not await attempt(upkeep, walls, run):
                            del tried[name]
            await asyncio.sleep(LOOK_SECONDS)

    await asyncio.gather(*(watch() for _ in range(AT_ONCE)))


def due_run(walls: Walls, now: datetime) -> str | None:
    """The id of the run for the latest time on the schedule, which is the same on every replica."""
    tenant = walls.tenant
    if not tenant.partitions or (due := tenant.upkeep.last_due(now, tenant.time_zone)) is None:
        return None
    return f"run_{hashlib.sha256(f'{tenant.origin} {due.timestamp():.0f}'.encode()).hexdigest()[:12]}"


async def attempt(upkeep: Upkeep, walls: Walls, run: str) -> bool:
    """False if it is worth trying again."""
    try:
        if not walls.has_suspended(SCHEDULE):
            asked = Dreaming(mode=walls.tenant.upkeep.mode)
            await dream(upkeep, await _dreamer(upkeep, walls), asked, Way(scheduled=True), run)
    except Conflict:
        # Another replica has it, or someone is dreaming there just now.
        pass
    except Unavailable:
        return False
    except KeepgateError as error:
        logger.warning("The scheduled dream of %s was refused: %s", walls.tenant.id, error)
    except Exception:
        logger.exception("The scheduled dream of %s failed", walls.tenant.id)
    return True


async def _dreamer(upkeep: Upkeep, walls: Walls) -> Principal:
    enrolled = await people.enrol(upkeep.vault, walls.tenant, SCHEDULE, _AGENT, None)
    return as_workload(walls.tenant, enrolled.id, SCHEDULE.label, _AGENT, enrolled.actor)
