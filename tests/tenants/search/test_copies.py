"""Each `Vault` here is a replica of its own, on one database."""

import asyncio
from dataclasses import dataclass, replace

import numpy as np
import pytest

from tenants.directory.roster import Roster
from tenants.erasure import wiping
from tenants.importers.intake import MAX_BATCH, Batch, take_in
from tenants.ledger.entry import Action, Entry
from tenants.models import FAILING, Models, ModelUnavailable, TextRefused
from tenants.recall import ranking, retrieve, vectors
from tenants.search import copies
from tenants.search.copies import Copies
from tenants.search.packing import term_key
from tenants.upkeep.sweeper import Sweeper
from tests.benchmarks import plans
from tests.benchmarks.corpus import PLACES

TEXTS = {
    "Deploy day": "We ship to production on Tuesdays, after the morning stand-up.",
    "Expenses": "Send hotel and train receipts to finance within a month.",
    "Passwords": "Lost credentials are reset by the help desk, never by e-mail.",
}
BY_MEANING, BY_WORDS = "how do I get travel costs reimbursed", "hotel receipts"


@dataclass
class Shuffled:
    """Another model: as good as the real one, with vectors that mean nothing beside the real one's."""

    real: object
    name: str = "shuffled"
    down: bool = False
    # Raised for any batch with a note that has this word, as an endpoint does for a text that is too long.
    chokes: tuple[str, Exception] | None = None

    def __getattr__(self, name):
        return getattr(self.real, name)

    async def query(self, text):
        return self._moved(await self.real.query(text))

    async def notes(self, texts):
        if self.chokes and any(self.chokes[0] in body for _, body in texts):
            raise self.chokes[1]
        found = await self.real.notes(texts)
        return [[each._replace(vector=self._moved(each.vector)) for each in own] for own in found]

    def _moved(self, vector):
        if self.down:
            raise ModelUnavailable("It is down.")
        return np.roll(vector, 7)


def replica(vault, embedder=None, megabytes=copies.DEFAULT_MEGABYTES):
    return replace(vault, models=Models(embedder), copies=Copies(megabytes))


async def keep(vault, person, texts):
    partition, store = PLACES[0]
    items = [
        {
            "note": {"title": title, "body": body, "partition": partition, "store": store},
            "provenance": {"source": "import"},
            "path": f"{title}.md",
        }
        for title, body in texts.items()
    ]
    for start in range(0, len(items), MAX_BATCH):
        batch = Batch(partition=partition, store=store, keep=True, items=items[start : start + MAX_BATCH])
        await take_in(vault, person, batch)


async def found(vault, agent, query):
    asked = retrieve.Inquiry(query=query, explain=True, k=20, budget=32_000)
    return (await retrieve.retrieve(vault, agent, asked))["results"]


async def titles(vault, agent, query):
    return [hit["title"] for hit in await found(vault, agent, query)]


def test_search_answers_while_the_model_changes_and_never_compares_two_models(installation, embedder):
    async def work(vault):
        old, new = replica(vault, embedder), replica(vault, Shuffled(embedder))
        person, agent = await plans.new_tenant(old, "acme")
        await keep(old, person, TEXTS)
        before = await found(old, agent, BY_MEANING)
        assert [hit["title"] for hit in before] == ["Expenses"]

        [hit] = await found(new, agent, BY_WORDS)
        assert (hit["title"], hit["why"]["cosine"]) == ("Expenses", None)
        assert await vectors.embed_missing(new, "acme", new.models.embedder) == len(TEXTS)
        assert await found(new, agent, BY_MEANING) == before == await found(old, agent, BY_MEANING)

        assert await vectors.embed_missing(new, "acme", new.models.embedder) == 0
        assert await vectors.drop_others(new, "acme", "shuffled") == len(TEXTS)
        assert await found(replica(vault, Shuffled(embedder)), agent, BY_MEANING) == before

    installation.with_vault(work)


def test_a_model_that_is_down_fails_no_yes_and_no_search(installation, embedder):
    async def work(vault):
        model = Shuffled(embedder, down=True)
        vault = replica(vault, model)
        person, agent = await plans.new_tenant(vault, "acme")
        await keep(vault, person, TEXTS)
        assert await titles(vault, agent, BY_WORDS) == ["Expenses"]
        assert vault.models.why_by_words == FAILING
        model.down = False
        await vectors.embed_missing(vault, "acme", model)
        assert await titles(vault, agent, BY_MEANING) == ["Expenses"]
        assert vault.models.why_by_words is None

        model.chokes = "", MemoryError()
        await keep(vault, person, {"Ferries": "They leave at noon."})
        assert await titles(vault, agent, "ferries") == ["Ferries"]

    installation.with_vault(work)


def test_a_note_that_the_model_refuses_holds_up_no_other(installation, embedder):
    async def work(vault):
        person, agent = await plans.new_tenant(vault, "acme")
        await keep(vault, person, TEXTS)
        model = Shuffled(embedder, chokes=("", TextRefused("It refuses everything.")))
        vault = replica(vault, model)
        with pytest.raises(ModelUnavailable):
            await vectors.embed_missing(vault, "acme", model)
        assert not vault.models.refused

        model.chokes = "help desk", TextRefused("It is too long.")
        assert await vectors.embed_missing(vault, "acme", model) == len(TEXTS) - 1
        assert await titles(vault, agent, BY_MEANING) == ["Expenses"]
        assert await titles(vault, agent, "credentials") == ["Passwords"]
        model.chokes = "", AssertionError("It is not sent again.")
        assert await vectors.embed_missing(vault, "acme", model) == 0

    installation.with_vault(work)


def test_expired_notes_that_are_yet_to_be_archived_crowd_out_no_living_one(installation, monkeypatch):
    monkeypatch.setattr(ranking, "POOL", 3)

    async def work(vault):
        person, agent = await plans.new_tenant(vault, "acme")
        await keep(vault, person, {"Expenses": TEXTS["Expenses"]})
        alone = await found(vault, agent, "hotel")
        await keep(vault, person, {f"Hotel {n}": f"Hotel room {n}." for n in range(4)})
        assert "Expenses" not in await titles(vault, agent, "hotel")
        installation.sql("UPDATE notes SET expires_at = now() WHERE title <> 'Expenses'")
        assert await found(vault, agent, "hotel") == alone != []

    installation.with_vault(work)


def test_a_small_tenant_gets_all_its_matches_and_reads_nothing_of_a_large_one(installation, embedder):
    async def work(vault):
        writer = replica(vault, embedder)
        (small, agent), (large, _) = [await plans.new_tenant(writer, name) for name in ("small", "large")]
        await keep(writer, small, TEXTS)
        alone, beside = replica(vault, embedder), replica(vault, embedder)
        expected = await found(alone, agent, BY_MEANING)
        await keep(writer, large, {f"Travel {n}": f"{BY_MEANING}, part {n}" for n in range(60)})
        assert await found(beside, agent, BY_MEANING) == expected != []
        assert beside.copies.size == alone.copies.size

    installation.with_vault(work)


def test_a_copy_takes_only_what_is_new_and_notices_when_time_has_turned_back(installation):
    async def work(vault):
        writer, reader = replica(vault), replica(vault)
        person, agent = await plans.new_tenant(writer, "acme")
        await keep(writer, person, TEXTS)
        assert await titles(reader, agent, "ferries") == []
        installation.sql(*(f"CREATE TABLE past_{t} AS TABLE {t}" for t in ("partitions", "search_rows")))
        await keep(writer, person, {"Lost": "Ferries leave at noon."})
        assert (await titles(reader, agent, "ferries"), reader.copies.loads) == (["Lost"], 1)

        for title in (None, "Later"):
            for table in ("partitions", "search_rows"):
                installation.sql(f"DELETE FROM {table}", f"INSERT INTO {table} TABLE past_{table}")
            if title:
                await keep(writer, person, {title: "Ferries leave at dawn."})
            assert await found(reader, agent, "ferries") == await found(replica(vault), agent, "ferries")
            await keep(writer, person, {f"After {title}": f"Ferries leave at dusk, {title}."})
            assert f"After {title}" in await titles(reader, agent, "ferries")
        assert reader.copies.loads == 3

    installation.with_vault(work)


def test_an_erased_note_leaves_the_memory_of_a_replica_that_nobody_searches(installation):
    async def work(vault):
        writer, reader = replica(vault), replica(vault)
        person, agent = await plans.new_tenant(writer, "acme")
        await keep(writer, person, TEXTS)
        (hit,) = await found(reader, agent, "hotel")

        def held():
            segments = [each for copy in reader.copies._copies.values() for each in copy.segments]
            assert reader.copies.size == sum(each.size for each in segments)
            return any(term_key("hotel") in each.keys for each in segments), sum(
                len(s.codes) for s in segments
            )

        async with writer.transaction("acme") as tx:
            await wiping.wipe(tx, [hit["id"][-8:]], Entry(Action.NOTE_ERASED))
        assert held() == (True, 3)
        await Sweeper(reader, Roster(reader)).scrub()

        assert held() == (False, 2)
        assert (
            await found(reader, agent, "help desk") == await found(replica(vault), agent, "help desk") != []
        )
        assert reader.copies.loads == 1

    installation.with_vault(work)


@pytest.mark.parametrize("capacity", [100, 2000], ids=["too large to hold", "one at a time"])
def test_too_little_memory_changes_no_result_and_is_never_exceeded(installation, monkeypatch, capacity):
    monkeypatch.setattr(copies, "_PAGE_NOTES", 5)

    async def work(vault):
        roomy, tight = replica(vault), replica(vault)
        tight.copies.capacity, agents = capacity, []
        for name in ("one", "two"):
            person, agent = await plans.new_tenant(roomy, name)
            await keep(roomy, person, {f"Berth {n}": f"Ferry {n} docks{' late' * n}." for n in range(15)})
            agents.append(agent)
        expected = [await found(roomy, agent, "late ferry") for agent in agents]
        assert [len(each) for each in expected] == [15, 15]
        for _ in range(2):
            at_once = await asyncio.gather(*(found(tight, agent, "late ferry") for agent in agents * 3))
            assert at_once == expected * 3
            assert tight.copies.size <= capacity < roomy.copies.size

    installation.with_vault(work)


def test_a_partition_that_is_larger_than_guessed_takes_no_other_copys_place_at_each_search(installation):
    async def work(vault):
        roomy, tight = replica(vault), replica(vault)
        (small, agent), (large, other) = [await plans.new_tenant(roomy, name) for name in ("small", "large")]
        await keep(roomy, small, {"Ferries": "They leave at noon."})
        await keep(roomy, large, {f"Berth {n}": f"Ferry f{n} docks at b{n}." for n in range(30)})
        expected = await found(roomy, other, "ferry")
        tight.copies.capacity = roomy.copies.size - 1
        await found(tight, agent, "noon")
        held = tight.copies.size
        for _ in range(2):
            assert await found(tight, other, "ferry") == expected
            assert tight.copies.size == held > 0
        # The small one, the large one's one try, and its two readings in passing.
        assert tight.copies.loads == 4

    installation.with_vault(work)
