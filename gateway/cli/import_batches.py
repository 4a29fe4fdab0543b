"""Sending what an importer has read to the gateway, in batches and in an order that keeps its history."""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from gateway.cli.import_places import Place
from gateway.cli.import_report import Tally
from gateway.client.api import Api
from tenants import limits
from tenants.errors import KeepgateError

if TYPE_CHECKING:
    from tenants.importers.entries import Entry

BATCH_NOTES = 100
# The gateway embeds one batch while it stores the next.
BATCHES_IN_FLIGHT = 2
BATCH_BYTES = limits.REQUEST_BYTES // 2

_CLOSED_AS = {"superseded": "archived", "archived": "archived", "dropped": "dropped"}
_ACTIONS = {"superseded": "archive", "archived": "archive", "dropped": "drop", "waiting": "stage"}


class Parcel(NamedTuple):
    entry: "Entry"
    part: int
    place: Place
    item: dict[str, Any]


Answered = tuple[list[Parcel], list[dict[str, Any]]]


@dataclass(frozen=True)
class Sender:
    # None in a dry run with no gateway to ask.
    api: Api | None
    tally: Tally
    places: Mapping[Place, Place]
    usual_place: Place
    keep: bool
    tags: list[str]
    project: str | None

    def send(self, entries: Iterable["Entry"]) -> Iterator[None]:
        """Counts into the tally, and yields after each batch."""
        ordered: list[Entry] = []
        unsettled: list[Parcel] = []

        def independent() -> Iterator[Parcel]:
            for entry in entries:
                if entry.replaces or entry.was in _CLOSED_AS:
                    ordered.append(entry)
                else:
                    yield from self._parcels(entry)

        def answers() -> Iterator[Answered]:
            yield from self._side_by_side(_batches(independent()))
            yield from map(self._post, _batches(each for entry in ordered for each in self._parcels(entry)))

        for batch, results in answers():
            for parcel, result in zip(batch, results, strict=True):
                if result["result"] == "failed":
                    self.tally.failed.append({"path": parcel.entry.file, "reason": result["reason"]})
                    continue
                self.tally.add(result["result"])
                if parcel.entry.was == "superseded" and result["status"]:
                    unsettled.append(parcel)
                else:
                    self._count_state(parcel, result)
            yield
        # Most are closed by now. The rest were replaced from another partition, or by a note that failed.
        closing = (self._parcel(replace(each.entry, was="archived"), each.part) for each in unsettled)
        for batch, results in map(self._post, _batches(closing)):
            for parcel, result in zip(batch, results, strict=True):
                self._count_state(parcel, result)

    def _count_state(self, parcel: Parcel, result: dict[str, Any]) -> None:
        entry, tally = parcel.entry, self.tally
        if status := result["status"] or _CLOSED_AS.get(entry.was or ""):
            tally.add(status)
        if result["reason"]:
            tally.waiting.append({"path": entry.file, "id": result["id"], "reason": result["reason"]})
        if tally.dry_run and result["result"] == "imported":
            action = _ACTIONS.get(entry.was or "", "keep" if self.keep else "stage")
            tally.notes.append({"path": entry.file, "title": parcel.item["note"]["title"], "action": action})

    def _post(self, batch: list[Parcel]) -> Answered:
        if self.api is None:
            return batch, [{"result": "imported", "id": None, "status": None, "reason": None}] * len(batch)
        partition, store = batch[0].place
        body = {"partition": partition, "store": store, "keep": self.keep}
        body |= {"dry_run": True} if self.tally.dry_run else {}
        items = [parcel.item for parcel in batch]
        return batch, self.api.post("/imports", body | {"items": items}, repeatable=True)

    def _side_by_side(self, batches: Iterator[list[Parcel]]) -> Iterator[Answered]:
        """Each batch with its results, in order. After a refusal it gives what landed, and sends no more."""
        # The first goes alone: a wall refuses all of them alike, and the ledger should hear of that once.
        yield from map(self._post, islice(batches, 1))
        flying: deque[Future[Answered]] = deque()
        with ThreadPoolExecutor(BATCHES_IN_FLIGHT) as senders:
            try:
                for batch in batches:
                    if len(flying) == BATCHES_IN_FLIGHT:
                        yield flying.popleft().result()
                    flying.append(senders.submit(self._post, batch))
                while flying:
                    yield flying.popleft().result()
            except KeepgateError:
                yield from (other.result() for other in flying if not other.exception())
                raise

    def _parcels(self, entry: "Entry") -> Iterator[Parcel]:
        return (self._parcel(entry, number) for number in range(1, len(entry.document.parts) + 1))

    def _parcel(self, entry: "Entry", number: int) -> Parcel:
        document = entry.document
        note = {
            "title": _title(entry) + (f" (part {number})" if number > 1 else ""),
            "body": document.parts[number - 1],
            "tags": [*document.tags, *self.tags],
            "project": self.project,
            **{key: getattr(document, key) for key in ("summary", "kind", "priority", "impact", "taint")},
            **({"ttl": entry.ttl} if entry.ttl else {}),
        }
        source = f"import: ./{entry.file}" + (f", dated {document.dated}" if document.dated else "")
        item = {
            "note": note,
            "provenance": {"source": _with_claims(source, entry.claims), "author": document.author},
            "path": entry.path,
            "origin": entry.origin,
            "part": number,
            "parts": len(document.parts),
        }
        past = self._past(entry, number)
        return Parcel(entry, number, self._place(entry), item | ({"past": past} if past else {}))

    def _past(self, entry: "Entry", number: int) -> dict[str, Any]:
        past: dict[str, Any] = {"was": entry.was} if entry.was else {}
        if entry.reason:
            past["reason"] = entry.reason[: limits.REASON_CHARACTERS]
        if (old := entry.replaces) and number == 1 and self._place(old)[0] == self._place(entry)[0]:
            closed = old.was == "superseded" and entry.was != "waiting"
            where = {"store": self._place(old)[1], "path": old.path}
            past["replaces"] = where | {"title": _title(old), "closed": closed}
        return past

    def _place(self, entry: "Entry") -> Place:
        return self.places[entry.place] if entry.place else self.usual_place


def _title(entry: "Entry") -> str:
    """Every part's title is cut alike, since the gateway knows a file's parts by their shared title."""
    room = limits.TITLE_CHARACTERS - (len(" (part 999)") if len(entry.document.parts) > 1 else 0)
    return entry.document.title[:room]


def _with_claims(source: str, claims: tuple[str, ...]) -> str:
    from tenants.importers.phrases import line, shortened

    if not claims:
        return source
    # Redacting a secret can make it longer.
    return shortened(f"{source}; claimed: {line('; '.join(claims))}", limits.SOURCE_CHARACTERS - 200)


def _batches(parcels: Iterable[Parcel]) -> Iterator[list[Parcel]]:
    batch: list[Parcel] = []
    size = 0
    for parcel in parcels:
        weight = len(json.dumps(parcel.item))
        if batch and (
            len(batch) == BATCH_NOTES or size + weight > BATCH_BYTES or parcel.place != batch[0].place
        ):
            yield batch
            batch, size = [], 0
        batch.append(parcel)
        size += weight
    if batch:
        yield batch
