"""A field of another tool's file, as a line, a keyword or text that can be stored."""

import re
import unicodedata

Value = str | list[str]

COLOUR = re.compile(r"\x1b\[[\d;]*m")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def whole_characters(text: str) -> str:
    """File names and escapes can hold surrogates. A pair of those is one character."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def printable(text: str) -> str:
    return _CONTROL.sub(" ", COLOUR.sub("", whole_characters(text)))


def line(value: Value) -> str:
    return " ".join(printable(value if isinstance(value, str) else ", ".join(value)).split())


def keyword(value: Value) -> str:
    """One of a few fixed words, in any case or width, and with or without a full stop."""
    return unicodedata.normalize("NFKC", line(value)).lower().removesuffix(".")


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"
