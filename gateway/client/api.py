"""A client of a gateway's REST API."""

import json
import re
import time
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any, Self
from urllib.parse import quote

import httpx2

from gateway.client import agent_token, credentials
from gateway.client.addresses import is_loopback, transport_options
from gateway.client.environment import from_environment
from tenants import limits
from tenants.errors import KeepgateError, Misconfigured, Unavailable

USER_AGENT = "keepgate-cli"
TIMEOUT = httpx2.Timeout(120, connect=10)
ATTEMPTS = 5
LONGEST_WAIT_SECONDS = 60


class Refused(KeepgateError):
    """The gateway's own refusal."""

    def __init__(self, message: str, status: int, kind: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status, self.kind, self.retry_after = status, kind, retry_after


class Api:
    def __init__(self, url: str, token: str | None, tenant: str | None = None) -> None:
        """With no `token`, it calls with the stored login."""
        self.url, named = split_address(url)
        self.stored = token is None
        self._token, self._tenant = token, tenant or named
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise Misconfigured("KEEPGATE_TOKEN must be the token alone, on one line.")
        self._http = httpx2.Client(
            base_url=f"{self.url}/api/v1",
            headers={"User-Agent": USER_AGENT},
            auth=self._with_token,
            timeout=TIMEOUT,
            **transport_options(self.url),
        )

    @classmethod
    def from_environment(cls) -> Self:
        url, tenant = agent_token.destination()
        return cls(url, from_environment("KEEPGATE_TOKEN"), tenant)

    def _with_token(self, request: httpx2.Request) -> httpx2.Request:
        request.headers["Authorization"] = f"Bearer {self._token or credentials.stored_token(self.url)}"
        return request

    @cached_property
    def tenant(self) -> str:
        if self._tenant:
            return self._tenant
        names: list[str] = [tenant["id"] for tenant in self.tenants()]
        if not names:
            raise Misconfigured(
                f"Your token gives you a place in no tenant of {self.url}. Ask an admin to add you."
            )
        if len(names) > 1:
            raise Misconfigured(
                f"You are in several tenants: {', '.join(names)}. Set KEEPGATE_TENANT to one."
            )
        return names[0]

    def tenants(self) -> Any:
        return self._send("GET", "/tenants")

    def get(self, path: str, /, **params: Any) -> Any:
        return self.call("GET", path, **params)

    def post(self, path: str, body: object = None, *, repeatable: bool = False) -> Any:
        """A `repeatable` call is safe to make twice, so a short outage of the database is waited out."""
        return self.call("POST", path, body, repeatable=repeatable)

    def call(
        self, method: str, path: str, body: object = None, /, *, repeatable: bool = False, **params: Any
    ) -> Any:
        return self._send(method, self._within(path), repeatable, **_request(body, params))

    def pages(self, path: str, /, **params: Any) -> Iterator[Any]:
        page = self.get(path, **params)
        yield page
        while page["next_cursor"]:
            page = self.get(path, **params, cursor=page["next_cursor"])
            yield page

    def items(self, path: str, name: str, most: int | None = None, /, **params: Any) -> list[Any]:
        """What the pages list under `name`: the first `most`, or all."""
        pages = self.pages(path, **params, limit=min(most or limits.MAX_PAGE, limits.MAX_PAGE))
        return list(islice(chain.from_iterable(page[name] for page in pages), most or None))

    def lines(self, path: str, body: object = None, /, **params: Any) -> Iterator[bytes]:
        """With a `body`, it is a POST."""
        rest, method = b"", "GET" if body is None else "POST"
        try:
            with self._http.stream(method, self._within(path), **_request(body, params)) as response:
                self._check(response)
                for chunk in response.iter_bytes():
                    *whole, rest = (rest + chunk).split(b"\n")
                    yield from whole
        except httpx2.RequestError as error:
            raise unreachable(self.url, error) from None

    def _within(self, path: str) -> str:
        return f"/tenants/{segment(self.tenant)}{path}"

    def _send(self, method: str, path: str, repeatable: bool = False, **options: Any) -> Any:
        for _ in range(ATTEMPTS - 1):
            try:
                return self._send_once(method, path, **options)
            except Refused as refusal:
                # A call over the rate limit was never begun.
                if refusal.retry_after is None or not (repeatable or refusal.status == 429):
                    raise
                time.sleep(min(refusal.retry_after, LONGEST_WAIT_SECONDS))
        return self._send_once(method, path, **options)

    def _send_once(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = self._http.request(method, path, **options)
        except httpx2.RequestError as error:
            raise unreachable(self.url, error) from None
        self._check(response)
        try:
            return response.json()
        except ValueError:
            raise self._stranger(response) from None

    def _check(self, response: httpx2.Response) -> None:
        if response.is_success and "json" in response.headers.get("content-type", ""):
            return
        try:
            said = json.loads(response.read())
            detail, code = str(said["detail"]), str(said["code"])
        except (ValueError, KeyError, TypeError):
            raise self._stranger(response) from None
        if self.stored and response.status_code == 401:
            detail += " Run `keepgate login`."
        elif self.stored and code == "denied" and not credentials.at_real_terminal():
            detail += " The stored login acts as you only at a real terminal."
        wait = response.headers.get("retry-after", "")
        raise Refused(detail, response.status_code, code, int(wait) if wait.isdecimal() else None)

    def _stranger(self, response: httpx2.Response) -> Unavailable:
        way_out = "Is the gateway running?" if response.is_server_error else "Check KEEPGATE_URL."
        return Unavailable(f"{self.url} answered {response.status_code}, and not as Keepgate does. {way_out}")


def unreachable(url: str, error: httpx2.RequestError) -> Unavailable:
    cause = re.sub(r"^\[Errno -?\d+\] ", "", str(error)).rstrip(".") or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return Unavailable(f"Cannot trust {url}: {cause}. SSL_CERT_FILE can name your company's CA.")
    return Unavailable(f"Cannot reach {url}: {cause}. Is the gateway running?")


def segment(text: str) -> str:
    """Someone's text as one step of a path, which can never climb or add a step."""
    return quote(text, safe="", errors="replace").replace(".", "%2E") or "%20"


def note_path(reference: str) -> str:
    """A pointer or a file's path ends in the id."""
    return f"/notes/{segment(reference.strip().rpartition('/')[2])}"


def _request(body: object, params: dict[str, Any]) -> dict[str, Any]:
    return {
        # As ASCII, so that text which is not Unicode reaches the gateway and is refused by name.
        "content": None if body is None else json.dumps(body),
        "headers": {"Content-Type": "application/json"},
        "params": {name: value for name, value in params.items() if value is not None},
    }


def split_address(url: str, called: str = "KEEPGATE_URL") -> tuple[str, str | None]:
    """The gateway's own URL, and the tenant if this is the URL that an MCP client was given."""
    try:
        # Read by the library that will connect, so that the host checked is the host called.
        parts = httpx2.URL(url)
        usable = parts.scheme in ("http", "https") and bool(parts.host) and not parts.userinfo
        usable = usable and (parts.port is None or 0 < parts.port < 65_536)
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise Misconfigured(f"{called} must be a URL such as https://keepgate.example.com.")
    if parts.scheme == "http" and not is_loopback(parts.host):
        raise Misconfigured(f"{called} uses plain HTTP, which would expose your token. Use https.")
    found = re.fullmatch(r"(.*?)(?:/mcp(?:/([^/]+))?)?/*", parts.path, re.DOTALL)
    prefix, tenant = found.groups() if found else ("", None)
    return f"{parts.scheme}://{parts.netloc.decode()}{quote(prefix)}", tenant
