"""Reads `as_of`, a time or a position in the ledger, into the moment that a look back is taken at."""

import re

from sqlalchemy import bindparam, func, select

from tenants.database import Tx, in_tenant
from tenants.dates import read_date
from tenants.errors import Invalid
from tenants.principal import Principal
from tenants.recall.past import Moment
from tenants.schema import ledger_entries
from tenants.times import read_as_of
from tenants.vault import Vault

_POSITION = re.compile(r"(?P<said>#|seq:? ?)?(?P<number>[0-9]{1,15})")

_LAST = select(func.max(ledger_entries.c.seq)).where(in_tenant(ledger_entries))
_TIME = select(ledger_entries.c.time).where(
    in_tenant(ledger_entries), ledger_entries.c.seq == bindparam("seq")
)


async def moment_of(vault: Vault, reader: Principal, written: str | None) -> Moment | None:
    """None for today's Memory. Only a person looks back: the past holds what was withdrawn."""
    if not (text := (written or "").strip().lower()):
        return None
    reader.require_person("look at Memory as it was")
    async with vault.transaction(reader) as tx:
        last = await tx.scalar(_LAST) or 0
        if given := _POSITION.fullmatch(text):
            if not given["said"] and len(text) == 8 and read_date(text):
                raise Invalid(
                    f"`as_of` could be a day or a position. Write `seq:{text}`, or the day with hyphens."
                )
            position = min(int(given["number"]), last)
            return Moment(position, await tx.scalar(_TIME, seq=position) or tx.now)
        time = read_as_of(text, tx.now, reader.tenant.time_zone)
        return Moment(await _last_by(tx, Moment(last, time)), time)


async def _last_by(tx: Tx, latest: Moment) -> int:
    """Entries' times follow their order, so this is a search by halves."""
    low, high = -1, latest.position
    while low < high:
        middle = (low + high + 1) // 2
        time = await tx.scalar(_TIME, seq=middle)
        low, high = (middle, high) if time and time <= latest.time else (low, middle - 1)
    return low
