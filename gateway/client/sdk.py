"""The Python client. It acts as an agent: it reads Memory and stages, and can give no yes."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self, TypeVar

import httpx2
from pydantic import ValidationError

from gateway.client import agent_token, narrowing
from gateway.client.api import Api, Refused, note_path
from gateway.client.results import Kind, Listed, Note, Page, Result, Retrieved, SourceKind, Staged, Status
from tenants import errors
from tenants.errors import KeepgateError, Misconfigured, Unavailable

Shape = TypeVar("Shape", bound=Result)

_BY_CODE: dict[str, Callable[[str], KeepgateError]] = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, KeepgateError) and not issubclass(kind, errors.RateLimited)
}


@dataclass(frozen=True, slots=True)
class Source:
    """Where a text came from. The gateway believes a claim only where it makes the text less trusted."""

    source: str
    kind: SourceKind | None = None
    # The ids of the notes, or of the receipts, that it draws on.
    parents: Sequence[str] = ()
    model: str | None = None
    run: str | None = None

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"parents": _listed(self.parents)}


class Keepgate:
    """With no `token`, it calls with KEEPGATE_TOKEN or else the stored login. Threads can share one."""

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | Callable[[], str] | None = None,
        tenant: str | None = None,
        agent: str | None = None,
        project: str | None = None,
        timeout: float = 30.0,
    ) -> None:
        narrowed = narrowing.options_of(url, project=project) | ({"agent": agent} if agent else {})
        if token is None:
            url, usual = agent_token.destination(url)
            tenant = tenant or usual
        elif url is None:
            raise Misconfigured("Give the `url` of the gateway that this token is for.")
        self._api = _AgentApi(url, token, tenant, narrowing.headers(narrowed), timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._api.close()

    def status(self) -> Status:
        """Who this is, and what it can reach."""
        return self.call(Status, "GET", "/status")

    def retrieve(
        self,
        query: str,
        *,
        scope: Sequence[str] = (),
        k: int | None = None,
        budget: int | None = None,
        tags: Sequence[str] = (),
        kind: Kind | None = None,
        layer: Literal["work", "personal", "journal"] | None = None,
    ) -> Retrieved:
        """Search Memory: work and personal notes, unless `layer` chooses."""
        narrowed = {"scope": _listed(scope), "tags": _listed(tags), "kind": kind, "layer": layer}
        return self.call(Retrieved, "POST", "/search", {"query": query, "k": k, "budget": budget, **narrowed})

    def read(self, note: str) -> Note:
        """One kept note whole, by id, handle or pointer."""
        return self.call(Note, "GET", note_path(note))

    def notes(self, path: str = "", *, tags: Sequence[str] = ()) -> Iterator[Listed]:
        """The kept notes in a partition or a `partition/store`, newest first."""
        cursor = None
        while True:
            page = self.call(Page, "GET", "/notes", path=path, tag=_listed(tags), cursor=cursor)
            yield from page.notes
            if not (cursor := page.next_cursor):
                return

    def stage(
        self,
        title: str,
        body: str,
        *,
        partition: str,
        store: str,
        source: Source | str,
        tags: Sequence[str] = (),
        kind: Kind | None = None,
        summary: str | None = None,
        supersedes: Sequence[str] = (),
        impact: Literal["security", "money", "correctness", "process", "info"] | None = None,
        priority: Literal["high", "normal", "low"] | None = None,
        ttl: int | str | None = None,
    ) -> Staged:
        """Propose a note, which waits for a person's yes. Raises `Blocked` where the policy refuses it."""
        note = {"title": title, "body": body, "partition": partition, "store": store, "summary": summary}
        lists = {"tags": _listed(tags), "supersedes": _listed(supersedes)}
        rest = {"kind": kind, "impact": impact, "priority": priority, "ttl": ttl}
        origin = Source(source) if isinstance(source, str) else source
        asked = {"note": note | lists | rest, "provenance": origin.as_json()}
        return self.call(Staged, "POST", "/notes", asked)

    def outcome(self, rid: str, verdict: Literal["approved", "denied"]) -> list[str]:
        """Report how work went that drew on a search. Returns the notes whose yield moved."""
        return self.call(_Moved, "POST", "/outcomes", {"rid": rid, "verdict": verdict}).moved

    def call(
        self, shape: type[Shape], method: str, path: str, body: object = None, /, **params: Any
    ) -> Shape:
        """Any route of the tenant's API, with its answer read as `shape`."""
        try:
            return shape.model_validate(self._api.call(method, path, body, **params))
        except Refused as refusal:
            if refusal.status == 429:
                raise errors.RateLimited(refusal.message, int(refusal.retry_after or 1)) from None
            otherwise = Unavailable if refusal.status >= 500 else KeepgateError
            raise _BY_CODE.get(refusal.kind, otherwise)(refusal.message) from None
        except ValidationError:
            raise Unavailable(
                f"{self._api.url} gave an answer that this client cannot read. Upgrade the older of the two."
            ) from None


class _Moved(Result):
    moved: list[str]


class _AgentAuth(httpx2.Auth):
    def __init__(self, url: str, token: str | Callable[[], str] | None) -> None:
        self._url, self._token = url, token

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        if self._token is not None:
            token = self._token() if callable(self._token) else self._token
            if not (token.isascii() and token.isprintable() and token):
                raise Misconfigured("The token must be the token alone, on one line.")
            request.headers.update(agent_token.Access(self._url, None, token, stored=False).headers)
            yield request
            return
        found = agent_token.access(self._url)
        request.headers.update(found.headers)
        if (yield request).status_code == 401 and found.stored:
            request.headers.update(agent_token.access(self._url, refused=found.token).headers)
            yield request


class _AgentApi(Api):
    def __init__(
        self,
        url: str,
        token: str | Callable[[], str] | None,
        tenant: str | None,
        headers: dict[str, bytes],
        timeout: float,
    ) -> None:
        super().__init__(url, None, tenant)
        self.stored = False
        self._http.auth = _AgentAuth(self.url, token)
        self._http.timeout = httpx2.Timeout(timeout)
        named = {name.encode(): value for name, value in headers.items()}
        self._http.headers.update(httpx2.Headers({b"User-Agent": b"keepgate-python", **named}))

    def close(self) -> None:
        self._http.close()


def _listed(values: Sequence[str]) -> list[str]:
    """A text is a sequence of texts too, and is never meant as its letters."""
    return [values] if isinstance(values, str) else list(values)
