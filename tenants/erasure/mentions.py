"""Whether a text names someone, in any script, case or spelling of accents."""

import re
from collections.abc import Iterable

from tenants.errors import Invalid
from tenants.firewall.normalise import view_of
from tenants.inputs import shown
from tenants.recall.words import UNSPACED, UNSPACED_LETTER

EXCERPT_CHARACTERS = 160

_GAPS = re.compile(r"[\W_]+")
_LETTER = rf"[^\W{UNSPACED}]"


def folded(text: str) -> str:
    """Its words with one space between them."""
    return _GAPS.sub(" ", view_of(text.casefold()).decode().lower()).strip()


def is_telling(term: str) -> bool:
    """One letter would match nearly everything, unless it is a word by itself, as in Chinese."""
    letters = folded(term).replace(" ", "")
    return len(letters) > 1 or bool(UNSPACED_LETTER.match(letters))


class Terms:
    """A term matches whole words, so `Ann` is not in `annual`. A `*` at either end lets the word go on."""

    def __init__(self, terms: Iterable[str]) -> None:
        self.given = list(dict.fromkeys(term.strip() for term in terms))
        if not all(map(is_telling, self.given)):
            raise Invalid("A term needs at least two letters or digits. Nothing was searched.")
        self._whole = {folded(term) for term in self.given}
        # Apart, since a pattern that starts with plain text is found many times faster.
        self._patterns = [re.compile(_pattern(term)) for term in self.given]

    def within(self, *texts: str | None) -> bool:
        # A NUL is in no text and in no term, so no match runs from one text into the next.
        seen = "\0".join(folded(text) for text in texts if text)
        return any(pattern.search(seen) for pattern in self._patterns)

    def are(self, text: str) -> bool:
        return folded(text) in self._whole

    def excerpt(self, *texts: str | None) -> str | None:
        """The first passage that matches."""
        text = next((text for text in texts if text and self.within(text)), None)
        if text is None:
            return None
        starts = range(0, len(text), EXCERPT_CHARACTERS // 2)
        start = next((at for at in starts if self.within(text[at : at + EXCERPT_CHARACTERS])), 0)
        end = start + EXCERPT_CHARACTERS
        return "…" * (start > 0) + shown(text[start:end], EXCERPT_CHARACTERS) + "…" * (end < len(text))


def _pattern(term: str) -> str:
    letters = folded(term)
    first, rest = letters[0], letters[1:]
    starts = "" if term.startswith("*") or UNSPACED_LETTER.match(first) else f"(?<!{_LETTER}.)"
    ends = "" if term.endswith("*") or UNSPACED_LETTER.match(letters[-1]) else f"(?!{_LETTER})"
    # People write a name with and without its spaces: `dana.smith`, `DanaSmith`, `山田 太郎`.
    steps = (
        " ?"
        if letter == " "
        else (" ?" if UNSPACED_LETTER.match(letter) and last != " " else "") + re.escape(letter)
        for last, letter in zip(letters, rest, strict=False)
    )
    return re.escape(first) + starts + "".join(steps) + ends
