"""Reading one partition through, a page at a time, and finding all that the rules count."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Text, bindparam, func, or_, select, text, true, tuple_

from tenants import sight
from tenants.database import Tx, in_tenant
from tenants.note import is_record
from tenants.principal import Principal
from tenants.recall import servings
from tenants.schema import notes, unanswered
from tenants.tenant import Partition
from tenants.upkeep.evaluation import clusters, resemblance, rules, score, verdicts
from tenants.upkeep.evaluation.clusters import Cluster, Pair
from tenants.upkeep.evaluation.score import Rule
from tenants.upkeep.evaluation.verdicts import Verdicts
from tenants.upkeep.runs import rows, standing
from tenants.upkeep.runs.jobs import Upkeep

# For each rule and partition, a saved report names this many notes. It counts them all.
MOST_NAMED = 1000
_PAGE = 400

_HERE = notes.c.partition_id == bindparam("partition")
_FACTS = (
    *("handle", "store", "project", "title", "body", "summary", "tags", "source", "steers", "secrets"),
    *("taint", "written_at", "expires_at", "wins", "losses"),
)
_KEPT = (
    select(*(notes.c[name] for name in _FACTS), notes.c.kept_at.label("yes"))
    .where(sight.MEMORY, _HERE, sight.KEPT)
    .where(tuple_(notes.c.written_at, notes.c.handle) > tuple_(bindparam("time"), bindparam("after")))
    .order_by(notes.c.written_at, notes.c.handle)
    .limit(_PAGE)
)
# A person who opens a note from the report has not used it.
_LAST_SERVED = text(f"""
    SELECT handle, max(last_at) FROM ({servings.SERVED}) AS served WHERE reader_id <> caller_id GROUP BY 1
""")
_AMISS = or_(notes.c.written_at < bindparam("before"), func.cardinality(notes.c.secrets) > 0)
_WAITING = (
    select(notes.c.handle, notes.c.written_at, notes.c.secrets)
    .where(sight.COUNTS, _HERE, sight.WAITING, sight.UNEXPIRED, _AMISS.is_(true()))
    .order_by(notes.c.written_at)
)
_QUESTIONS = (
    select(unanswered.c.partition_ids, func.count(unanswered.c.key.distinct()))
    .where(in_tenant(unanswered), unanswered.c.partition_ids.any_() == bindparam("partition", type_=Text))
    .group_by(unanswered.c.partition_ids)
)


@dataclass(frozen=True, slots=True)
class Seen:
    """What a dream needs to know of a kept note."""

    handle: str
    project: str | None
    size: int
    # It is a record of an outside store, which words it and finds it by its slot.
    record: bool
    # No record, and no charter, directive or likely secret, which are for a person to edit. Nor a note that
    # expires, whose words would outlive it in a proposal.
    open_to_dreams: bool
    tainted: bool
    # It has been Memory for long enough that agents could have found it.
    settled: bool


@dataclass
class Survey:
    partition: Partition
    verdicts: Verdicts
    # The oldest first.
    seen: dict[str, Seen] = field(default_factory=dict)
    # For each rule, why each note or store breaks it.
    faults: dict[Rule, dict[str, str]] = field(default_factory=lambda: {rule: {} for rule in Rule})
    clusters: list[Cluster] = field(default_factory=list)
    questions: dict[str, int] = field(default_factory=dict)
    _stores: set[str] = field(default_factory=set)
    _sketches: bytearray = field(default_factory=bytearray)

    @property
    def tally(self) -> dict[str, int]:
        sizes = {score.NOTES: len(self.seen), score.STORES: len(self.partition.stores)}
        return sizes | {rule.value: len(found) for rule, found in self.faults.items()} | self.questions

    def broken_by(self, handle: str) -> list[Rule]:
        return [rule for rule, found in self.faults.items() if handle in found]

    def take_in(self, page: Sequence[Any], served: dict[str, datetime], now: datetime, days: int) -> None:
        for note in page:
            vouched = self.verdicts.vouched.get(note.handle)
            used = max(filter(None, (served.get(note.handle), vouched)), default=None)
            texts = (note.title, note.summary, note.body, note.source, *note.tags)
            found = rules.of_secrets(note.secrets, *texts)
            if not (record := is_record(note.tags)):
                found |= rules.of_wording(note.title, note.body, note.summary, note.tags)
            if not note.steers:
                denials = 0 if vouched else note.losses - note.wins
                found |= rules.of_use(now, timedelta(days=days), note.yes, used, note.source, denials)
            for rule, why in found.items():
                self.faults[rule][note.handle] = why
            self.seen[note.handle] = Seen(
                note.handle,
                note.project,
                size=len(note.title.encode()) + len(note.body.encode()),
                record=record,
                open_to_dreams=not (record or note.steers or note.expires_at or Rule.SECRET in found),
                tainted=bool(note.taint),
                settled=now - note.yes > min(rules.GRACE, timedelta(days=days)),
            )
            self._stores.add(note.store)
            self._sketches += resemblance.sketch(note.body)

    def likely_pairs(self) -> list[Pair]:
        """Within a project, since a merge across two would take the note from one of them."""
        projects: dict[str | None, list[int]] = {}
        for place, note in enumerate(self.seen.values()):
            if not note.record:
                projects.setdefault(note.project, []).append(place)
        handles, size, pairs = list(self.seen), resemblance.SKETCH_BYTES, []
        for places in (places for places in projects.values() if len(places) > 1):
            sketches = b"".join(self._sketches[place * size : (place + 1) * size] for place in places)
            pairs += [(handles[places[a]], handles[places[b]]) for a, b in resemblance.likely_pairs(sketches)]
        return pairs

    def conclude(self) -> None:
        age = {handle: place for place, handle in enumerate(self.seen)}
        for cluster in self.clusters:
            cluster.handles.sort(key=age.__getitem__)
            first, *copies = cluster.handles
            self.faults[Rule.DUPLICATE] |= dict.fromkeys(copies, rules.copy_of(first, cluster.similarity))
        empty = (store for store in self.partition.stores if store not in self._stores)
        self.faults[Rule.COVERAGE] = dict.fromkeys(empty, "it holds no kept note")


async def of_each(
    upkeep: Upkeep,
    who: Principal,
    run: str,
    names: Sequence[str],
    work: Callable[[Principal, Survey], Awaitable[None]],
) -> None:
    """`work` gets each partition's survey in turn, and the caller with the rights that hold by then."""
    for name in names:
        async with upkeep.turn(who.tenant.id):
            who = await standing.now(upkeep.vault, who)
            async with upkeep.vault.transaction(who) as tx:
                rows.partitions(tx, who, [name])
            await work(who, await _take(upkeep, who, run, who.tenant.partitions[name]))


async def _take(upkeep: Upkeep, who: Principal, run: str, partition: Partition) -> Survey:
    """No transaction outlasts a page. It ends by saving the run's report on this partition."""
    vault = upkeep.vault
    async with vault.transaction(who) as tx:
        survey = Survey(partition, await verdicts.of(tx, partition.id))
    time, after = datetime.fromtimestamp(0, UTC), ""
    while True:
        async with vault.transaction(who) as tx:
            page = await tx.all(_KEPT, partition=partition.id, time=time, after=after)
            served = {row[0]: row[1] for row in await tx.all(_LAST_SERVED, handles=[n.handle for n in page])}
        await upkeep.compute(survey.take_in, page, served, tx.now, who.tenant.upkeep.stale_days)
        if len(page) < _PAGE:
            break
        time, after = page[-1].written_at, page[-1].handle
    likely = await upkeep.compute(survey.likely_pairs)
    survey.clusters = await clusters.gather(upkeep, who, likely, survey.verdicts.apart)
    await upkeep.compute(survey.conclude)
    async with vault.transaction(who) as tx:
        await _look_beside_memory(tx, survey)
        named = {rule: [*found.items()][:MOST_NAMED] for rule, found in survey.faults.items()}
        await rows.change(tx, run, partition.id, tally=survey.tally, findings=named)
    return survey


async def _look_beside_memory(tx: Tx, survey: Survey) -> None:
    here, before = survey.partition.id, tx.now - rules.LONG_WAIT
    for note in await tx.all(_WAITING, partition=here, before=before):
        if note.secrets:
            survey.faults[Rule.SECRET][note.handle] = rules.redacted(note.secrets)
        if note.written_at < before:
            waited = (tx.now - note.written_at).days
            survey.faults[Rule.QUEUE_AGE][note.handle] = f"it has waited for {waited:,} days"
    asked: Counter[str] = Counter()
    for searched, count in await tx.all(_QUESTIONS, partition=here):
        # A question that searched several partitions is counted with one of them.
        if min(searched) == here:
            asked[score.asked_of(searched)] += count
    survey.questions = dict(asked)
