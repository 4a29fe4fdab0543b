"""Whether a tenant's rows can be trusted: its tree, its checkpoint, its commitments and its file names."""

import re
from collections.abc import Set

from sqlalchemy import bindparam, select, text

from tenants.database import Tx, in_tenant
from tenants.directory.walls import walls_now
from tenants.errors import Invalid
from tenants.keyring import Keyring, new_secret
from tenants.note import NOTE, Note, State
from tenants.schema import notes
from tenants.tenant import Tenant
from tenants.upkeep import ledger_check
from tenants.upkeep.findings import Report

BATCH = 500
# Steps that cannot climb, and cannot hide.
SAFE_PATH = re.compile(r"(?:[a-z0-9_][a-z0-9_-]{0,99}/)*[a-z0-9_][a-z0-9_-]{0,99}")

_NOTES = (
    select(*NOTE)
    .where(in_tenant(notes), notes.c.handle > bindparam("after"))
    .order_by(notes.c.handle)
    .limit(BATCH)
)
_ALTERED_TEXT = text("""
    SELECT commitment FROM ledger_texts WHERE tenant_id = :me_tenant
      AND commitment <> encode(sha256(salt || convert_to(text, 'UTF8')), 'hex') LIMIT 1
""")


async def stored_tenant(tx: Tx) -> Tenant:
    return (await walls_now(tx)).tenant


async def first_fault(tx: Tx, lost: Set[str] = frozenset()) -> str | None:
    """`lost` are the notes that are known to be missing, and that the ledger is about to say so of."""
    try:
        tenant = await stored_tenant(tx)
    except (Invalid, ValueError, KeyError, TypeError):
        return "this release cannot read its configuration"
    if tenant.id != tx.tenant_id:
        return "its configuration is another tenant's"
    report = Report(tenant.id)
    try:
        # Checkpoints are checked with the public keys beside them, so any secret will do.
        await ledger_check.check_tree(tx, tenant, Keyring.parse(new_secret()), report)
    except Invalid:
        return "its ledger: its head or one of its keys cannot be read"
    report.findings = [finding for finding in report.findings if finding.handle not in lost]
    if await tx.scalar(_ALTERED_TEXT):
        return "a reason or a configuration is not the text that the ledger commits to"
    after = ""
    while not report.findings and (batch := [Note.of(row) for row in await tx.all(_NOTES, after=after)]):
        if astray := next((note for note in batch if not _has_a_place(note, tenant)), None):
            return f"note {astray.handle}: its file would not lie in the tenant's folder"
        report.findings += await ledger_check.check_notes(tx, batch)
        after = batch[-1].handle
    for finding in report.findings:
        return f"{f'note {finding.handle}' if finding.handle else 'its ledger'}: {finding.detail}"
    return None


def _has_a_place(note: Note, tenant: Tenant) -> bool:
    if note.state == State.ERASED:
        return True
    try:
        paths = (note.place(tenant), note.path(tenant).removesuffix(".md"))
    except KeyError:
        return False
    return all(map(SAFE_PATH.fullmatch, paths))
