"""A write once the policy has ruled on it, and the row and the ledger entry that it becomes."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tenants import personal
from tenants.database import Tx
from tenants.events import Written
from tenants.firewall import enforcement, lineage, policy, provenance
from tenants.firewall.lineage import Lineage
from tenants.ledger.entry import Action, Entry, commitment, new_salt
from tenants.note import (
    PRIORITIES,
    Layer,
    Note,
    State,
    content_of,
    steers,
    tag_key,
)
from tenants.notes import similarity
from tenants.notes.draft import Draft, Screened
from tenants.notes.duplicates import Near
from tenants.notes.salience import salience
from tenants.principal import Principal
from tenants.tenant import Partition


@dataclass(frozen=True, slots=True)
class Ruled:
    text: Screened
    partition: Partition
    line: Lineage
    # The columns that the writer's own words and identity fill.
    values: dict[str, Any]
    write: policy.Write
    ruling: policy.Ruling
    # What the ledger says of the ruling.
    facts: dict[str, Any]

    def row(self, tx: Tx, writer: Principal, bands: list[int], near: Near | None) -> dict[str, Any]:
        draft, source, line, ruling = self.text.draft, self.text.provenance, self.line, self.ruling
        novelty = round(1 - near.similarity, 3) if near else 1.0
        held = ruling.action == "quarantine"
        return dict(
            self.values,
            partition_id=self.partition.id,
            state=State.HELD if held else State.STAGED,
            held=held,
            replaces_guarded=any(
                old.steers or old.sealed or (old.waiting and old.replaces_guarded) for old in line.edits
            ),
            rule=ruling.rule,
            source_kind=self.write.source_kind,
            taint=sorted(self.write.taint),
            parents=line.parents,
            inferred=line.inferred,
            drawn_from=line.drawn_from,
            cleared=[],
            supersedes=line.supersedes,
            bands=bands,
            novelty=novelty,
            salience=salience(0.0, draft.impact, novelty, source.source),
            duplicate_of=near and near.handle,
            duplicate_similarity=near and near.similarity,
            written_at=tx.now,
            lapses_at=tx.now + timedelta(days=writer.tenant.limits.lapse_days),
            expires_at=tx.now + timedelta(seconds=draft.ttl) if draft.ttl else None,
        )

    def record(self, tx: Tx, writer: Principal, note: Note) -> None:
        draft, partition, line = self.text.draft, self.partition, self.line
        tx.record(
            Entry(
                Action.NOTE_HELD if note.held else Action.NOTE_STAGED,
                writer.actor,
                note=note.handle,
                partition=partition.id,
                content=note.commitment,
                data={
                    **self.facts,
                    "parents": line.parents,
                    "inferred": line.inferred,
                    "drawn_from": line.drawn_from,
                    "supersedes": line.supersedes,
                    "ttl": draft.ttl,
                    **({"layer": Layer.REQUEST.value} if note.is_request else {}),
                },
            )
        )
        tx.events.append(
            Written(tx.tenant_id, partition.name, len(note.title.encode()) + len(note.body.encode()))
        )


async def ruled_on(
    writer: Principal,
    text: Screened,
    partition: Partition,
    line: Lineage,
    values: dict[str, Any],
    *,
    withdrawn: bool = False,
    hold: policy.Ruling | None = None,
) -> Ruled:
    draft, source = text.draft, text.provenance
    trusted = writer.tenant.trusted_sources
    kind = provenance.source_kind(source.kind, source.source, writer.in_person, trusted)
    taint = {
        *line.taint,
        *draft.taint,
        *provenance.own_taint(source.kind, source.source, trusted),
        *([provenance.INJECTION] if text.injections else []),
        *([lineage.WITHDRAWN] if withdrawn else []),
    }
    write = policy.Write(
        source_kind=kind,
        taint=taint,
        partition=partition.name,
        store=draft.store,
        kind=draft.kind,
        agent=writer.agent,
        teams=writer.teams,
        texts=(*words_of(text), source.source, *draft.tags),
        had_secret=bool(text.secrets),
    )
    ruling = await enforcement.rule_on(writer.tenant, write)
    if hold and ruling.action == "allow":
        ruling = hold
    facts = {
        **enforcement.for_ledger(writer.tenant, ruling),
        "source_kind": kind,
        "taint": provenance.in_fixed_words(taint),
    }
    return Ruled(text, partition, line, values, write, ruling, facts)


def words_of(text: Screened) -> tuple[str, str, str]:
    return text.draft.title, text.draft.summary or "", text.draft.body


def _project(writer: Principal, draft: Draft, line: Lineage) -> str | None:
    """An edit stays with those who had the note, wherever it was written."""
    if draft.partition == personal.NAME and steers(*draft.tags):
        # A person's directive follows them into every project, unless it names one.
        return draft.project
    if draft.project or not line.edits:
        return draft.project or writer.project
    projects = {old.project for old in line.edits}
    return projects.pop() if len(projects) == 1 else None


def as_written(writer: Principal, text: Screened, line: Lineage) -> dict[str, Any]:
    draft, source = text.draft, text.provenance
    keys = [tag_key(tag) for tag in draft.tags]
    values: dict[str, Any] = {
        **{name: getattr(draft, name) for name in ("title", "body", "summary", "store", "kind", "impact")},
        **{name: getattr(source, name) for name in ("source", "model", "run")},
        "tags": list(draft.tags),
        "tag_keys": keys,
        "steers": steers(*draft.tags),
        "priority": PRIORITIES.index(draft.priority),
        "project": _project(writer, draft, line),
        "layer": Layer.PERSONAL if draft.partition == personal.NAME else Layer.WORK,
        "fingerprint": similarity.fingerprint(draft.title, draft.body),
        "author_id": writer.id,
        "seat_id": writer.actor.seat,
        "sponsor_id": writer.sponsor,
        "author": writer.seat,
        "client": writer.client,
        "claimed_author": None
        if source.author in (writer.seat, writer.agent, writer.label)
        else source.author,
        "secrets": text.secrets,
        "contacts": text.contacts,
        "salt": new_salt(),
        "flag": 0.0,
        "verified": False,
        **dict.fromkeys(("wins", "losses", "standing", "repute"), 0),
    }
    return values | {"commitment": commitment(values["salt"], content_of(values))}
