"""The options with which an MCP URL narrows a connection, for callers that reach the API in its place."""

from collections.abc import Mapping
from urllib.parse import parse_qsl

from gateway.client.environment import from_environment
from tenants.errors import Misconfigured

OPTIONS = ("agent", "scope", "partitions", "project", "access", "ask")


def options_of(url: str | None, **more: str | None) -> dict[str, str]:
    """Those of this URL, or else of KEEPGATE_URL.

    A misspelt or repeated option must not leave a caller wider than its owner believes.
    """
    query = (url or from_environment("KEEPGATE_URL") or "").partition("?")[2]
    pairs = [(name.lower(), value) for name, value in parse_qsl(query, keep_blank_values=True)]
    options: dict[str, str] = {}
    for name, value in pairs + [(name, value) for name, value in more.items() if value]:
        if name not in OPTIONS:
            raise Misconfigured(f"The gateway's URL has `{name}`, which is not a connection option.")
        if options.setdefault(name, value) != value or not value.isprintable():
            raise Misconfigured(f"Give one plain value for `{name}`.")
    return options


def headers(options: Mapping[str, str]) -> dict[str, bytes]:
    return {f"Keepgate-{name}": value.encode() for name, value in options.items()}
