"""Reading what callers send: lenient where the meaning is plain, and refusing by name where it is not."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from tenants import limits
from tenants.errors import Invalid, OverLimit

Model = TypeVar("Model", bound=BaseModel)

# The name of a tenant, provider, partition or team.
SLUG = "[a-z0-9][a-z0-9_-]{0,62}"
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_MAX_FAULTS = 5
_LIMITS = {
    "string_too_long": "is over the limit of {max_length:,} characters",
    "too_long": "is over the limit of {max_length:,} items",
    "less_than_equal": "is over the limit of {le:,}",
    "greater_than_equal": "is under the limit of {ge:,}",
}
_FAULTS = {
    "missing": "is required",
    "extra_forbidden": "is not a known field; leave it out",
    "string_too_short": "must not be empty",
    "model_type": "must be an object",
}


class Input(BaseModel):
    """An object from outside. A model may send it as a JSON string, and `null` for what it leaves out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _as_models_send_it(cls, value: object) -> object:
        value = _decoded(value, "{")
        if isinstance(value, Mapping):
            return {name: item for name, item in value.items() if item is not None}
        return value


class PastLimit(ValueError):
    """Raised by a validator for input that is too large rather than malformed."""


def _decoded(value: object, opening: str) -> object:
    if isinstance(value, str) and value.lstrip().startswith(opening):
        try:
            return json.loads(value, strict=False)
        except (ValueError, RecursionError):
            pass
    return value


def _storable(value: object) -> object:
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise ValueError("holds a NUL or a lone surrogate, which is not text; remove it")
    return value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty")
    return value


def _as_list(value: object) -> object:
    value = _decoded(value, "[")
    if isinstance(value, str | int):
        return [item.strip() for item in str(value).split(",") if item.strip()]
    return value


def _as_word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _blank_is_none(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


Storable = BeforeValidator(_storable)
NotBlank = AfterValidator(_not_blank)
# A list, or one text with commas.
Listed = BeforeValidator(_as_list)
# One of a few fixed words, in any case.
Word = BeforeValidator(_as_word)
Number = BeforeValidator(_not_boolean)
# An empty text counts as left out.
Omittable = BeforeValidator(_blank_is_none)

Name = Annotated[str, Field(min_length=1, max_length=300), Storable]
# A blank is refused and not ignored, or an unset variable in a script would widen what is asked for.
Given = Annotated[Name, NotBlank]
Reason = Annotated[str, Field(max_length=limits.REASON_CHARACTERS), Storable]
Why = Annotated[Reason, NotBlank]
Label = Annotated[str, Field(max_length=limits.LABEL_CHARACTERS), Storable]
Tags = Annotated[tuple[Label, ...], Field(max_length=limits.TAGS), Listed]


def parse(model: type[Model], data: object) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise refusal(error.errors(include_url=False, include_input=False)) from None


def refusal(faults: Iterable[Mapping[str, Any]]) -> Invalid:
    """One error for pydantic's faults. It names fields and limits, and never repeats a value."""
    faults = list(faults)
    message = "; ".join(_sentence(fault) for fault in faults[:_MAX_FAULTS])
    if len(faults) > _MAX_FAULTS:
        message += f"; and {len(faults) - _MAX_FAULTS} more"
    past = any(f["type"] in _LIMITS or isinstance(f.get("ctx", {}).get("error"), PastLimit) for f in faults)
    return (OverLimit if past else Invalid)(f"{message}.")


def shown(text: str, length: int = 80) -> str:
    """Someone's text as one short line, safe inside a sentence of ours."""
    if not (start := text[: length * 4]).isprintable():
        start = "".join(c if c.isprintable() or c == "\u200d" else " " for c in start)
    line = " ".join(start.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


def _sentence(fault: Mapping[str, Any]) -> str:
    where = ".".join(shown(str(step), 64) for step in fault["loc"] if step != "[key]")
    context = {k: int(v) if isinstance(v, float) else v for k, v in fault.get("ctx", {}).items()}
    if fault["type"] in _LIMITS:
        what = _LIMITS[fault["type"]].format_map(context)
    elif fault["type"] == "value_error":
        what = str(context["error"])
    else:
        said = re.sub(r"^(Input|String) should", "must", fault["msg"])
        what = _FAULTS.get(fault["type"], said)
    return f"`{where}` {what}" if where else f"The input {what}"
