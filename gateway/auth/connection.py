"""How a connection narrows itself, by query string or by header."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from starlette.requests import HTTPConnection

from gateway.client.narrowing import OPTIONS
from tenants import personal
from tenants.errors import Invalid
from tenants.firewall import labels
from tenants.inputs import shown


@dataclass(frozen=True, slots=True)
class Connection:
    agent: str | None = None
    # None leaves the credential's rights as they are.
    scope: frozenset[str] | None = None
    partitions: frozenset[str] | None = None
    project: str | None = None
    read_only: bool = False
    ask: bool = True

    def narrow_personal(self, granted: personal.Access) -> personal.Access:
        """A list of partitions that leaves `personal` out narrows it away, as it would any other."""
        reads, writes = (names is None or personal.NAME in names for names in (self.scope, self.partitions))
        return personal.narrowed(granted, reads=reads, writes=writes and not self.read_only)

    def narrowing(self) -> tuple[str, ...]:
        given = {
            "scope": self.scope is not None,
            "partitions": self.partitions is not None,
            "access": self.read_only,
        }
        return tuple(option for option, narrows in given.items() if narrows)


def connection_of(request: HTTPConnection, *, query: bool = True) -> Connection:
    """Where an option is given twice, the narrower reading wins."""
    given = {name: [*map(_utf8, request.headers.getlist(f"keepgate-{name}"))] for name in OPTIONS}
    for name, value in request.query_params.multi_items() if query else ():
        if name.lower() not in given:
            # A misspelt `scope` must not leave a connection wider than its owner believes.
            raise Invalid(f"`{shown(name)}` is not a connection option. These are: {', '.join(OPTIONS)}.")
        given[name.lower()].append(value)
    return Connection(
        agent=_label("agent", given, labels.agent_name),
        scope=_narrowest(given["scope"]),
        partitions=_narrowest(given["partitions"]),
        project=_label("project", given, labels.project_name),
        read_only="read" in _words("access", given, ("read", "write")),
        ask="off" not in _words("ask", given, ("on", "off")),
    )


@lru_cache(maxsize=1024)
def agent_name(client: str) -> str | None:
    """A client's own name, as a seat's: `Claude Code` is `claude-code`."""
    plain = unicodedata.normalize("NFKD", client).encode("ascii", "ignore").decode()
    name = "-".join(re.findall(r"[A-Za-z0-9][A-Za-z0-9._]*", plain))[: labels.AGENT_CHARACTERS]
    return None if not name or labels.is_suspect(client) else name.lower()


def _utf8(header: str) -> str:
    """A header's bytes come to us as Latin-1, and a project can be named in any script."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeError:
        return header


def _label(name: str, given: dict[str, list[str]], checked: Callable[[str], str]) -> str | None:
    try:
        return checked(value) if (value := _one(name, given)) else None
    except ValueError as error:
        raise Invalid(f"`{name}` {error}.") from None


def _one(name: str, given: dict[str, list[str]]) -> str | None:
    values = {value.strip() for value in given[name]} - {""}
    if len(values) > 1:
        raise Invalid(f"`{name}` is given twice, with different values. Give it once.")
    return values.pop() if values else None


def _narrowest(lists: list[str]) -> frozenset[str] | None:
    sets = [frozenset(text.lower().replace(",", " ").split()) for text in lists]
    return frozenset.intersection(*sets) if sets else None


def _words(name: str, given: dict[str, list[str]], allowed: tuple[str, str]) -> set[str]:
    values = {value.strip().lower() for value in given[name]}
    if not values <= set(allowed):
        raise Invalid(f"`{name}` must be `{allowed[0]}` or `{allowed[1]}`.")
    return values
