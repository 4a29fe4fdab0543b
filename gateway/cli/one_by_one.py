"""One call for each of many notes, where a refusal of one holds up no other."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from gateway.cli.output import progress
from gateway.client.api import Refused

_NOT_ABOUT_THE_NOTE = (401, 429, 503)


def answers(doing: str, notes: Collection[str], call: Callable[[str], Any]) -> Iterator[tuple[str, Any]]:
    """Each note with its result or its `Refused`. A refusal that the rest would meet too is raised."""
    with progress(doing, len(notes)) as done:
        for number, note in enumerate(notes, 1):
            try:
                answer = call(note)
            except Refused as refusal:
                if refusal.status in _NOT_ABOUT_THE_NOTE:
                    raise
                answer = refusal
            yield note, answer
            done(number)
