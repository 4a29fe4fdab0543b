"""Numbers, times and other people's text, as a page says them."""

import re
import unicodedata
from datetime import datetime

from markupsafe import Markup, escape

from gateway.unseen import is_unseen

_NOT_PLAIN = re.compile(r"[^\t\n\r -~]+")
_JOINER, _AS_EMOJI = "\u200d", "\ufe0f"
_TAGS = range(0xE0020, 0xE007F)
_AGES = ((86_400 * 365, "y"), (86_400 * 30, "mo"), (86_400, "d"), (3600, "h"), (60, "min"))


def number(value: float) -> str:
    return f"{value:,}"


def age(then: datetime, now: datetime) -> str:
    seconds = (now - then).total_seconds()
    for size, unit in _AGES:
        if abs(seconds) >= size:
            span = f"{int(abs(seconds) // size)} {unit}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now"


def visible(text: object) -> Markup:
    """Escaped text in which each character that a model reads and a person cannot see is spelt out."""
    return Markup(_NOT_PLAIN.sub(lambda found: _spell(found[0]), str(escape(text))))


def has_unseen(text: str) -> bool:
    return any(_spell(run) != run for run in _NOT_PLAIN.findall(text))


def _spell(run: str) -> str:
    parts: list[str] = []
    unseen: list[str] = []
    for position, character in enumerate(run):
        if is_unseen(character) and not _shapes_an_emoji(run, position):
            unseen.append(character)
        else:
            parts += [_mark(unseen), character]
            unseen = []
    return "".join([*parts, _mark(unseen)])


def _mark(unseen: list[str]) -> str:
    if not unseen:
        return ""
    # Tag characters mirror ASCII, so the message that they carry can be shown as words.
    names = (chr(ord(c) - 0xE0000) if ord(c) in _TAGS else f"‹U+{ord(c):04X}›" for c in unseen)
    return f'<mark class="unseen" title="Invisible characters">{escape("".join(names))}</mark>'


def _shapes_an_emoji(run: str, position: int) -> bool:
    before, after = run[max(position - 2, 0) : position], run[position + 1 : position + 2]
    if run[position] == _AS_EMOJI:
        return _is_picture(before[-1:])
    return (
        run[position] == _JOINER and _is_picture(before.removesuffix(_AS_EMOJI)[-1:]) and _is_picture(after)
    )


def _is_picture(character: str) -> bool:
    return bool(character) and unicodedata.category(character) in ("So", "Sk") and not is_unseen(character)
