"""The results that MCP and the REST API both give, so that the two cannot drift apart."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from tenants.firewall import lineage
from tenants.note import PRIORITIES, Card, timestamp
from tenants.notes import salience
from tenants.notes.forget import Forgetting
from tenants.notes.stage import Staged
from tenants.principal import Principal
from tenants.recall.journal import Thought
from tenants.recall.reading import Page, Reading
from tenants.recall.waiting import Counts
from tenants.tenant import Tenant
from tenants.vault import Vault


class YesProof(TypedDict):
    entry: str
    inclusion: list[str]
    salt: str
    rest: NotRequired[dict[str, Any]]


class ReplyProof(TypedDict):
    checkpoint: str
    receipt: str
    key: str


Hit = TypedDict(
    "Hit",
    {
        "pointer": str,
        # A very small budget leaves room for the pointer alone.
        "id": NotRequired[str],
        "title": NotRequired[str],
        "score": NotRequired[float],
        "yield": NotRequired[str],
        "snippet": NotRequired[str],
        "author": NotRequired[str],
        "kept_by": NotRequired[str],
        "taint": NotRequired[str],
        "global": NotRequired[bool],
        # On a journal entry.
        "label": NotRequired[str],
        # Null where the yes was given behind one of the caller's walls.
        "proof": NotRequired[YesProof | None],
    },
)


class Withdrawn(TypedDict):
    notes: list[str]
    # A very small budget leaves room for the handles alone.
    more: NotRequired[int]
    say: NotRequired[str]


class Reply(TypedDict):
    rid: str
    query: str
    scope: list[str]
    budget: int
    rendition: Literal["snippet", "pointer"]
    truncated: bool
    candidates: int
    served: int
    payload_bytes: int
    # Once, for a seat that was served a note which has been rolled back since.
    withdrawn: NotRequired[Withdrawn]
    proof: NotRequired[ReplyProof]


class Retrieved(Reply):
    results: list[Hit]


class Why(TypedDict):
    # Its BM25 score, and what each term of the query added to that.
    words: float
    terms: dict[str, float]
    # Null without a model, or until the note has its vectors.
    cosine: float | None
    # What meaning, words and rare names each add to the fused score.
    parts: dict[str, float]
    # Their sum, or the reranker's score. Times both weights, it is the note's score.
    relevance: float
    reranked: bool
    yield_weight: float
    taint_weight: float


class ExplainedHit(Hit):
    why: NotRequired[Why]
    # With `as_of`: what has become of it since.
    archived_as: NotRequired[str]


class Searched(Reply):
    results: list[ExplainedHit]


class SentinelView(TypedDict):
    verdict: str
    pattern: str
    redacted: list[str]
    injection: list[str]


class StagedView(TypedDict):
    staged: str
    status: str
    existing: bool
    path: str
    salience: float
    salience_components: dict[str, float]
    duplicate_of: str | None
    duplicate_similarity: float | None
    taint: str | None
    sentinel: SentinelView | None
    rule: str
    bytes: int
    say: str


class Listing(TypedDict):
    id: str
    pointer: str
    title: str
    status: str
    partition: str
    store: str
    summary: str | None
    tags: list[str]
    kind: str
    # `work`, `personal`, or `request` for a request to forget what it supersedes.
    layer: str
    project: str | None
    author: str
    written: str
    kept_by: str | None
    taint: list[str]


# On a connection with a project, for a note that has none.
Global = TypedDict("Global", {"global": NotRequired[bool]})


class ServedListing(Listing, Global):
    pass


class PageView(TypedDict):
    notes: list[ServedListing]
    next_cursor: str | None


class ProvenanceView(TypedDict):
    source: str
    source_kind: str
    claimed_author: str | None
    client: str | None
    model: str | None
    run: str | None
    parents: list[str]
    inferred_parents: list[str]
    sha256: str


class NoteView(ServedListing):
    body: str
    priority: str
    impact: str
    kept_at: str | None
    door: str | None
    verified: bool
    expires: str | None
    supersedes: list[str]
    provenance: ProvenanceView
    rid: str | None


class ForgottenView(TypedDict):
    note: str
    status: Literal["forgotten", "requested"]
    # The id of the request, which a keeper keeps or drops. None where none was needed.
    request: str | None
    say: str


class JournalView(TypedDict):
    id: str
    expires: str
    # It is aimed at the model, so no agent will be served it.
    held: bool
    redacted: list[str]


class PartitionView(TypedDict):
    name: str
    description: str
    stores: list[str]
    store_descriptions: dict[str, str]
    approval: str
    write: bool
    keep: bool
    kept: int
    waiting: int


class StatusView(TypedDict):
    tenant: str
    person: str | None
    agent: str | None
    project: str | None
    access: Literal["read", "write"]
    teams: list[str]
    scope: list[str]
    partitions: list[PartitionView]
    counts: dict[str, int]
    # `hybrid`, or `words` with a sentence that says why.
    search: str
    search_note: str | None
    console: str


def staged(tenant: Tenant, result: Staged, say: str) -> StagedView:
    note, near = result.note, result.near
    patterns = [*note.secrets, *result.injections] if note.sealed else []
    return {
        "staged": note.id,
        "status": str(note.state),
        "existing": not result.new,
        "path": note.path(tenant),
        "salience": note.salience,
        "salience_components": salience.components(note.flag, note.impact, note.novelty, note.source),
        "duplicate_of": near.id if near else None,
        "duplicate_similarity": near.similarity if near else None,
        # Clients written for MAGNEMO know a hold by this field alone.
        "taint": ",".join(note.taint) or (f"sentinel:secret:{patterns[0]}" if patterns else None),
        "sentinel": (
            {
                "verdict": "HELD",
                "pattern": patterns[0],
                "redacted": note.secrets,
                "injection": [*result.injections],
            }
            if patterns
            else None
        ),
        "rule": note.rule,
        "bytes": len(note.title.encode()) + len(note.body.encode()),
        "say": say,
    }


def listing(tenant: Tenant, card: Card) -> Listing:
    return {
        "id": card.id,
        "pointer": card.pointer(tenant),
        "title": card.title,
        "status": str(card.state),
        "partition": tenant.partition_names[card.partition_id],
        "store": card.store,
        "summary": card.summary,
        "tags": card.tags,
        "kind": card.kind,
        "layer": card.layer,
        "project": card.project,
        "author": card.author,
        "written": timestamp(card.written_at),
        "kept_by": card.reviewer if card.kept_at else None,
        "taint": card.taint,
    }


def crosses_wall(viewer: Principal, card: Card) -> str | None:
    """Where its text came from, if that is another partition."""
    crossing = lineage.crossing(viewer, card)
    return str(crossing) if crossing else None


def _served(reader: Principal, card: Card) -> ServedListing:
    served = cast(ServedListing, listing(reader.tenant, card))
    if reader.project and card.project is None:
        served["global"] = True
    return served


def page(reader: Principal, found: Page) -> PageView:
    return {"notes": [_served(reader, card) for card in found.notes], "next_cursor": found.next_cursor}


def note(reader: Principal, reading: Reading) -> NoteView:
    read, related = reading.note, reading.related
    return {
        **_served(reader, read),
        "body": read.body,
        "priority": PRIORITIES[read.priority],
        "impact": read.impact,
        "kept_at": timestamp(read.kept_at) if read.kept_at else None,
        "door": read.door,
        "verified": read.verified,
        "expires": timestamp(read.expires_at) if read.expires_at else None,
        "supersedes": [related[handle].id for handle in read.supersedes if handle in related],
        "provenance": {
            "source": read.source,
            "source_kind": read.source_kind,
            "claimed_author": read.claimed_author,
            "client": read.client,
            "model": read.model,
            "run": read.run,
            "parents": [related[handle].id for handle in read.parents if handle in related],
            "inferred_parents": [related[handle].id for handle in read.inferred if handle in related],
            "sha256": read.commitment,
        },
        "rid": reading.rid,
    }


def forgotten(done: Forgetting, say: str) -> ForgottenView:
    request = done.request.id if done.request else None
    return {"note": done.handle, "status": done.status, "request": request, "say": say}


def journalled(thought: Thought, secrets: Sequence[str]) -> JournalView:
    expires = timestamp(thought.expires_at)
    return {"id": thought.id, "expires": expires, "held": thought.held, "redacted": list(secrets)}


def status(vault: Vault, caller: Principal, counts: Mapping[str, Counts], public_url: str) -> StatusView:
    partitions: list[PartitionView] = [
        {
            "name": name,
            "description": (partition := caller.partition(name)).description,
            "stores": list(partition.stores),
            "store_descriptions": {store: about for store, about in partition.stores.items() if about},
            "approval": partition.approval.value,
            "write": name in caller.can_write,
            "keep": name in caller.can_keep,
            "kept": counted.kept,
            "waiting": counted.yours + counted.colleagues,
        }
        for name, counted in counts.items()
    ]
    return {
        "tenant": caller.tenant.id,
        "person": None if caller.acts_as == "workload" else caller.label,
        "agent": caller.agent,
        "project": caller.project,
        "access": "write" if caller.can_write or caller.keep else "read",
        "teams": list(caller.teams),
        "scope": list(caller.read),
        "partitions": partitions,
        "counts": {
            "kept": sum(partition["kept"] for partition in partitions),
            "waiting": sum(partition["waiting"] for partition in partitions),
            "yours_waiting": sum(counted.yours for counted in counts.values()),
        },
        "search": "words" if vault.models.why_by_words else "hybrid",
        "search_note": vault.models.why_by_words,
        "console": f"{public_url}/",
    }
