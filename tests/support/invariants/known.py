"""What the machines know of all that was written, from what was sent and what was said."""

from dataclasses import dataclass

from tests.support.invariants.cast import PERSONAL, Caller
from tests.support.invariants.texts import Text


@dataclass(eq=False)
class Known:
    """A note."""

    id: str
    author: Caller
    partition: str
    text: Text
    supersedes: list
    # Its own markers, and those that it may have taken over from other notes.
    words: set
    tainted: bool
    # As it was written. Neither a yes nor a `clear` changes this.
    held: bool
    withdrawn: bool = False
    # It asks to forget what it supersedes.
    request: bool = False
    # Its place in the outside store.
    slot: str | None = None
    expired: bool = False
    erased: bool = False

    def __repr__(self):
        return f"<{self.id} in {self.partition}, {self.text.flavour}, by {self.author}>"

    @property
    def handle(self):
        return self.id[-8:]

    def within_reach_of(self, caller):
        theirs = self.partition != PERSONAL or caller.who == self.author.who
        return theirs and caller.tenant == self.author.tenant and self.partition in caller.reads


@dataclass(eq=False)
class Private:
    """A handoff or a journal entry."""

    handle: str
    author: Caller
    word: str
    # It is aimed at the model.
    planted: bool
    expired: bool = False
    erased: bool = False

    @property
    def words(self):
        return {self.word}


@dataclass(eq=False)
class Run:
    """A dream or a report."""

    id: str
    author: Caller
    scope: set
    proposals: list
    is_dream: bool = True
    # What it waits for its author to answer.
    prompt: str | None = None

    def within_reach_of(self, caller):
        return caller.tenant == self.author.tenant and bool(self.scope & caller.reads)
