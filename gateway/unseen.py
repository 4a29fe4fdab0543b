"""Characters that a model reads and a person cannot see. A page, a form and a terminal all spell them out."""

import re
import unicodedata
from collections.abc import Callable

from tenants.firewall.invisible import hides_text

# Python calls these printable, and they draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# Emoji and several scripts need these.
_JOINERS = "\u200c\u200d\ufe0f"
_NOT_PLAIN = re.compile(r"[^\t\n -~]")


def is_unseen(character: str) -> bool:
    draws = character.isprintable() or unicodedata.category(character) == "Zs"
    return not draws or bool(_BLANK.match(character))


def spelt_out(text: str, spell: Callable[[str], str]) -> str:
    """Tabs and newlines stay, and so do joiners, unless the text hides something."""
    allowed = "" if hides_text(text) else _JOINERS
    unseen = {c: spell(c) for c in set(_NOT_PLAIN.findall(text)) if c not in allowed and is_unseen(c)}
    return text.translate(str.maketrans(unseen)) if unseen else text
