"""Searching Memory."""

import asyncio
from functools import cache, partial
from typing import Annotated, Any, Literal

from pydantic import Field

from tenants import limits, scope
from tenants.errors import Invalid
from tenants.inputs import Input, Listed, Name, NotBlank, Number, Omittable, Storable, Tags, Word
from tenants.note import Kind, Note
from tenants.principal import Principal
from tenants.recall import budget, journal, notices, proving, ranking, receipts, reranking
from tenants.recall.passages import best_passage
from tenants.recall.past import Moment
from tenants.vault import Vault

# Passages of more text than this are chosen in a thread, so that other calls are not held up.
_INLINE_CHARACTERS = 100_000
# No notice may crowd out a signed receipt, which cannot be cut.
_PROOF_BYTES = 2000

Scope = Annotated[tuple[Name, ...], Field(max_length=1000), Listed]
Budget = Annotated[int, Field(ge=limits.MIN_BUDGET, le=limits.MAX_BUDGET), Number]


class Query(Input):
    query: Annotated[str, Field(max_length=limits.QUERY_CHARACTERS), Storable, NotBlank]
    scope: Scope = ()
    budget: Budget = limits.RETRIEVE_BUDGET
    k: Annotated[int, Field(ge=1, le=limits.MAX_K), Number] = limits.DEFAULT_K
    tags: Tags = ()
    kind: Annotated[Annotated[Kind, Word] | None, Omittable] = None
    layer: Annotated[Annotated[Literal["work", "personal", "journal"], Word] | None, Omittable] = None
    prove: bool = False

    @property
    def room(self) -> int:
        """Proofs are long, so they have a larger budget unless one is given."""
        return limits.PROVE_BUDGET if self.prove and "budget" not in self.model_fields_set else self.budget


class Prompt(Query):
    """What a hook asks with. Its person wrote it to their agent, so it is never stored."""


class Inquiry(Query):
    """A search through the API, which can also look back, and say why each note ranked where it did."""

    explain: bool = False
    # A time or a position in the ledger. The door reads it, and gives `retrieve` the moment.
    as_of: Annotated[Name | None, Omittable] = None


async def retrieve(
    vault: Vault, reader: Principal, query: Query, then: Moment | None = None
) -> dict[str, Any]:
    """The reply as it is sent, since its own bytes are what the budget and the receipt count."""
    if then and (query.prove or query.layer == journal.LAYER):
        raise Invalid("`as_of` searches Memory as it was. Leave out `prove` and the journal.")
    if query.layer == journal.LAYER:
        if query.scope or query.tags or query.kind or query.prove:
            raise Invalid("A journal has no `scope`, `tags` or `kind`, and no yes to `prove`. Leave it out.")
        return await journal.search(vault, reader, query.query, query.k, query.budget)
    question = await ranking.ask(vault, reader, query.query, query.tags, query.kind, then)
    reranked = await _reranked(vault, reader, query, question)
    async with vault.transaction(reader) as tx:
        searched = scope.of_layer(tx, reader, query.scope, query.layer)
        partition_ids = reader.partition_ids(searched)
        ranked = await ranking.rank(vault, tx, question, partition_ids, query.k, reranked)
        found, weights = [hit.note for hit in ranked.best], ranked.term_weights

        @cache
        def snippet(position: int, most: int) -> str:
            return best_passage(found[position].body, weights, most, ranked.passage(ranked.best[position]))

        head = {
            "rid": receipts.new_receipt_id(),
            "query": query.query,
            "scope": list(searched if query.scope or query.layer else reader.read),
            "budget": query.room,
            "candidates": ranked.candidates,
        }
        if notice := await notices.take(tx, reader, query.room - _PROOF_BYTES * query.prove):
            head["withdrawn"] = notice.in_reply()
        results = [_result(reader, hit.note, hit.score) for hit in ranked.best]
        if isinstance(query, Inquiry) and query.explain:
            for result, hit in zip(results, ranked.best, strict=True):
                result["why"] = ranked.explained(hit)
        if query.prove:
            reply = await proving.reply(tx, vault.keyring, reader, head, [*zip(found, results, strict=True)])
        else:
            fitting = partial(budget.fit, head, results, snippet, query.budget)
            long = sum(len(note.body) for note in found) > _INLINE_CHARACTERS
            reply = await asyncio.to_thread(fitting) if long else fitting()
        served = found[: reply["served"]]
        await receipts.write(
            tx, reader, "retrieve", served, reply["rendition"], reply["payload_bytes"], reply["rid"]
        )
        if not (ranked.candidates or then or isinstance(query, Prompt)):
            await receipts.note_unanswered(tx, query.query, partition_ids)
    return reply


async def _reranked(
    vault: Vault, reader: Principal, query: Query, question: ranking.Question
) -> dict[str, float] | None:
    """From a search of its own, so that no transaction waits for the model."""
    if (reranker := vault.models.reranker) is None:
        return None
    async with vault.transaction(reader) as tx:
        partition_ids = reader.partition_ids(scope.of_layer(tx, reader, query.scope, query.layer))
        ranked = await ranking.rank(vault, tx, question, partition_ids, reranking.DEPTH)
    return await reranking.rerank(reranker, query.query, ranked)


def _result(reader: Principal, note: Note, score: float) -> dict[str, Any]:
    return {
        "pointer": note.pointer(reader.tenant),
        "id": note.id,
        "title": note.title,
        "score": score,
        "yield": note.yield_text,
        "author": note.author,
        "kept_by": note.reviewer,
        **({"taint": ",".join(note.taint)} if note.taint else {}),
        **({"global": True} if reader.project and note.project is None else {}),
        **({"archived_as": note.closed_as} if note.closed_as else {}),
    }
