"""The ledger in the database: appending entries, and reading the stored tree."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import BigInteger, any_, bindparam, func, select, text
from sqlalchemy.dialects.postgresql import ARRAY

from tenants.database import Tx, among, in_tenant
from tenants.ledger.entry import commitment, new_salt
from tenants.ledger.merkle import Frontier, Node, leaf_hash
from tenants.schema import ledger_entries, ledger_heads, ledger_texts

HASH_BYTES = 32

_HEAD = select(ledger_heads).where(in_tenant(ledger_heads))
# The outer select reads the clock once the lock is held, so times follow the order of entries.
_LOCKED_HEAD = select(_HEAD.with_for_update().subquery(), func.clock_timestamp().label("time"))
_APPEND = text("""
    WITH added AS (
        INSERT INTO ledger_entries (tenant_id, time, seq, leaf, hashes, action, note, partition_id, person_id)
        SELECT :me_tenant, :time, * FROM unnest(
            CAST(:seq AS bigint[]), CAST(:leaf AS bytea[]), CAST(:hashes AS bytea[]), CAST(:action AS text[]),
            CAST(:note AS text[]), CAST(:partition AS text[]), CAST(:person AS text[]))
    )
    UPDATE ledger_heads SET size = :size, frontier = :frontier WHERE tenant_id = :me_tenant
""")
_TEXTS = select(ledger_texts.c.commitment, ledger_texts.c.text).where(
    in_tenant(ledger_texts), ledger_texts.c.commitment == among("commitments")
)
_HASHES = select(ledger_entries.c.seq, ledger_entries.c.hashes).where(
    in_tenant(ledger_entries), ledger_entries.c.seq == any_(bindparam("seqs", type_=ARRAY(BigInteger)))
)


@dataclass(frozen=True, slots=True)
class Head:
    frontier: Frontier
    signed_size: int
    signed_at: datetime


async def create(tx: Tx) -> None:
    await tx.insert(ledger_heads, size=0, frontier=Frontier().to_bytes(), signed_size=0, signed_at=tx.now)


async def head(tx: Tx) -> Head:
    row = (await tx.run(_HEAD)).one()
    return Head(Frontier.from_bytes(row.size, row.frontier), row.signed_size, row.signed_at)


async def append(tx: Tx) -> list[bytes]:
    """Write the transaction's entries and return their leaves. The head is locked last, and so briefly."""
    if not tx.entries:
        return []
    row = (await tx.run(_LOCKED_HEAD)).one()
    frontier = Frontier.from_bytes(row.size, row.frontier)
    leaves, hashes = [], []
    for entry in tx.entries:
        leaves.append(entry.leaf(frontier.size, row.time))
        frontier, completed = frontier.append(leaf_hash(leaves[-1]))
        hashes.append(b"".join(completed))
    await tx.run(
        _APPEND,
        time=row.time,
        seq=list(range(row.size, frontier.size)),
        leaf=leaves,
        hashes=hashes,
        action=[entry.action.value for entry in tx.entries],
        note=[entry.note for entry in tx.entries],
        partition=[entry.partition for entry in tx.entries],
        person=[entry.actor.person for entry in tx.entries],
        size=frontier.size,
        frontier=frontier.to_bytes(),
    )
    return leaves


async def commit_to(tx: Tx, words: str, note: str | None = None) -> str:
    """Keep text beside the ledger, where it can be erased, and return what an entry holds in its place."""
    salt = new_salt()
    sealed = commitment(salt, words.encode())
    await tx.insert(ledger_texts, commitment=sealed, note=note, text=words, salt=salt)
    return sealed


async def texts_of(tx: Tx, commitments: Iterable[str]) -> dict[str, str]:
    """Those that have not been erased."""
    return {row.commitment: row.text for row in await tx.all(_TEXTS, commitments=list(commitments))}


async def stored_nodes(tx: Tx, nodes: Iterable[Node]) -> dict[Node, bytes]:
    """The hashes of these subtrees. One whose entry is gone comes back empty, and so proves nothing."""
    wanted = list(nodes)
    rows = await tx.all(_HASHES, seqs=[node.completed_by for node in wanted])
    hashes = {row.seq: row.hashes for row in rows}
    return {
        node: hashes.get(node.completed_by, b"")[node.level * HASH_BYTES : (node.level + 1) * HASH_BYTES]
        for node in wanted
    }
