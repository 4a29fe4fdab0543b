"""Finding the JSON in what a model said, which may be anything."""

import json
import re
from typing import Any

from tenants.errors import Invalid

ANSWER_CHARACTERS = 500_000
_OPENING = re.compile(r"[{\[]")
_TRIES = 20


def items(answer: str, key: str) -> list[object]:
    """The list under `key`. Models wrap it in prose, a code fence or their thoughts, or give it bare."""
    text = answer[:ANSWER_CHARACTERS].strip()
    # Where a chat template opens the thoughts, the answer has only their end.
    if text.startswith("<think>") or (text[:1] not in "{[`" and "</think>" in text):
        text = text.partition("</think>")[2]
    decoder, start, fault = json.JSONDecoder(strict=False), 0, ""
    for _ in range(_TRIES):
        if not (opening := _OPENING.search(text, start)):
            break
        try:
            value, start = decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            # Past the fault, or a list within an answer that was cut off would pass for the whole.
            start = max(error.pos, opening.end())
            fault = fault or f" Its JSON breaks at line {error.lineno}, column {error.colno}: {error.msg}."
            continue
        except (ValueError, RecursionError):
            break
        if isinstance(value, dict) and isinstance(found := value.get(key), list):
            return found
        bare = isinstance(value, list) and all(isinstance(item, dict) for item in value)
        if bare and (value or text.strip("`json \n") == "[]"):
            return list(value)
    raise Invalid(f'The answer holds no JSON of the form {{"{key}": [...]}}.{fault}')


def schema_of(key: str, fields: dict[str, Any], most: int) -> dict[str, Any]:
    """Of an answer that `items` reads, in the strict form that providers can enforce."""
    return _object({key: {"type": "array", "items": _object(fields), "maxItems": most}})


def _object(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}
