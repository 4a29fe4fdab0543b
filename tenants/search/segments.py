"""Some thousands of a partition's notes as arrays: an inverted index of their terms, and their vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tenants.search.packing import ENTRY, FREQUENCY_BITS, passage_layout

# Merging needs several times a segment's size for a moment. A note's position must also fit 16 bits.
MOST_BYTES, MOST_NOTES = 8 * 2**20, 2**15
# A segment takes in the next unless it is this many times larger, so they are few and seldom rebuilt.
_RATIO, _SMALL, _MOST_SMALL = 8, 256, 4


class Stored(NamedTuple):
    """A note as the database holds it."""

    handle: int
    length: int
    terms: bytes
    passages: bytes | None


@dataclass(frozen=True)
class Segment:
    """Never changed once made, so a scan in another thread needs no lock."""

    # By note. One that has left the index, or is in a later segment, is no longer `alive`.
    handles: NDArray[np.uint32]
    alive: NDArray[np.bool_]
    lengths: NDArray[np.uint32]
    # The postings of `keys[i]` run from `starts[i]` to `starts[i + 1]`.
    keys: NDArray[np.uint64]
    starts: NDArray[np.uint32]
    posted: NDArray[np.uint16]
    frequencies: NDArray[np.uint16]
    # Likewise the passages of a note, from `firsts`. A note with no vector has one whose scale is NaN.
    firsts: NDArray[np.intp]
    spans: NDArray[np.uint32]
    scales: NDArray[np.float32]
    codes: NDArray[np.int8]

    @classmethod
    def of(cls, notes: Sequence[Stored], dimensions: int) -> Self:
        # A damaged row costs its own note's matches and no more. `fsck` names it.
        terms = [note.terms if len(note.terms) % ENTRY.itemsize == 0 else b"" for note in notes]
        entries = np.frombuffer(b"".join(terms), ENTRY)
        layout = passage_layout(dimensions)
        none = np.array([((0, 0), np.nan, 0)], layout).tobytes()
        vectors = [
            note.passages if note.passages and len(note.passages) % layout.itemsize == 0 else none
            for note in notes
        ]
        passages = np.frombuffer(b"".join(vectors), layout)
        return cls(
            np.array([note.handle for note in notes], np.uint32),
            np.ones(len(notes), np.bool_),
            np.array([note.length for note in notes], np.uint32),
            *_inverted(
                (entries >> FREQUENCY_BITS).astype(np.uint64, copy=False),
                np.arange(len(notes), dtype=np.uint16).repeat([len(t) // ENTRY.itemsize for t in terms]),
                entries.astype(np.uint16),
            ),
            _offsets([len(each) // layout.itemsize for each in vectors]),
            passages["span"].copy(),
            passages["scale"].copy(),
            passages["codes"].copy(),
        )

    @classmethod
    def merged(cls, segments: Sequence["Segment"]) -> Self:
        """One segment of all that is alive in these."""
        parts: list[tuple[NDArray[Any], ...]] = []
        before = 0
        for each in segments:
            position = (np.cumsum(each.alive) + (before - 1)).astype(np.uint16)
            posting, counts = each.alive[each.posted], np.diff(each.firsts)
            passage = each.alive.repeat(counts)
            parts.append(
                (
                    *(by_note[each.alive] for by_note in (each.handles, each.lengths, counts)),
                    each.keys.repeat(np.diff(each.starts))[posting],
                    position[each.posted[posting]],
                    each.frequencies[posting],
                    *(by_passage[passage] for by_passage in (each.spans, each.scales, each.codes)),
                )
            )
            before += each.living
        handles, lengths, counts, keys, posted, frequencies, spans, scales, codes = (
            np.concatenate(arrays) for arrays in zip(*parts, strict=True)
        )
        inverted = _inverted(keys, posted, frequencies)
        return cls(
            handles, np.ones(before, np.bool_), lengths, *inverted, _offsets(counts), spans, scales, codes
        )

    @cached_property
    def living(self) -> int:
        return int(np.count_nonzero(self.alive))

    @cached_property
    def size(self) -> int:
        """In bytes."""
        return sum(getattr(self, name).nbytes for name in self.__dataclass_fields__)

    def without(self, handles: NDArray[np.uint32]) -> Self:
        gone = np.isin(self.handles, handles) & self.alive
        return replace(self, alive=self.alive & ~gone) if gone.any() else self


def is_tidy(segments: Sequence[Segment]) -> bool:
    """Tidy enough: to scan a few small segments costs less than to merge them at every change."""
    small = sum(each.living <= _SMALL for each in segments)
    return (
        small <= _MOST_SMALL
        and all(2 * each.living > len(each.alive) for each in segments)
        and not (len(segments) > 1 and segments[-1].living > _SMALL and _belongs(segments[-2], segments[-1:]))
    )


def tidied(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    """The same notes, with small segments merged and those that are half dead rebuilt."""
    tidy: list[Segment] = []
    for segment in (each for each in segments if each.living):
        group = [segment]
        while tidy and _belongs(tidy[-1], group):
            group.insert(0, tidy.pop())
        whole = len(group) == 1 and 2 * segment.living > len(segment.alive)
        tidy.append(segment if whole else Segment.merged(group))
    return tuple(tidy)


def compacted(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    """The same notes, with nothing left of the dead ones."""
    return tuple(each if each.alive.all() else Segment.merged([each]) for each in segments if each.living)


def _belongs(earlier: Segment, group: Sequence[Segment]) -> bool:
    later = sum(each.living for each in group)
    return (
        earlier.living <= max(_SMALL, _RATIO * later)
        and earlier.living + later <= MOST_NOTES
        and earlier.size + sum(each.size for each in group) <= MOST_BYTES
    )


def _inverted(
    keys: NDArray[np.uint64], posted: NDArray[np.uint16], frequencies: NDArray[np.uint16]
) -> tuple[NDArray[np.uint64], NDArray[np.uint32], NDArray[np.uint16], NDArray[np.uint16]]:
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    opens = np.ones(len(keys) + 1, np.bool_)
    opens[1:-1] = keys[1:] != keys[:-1]
    starts = np.flatnonzero(opens).astype(np.uint32)
    return keys[starts[:-1]], starts, posted[order], frequencies[order]


def _offsets(counts: Sequence[int] | NDArray[np.intp]) -> NDArray[np.intp]:
    return np.concatenate(([0], np.cumsum(counts, dtype=np.intp)))
