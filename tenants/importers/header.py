"""Reads front matter that people typed, which is often not quite YAML.

Each field is read alone and as text, so one bad line spoils no other and `no` or `1.10` stay as written.
"""

import re
import tomllib
from collections.abc import Collection

import yaml

from tenants.importers.phrases import COLOUR, Value

_OPENING = re.compile(r"\s*+(?:(?P<yaml>-{3,})|\+\+\+)[^\S\n]*\n")
_YAML_CLOSING = re.compile(r"^(?:-{3,}|\.\.\.)[^\S\n]*$", re.MULTILINE)
_TOML_CLOSING = re.compile(r"^\+\+\+[^\S\n]*$", re.MULTILINE)
_LONGEST_HEADER = 256 * 1024
_LONGEST_PARSED = 16 * 1024

_FIELD = re.compile(
    r"""["']?(?P<key>[\w$@<][\w.$@</-]*+(?: [\w.-]++){0,2})["']?\s*[:：](?!//)(?P<value>.*)"""
)
_ANCHOR = re.compile(r"(?:!!\w+\s+)?(?:&(?P<name>[\w-]+)\s+)?")
# YAML would also take `#12` in `Fix #12`, or `#ops` among tags, for a comment.
_COMMENT = re.compile(r"(?:^|[ \t])#(?:[ \t].*)?$", re.MULTILINE)
_ITEM = re.compile(r"^[-*](?:[ \t]+|$)", re.MULTILINE)
_NAME = re.compile(r"^name:(.*)", re.MULTILINE)
_SUBFIELD = re.compile(r"\w+:\s")


def split_header(text: str, keys: Collection[str]) -> tuple[dict[str, Value], str]:
    """The fields among `keys` (in lower case) and the body. What is not front matter stays in the body."""
    opening = _OPENING.match(text)
    if not opening:
        return {}, text
    closing = (_YAML_CLOSING if opening["yaml"] else _TOML_CLOSING).search(text, opening.end())
    if not closing or closing.start() > _LONGEST_HEADER:
        return {}, text
    header = text[opening.end() : closing.start()]
    fields = _yaml_fields(header, keys) if opening["yaml"] else _toml_fields(header, keys)
    return ({}, text) if fields is None else (fields, text[closing.end() :])


def _yaml_fields(header: str, keys: Collection[str]) -> dict[str, Value] | None:
    # Where a known key opens it and no line is blank, a stray line is a value that was wrapped by hand.
    header = COLOUR.sub("", header)
    sure = header.partition(":")[0].lower() in keys and "\n\n" not in header.rstrip()
    entries = _entries(header, sure)
    if entries is None:
        return None
    # Prose between two rules can look like fields too: `Note: read this first`.
    known = any(key.lower() in keys for key, _ in entries)
    spaced = header.lstrip(" \t").startswith("\n")
    if header.strip() and not known and (spaced or all(key[0].isupper() for key, _ in entries)):
        return None
    if spaced and header.lstrip().startswith("#"):
        return None

    anchors: dict[str, str] = {}
    written: dict[str, str] = {}
    for key, lines in entries:
        value = "\n".join(lines).strip()
        if anchor := _ANCHOR.match(value):
            value = value[anchor.end() :]
        # An alias is looked up and never expanded, so nested ones cannot multiply.
        value = anchors.get(value, value)
        if anchor and anchor["name"]:
            anchors[f"*{anchor['name']}"] = value
        if key.lower() in keys:
            written[key.lower()] = value
    return {key: _value(value) for key, value in written.items()}


def _entries(header: str, sure: bool) -> list[tuple[str, list[str]]] | None:
    """Each key with the lines of its value, or None when some line belongs to no field."""
    entries: list[tuple[str, list[str]]] = []
    margin = 0
    for line in header.split("\n"):
        text = line.strip()
        depth = len(line) - len(line.lstrip())
        nested = bool(entries) and depth > margin
        if not text or (text.startswith("#") and not nested):
            continue
        if not nested and (field := _FIELD.fullmatch(text)):
            margin = depth
            entries.append((field["key"], [field["value"]]))
        elif nested or (entries and (sure or text[0] in "-]}" or _is_open(entries[-1][1]))):
            entries[-1][1].append(text)
        else:
            return None
    return entries


def _is_open(lines: list[str]) -> bool:
    """Whether a bracket or quotation mark on the key's line is still to be closed."""
    closer = {"[": "]", '"': '"'}.get(lines[0][:8].lstrip()[:1])
    return closer is not None and not lines[-1].endswith(closer)


def _value(written: str) -> Value:
    if written.startswith(("|", ">")) and re.match(r"[|>][-+\d]{0,2}(?:[ \t]+#.*)?(?:\n|$)", written):
        return written.partition("\n")[2]
    if written.startswith(("'", '"', "[")) and (value := _quoted_or_list(written)) is not None:
        return value
    plain = _COMMENT.sub("", written).strip()
    if _ITEM.match(plain):
        return [_scalar(item) for item in _ITEM.split(plain)[1:]]
    return _scalar(plain)


def _scalar(written: str) -> str:
    written = written.strip()
    # A person is often a mapping: a name, an address, a picture.
    if _SUBFIELD.match(written) and (name := _NAME.search(written)):
        written = name[1].strip()
    if written.startswith(("'", '"')) and isinstance(value := _quoted_or_list(written), str):
        return value
    if written.startswith("“") and written.endswith("”") and written.count("“") == 1:
        return written[1:-1]
    return "" if written in ("~", "null") else written


def _quoted_or_list(written: str) -> Value | None:
    """A quoted string or a flat `[list]`; None for anything else. Events build nothing, whatever they say."""
    if len(written) > _LONGEST_PARSED:
        return None
    scalars: list[str] = []
    listed = False
    try:
        for event in yaml.parse(written.replace("\t", " "), yaml.BaseLoader):
            if isinstance(event, yaml.ScalarEvent):
                scalars.append(event.value)
            elif isinstance(event, yaml.SequenceStartEvent) and not listed:
                listed = True
            elif isinstance(event, yaml.CollectionStartEvent):
                return None
    except (yaml.YAMLError, ValueError, OverflowError):
        return None
    return scalars if listed else "".join(scalars)


def _toml_fields(header: str, keys: Collection[str]) -> dict[str, Value] | None:
    try:
        table = tomllib.loads(header, parse_float=str) if len(header) <= _LONGEST_PARSED else None
    except (ValueError, RecursionError):
        return None
    if table is None:
        return None
    return {
        key.lower(): [str(item) for item in value] if isinstance(value, list) else str(value)
        for key, value in table.items()
        if key.lower() in keys and not isinstance(value, dict)
    }
