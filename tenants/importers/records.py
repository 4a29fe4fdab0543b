"""Reads the records of a file that is one JSON value, or has one on each line."""

import json
from collections.abc import Iterator
from typing import Any

from tenants.errors import Invalid
from tenants.importers.phrases import whole_characters

MAX_EXPORT_BYTES = 256 * 1024 * 1024


def values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line. In the place of a line that is not JSON stands an `Invalid`."""
    try:
        whole = _parsed(text, name)
    except Invalid:
        # Only a line feed ends a line: JSON leaves U+2028 as it is.
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        # Where one value is spread over lines, a part of it must not pass for the whole.
        if (
            len(lines) < 2
            or not any(_is_record(line) for _, line in lines[:2])
            or lines[0][1].strip() in "[{"
        ):
            raise
    else:
        yield 1, whole
        return
    for number, line in lines:
        try:
            yield number, _parsed(line, name, number)
        except Invalid as error:
            yield number, error


def words(value: object) -> str:
    """A value as text that can be stored. JSON can spell NUL and half a character."""
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return whole_characters(text).replace("\x00", "\ufffd").replace("\r\n", "\n").strip()


def _is_record(line: str) -> bool:
    return line.lstrip().startswith("{") and line.rstrip().endswith("}")


def _parsed(text: str, name: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        fault = f"line {first_line + error.lineno - 1} is not JSON ({error.msg}, at column {error.colno})"
    except (RecursionError, ValueError):
        fault = f"line {first_line} is nested too deeply, or has a number that is too long"
    raise Invalid(f"{name}: {fault}. Correct it, or export it again.")
