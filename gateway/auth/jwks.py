"""An identity provider's signing keys: found by discovery, cached, and kept through an outage."""

import asyncio
import json
import logging
import math
from collections.abc import Callable
from time import monotonic
from typing import Any

import httpx2
from authlib.oidc.discovery import OpenIDProviderMetadata, get_well_known_url
from joserfc.errors import JoseError
from joserfc.jwk import ECKey, JWKRegistry, Key, OKPKey, RSAKey

from gateway.client.addresses import is_loopback
from tenants.errors import Unavailable

log = logging.getLogger(__name__)

# A key that the provider withdraws keeps working for about this long.
FRESH_SECONDS = 300
# Anyone can send a token with an unknown key, so such tokens share one fetch in this time.
COOL_DOWN_SECONDS = 10
RETRY_SECONDS = 2
FETCH_SECONDS = 5
DOCUMENT_BYTES = 512 * 1024
MAX_KEYS = 100
MIN_RSA_BITS = 2048

Keys = tuple[Key, ...]


class PublishedKeys:
    """The keys of one issuer. `keys` stays the same object for as long as the keys are the same."""

    def __init__(self, http: httpx2.AsyncClient, issuer: str, jwks_uri: str | None) -> None:
        self.keys: Keys = ()
        self._http = http
        self._issuer = issuer
        self._jwks_uri = jwks_uri
        self._fetch: asyncio.Task[None] | None = None
        self._failure = ""
        self._refresh_at = -math.inf
        self._cool_until = -math.inf

    def current(self) -> Keys:
        """Return the cached keys at once, and refresh them in the background if they are old."""
        if monotonic() >= self._refresh_at:
            self._start_fetch()
        return self.keys

    async def vouching(self, signed: Callable[[Keys], bool]) -> Keys | None:
        """Return keys that satisfy `signed`, asking the provider again if the cached ones do not."""
        keys = self.current()
        if signed(keys):
            return keys
        if keys and self._fetch is None and monotonic() >= self._cool_until:
            self._cool_until = monotonic() + COOL_DOWN_SECONDS
            self._start_fetch()
        if self._fetch is not None:
            # One caller hanging up must not cancel the fetch that others wait for.
            await asyncio.shield(self._fetch)
        if not self.keys:
            raise Unavailable(self._failure)
        return self.keys if self.keys is not keys and signed(self.keys) else None

    def _start_fetch(self) -> None:
        if self._fetch is None:
            self._fetch = asyncio.create_task(self._refresh())

    async def _refresh(self) -> None:
        wait = RETRY_SECONDS
        try:
            address = self._jwks_uri or (await discover(self._http, self._issuer))["jwks_uri"]
            keys = _readable_keys(await _fetch_json(self._http, address, "key set"))
            if [key.as_dict() for key in keys] != [key.as_dict() for key in self.keys]:
                self.keys = keys
            if not keys:
                raise _unavailable("key set holds no signing key that Keepgate can use")
            wait = FRESH_SECONDS
        except Unavailable as error:
            self._failure = error.message
            log.warning("Cannot get the keys of %r: %s Cause: %r", self._issuer, error, error.__cause__)
        finally:
            self._refresh_at = monotonic() + wait
            self._fetch = None


async def discover(http: httpx2.AsyncClient, issuer: str) -> OpenIDProviderMetadata:
    """Fetch an issuer's discovery document, and check its `issuer` and `jwks_uri`."""
    document = await _fetch_json(http, get_well_known_url(issuer, external=True), "discovery document")
    named, jwks_uri = document.get("issuer"), document.get("jwks_uri")
    if not isinstance(named, str) or named.rstrip("/") != issuer.rstrip("/"):
        raise _unavailable("discovery document names another 'issuer'")
    if not isinstance(jwks_uri, str):
        raise _unavailable("discovery document has no 'jwks_uri'")
    # A remote provider may not point the gateway at a plain port of the gateway's own machine.
    if issuer.lower().startswith("https:") and not jwks_uri.lower().startswith("https:"):
        raise _unavailable("discovery document has a 'jwks_uri' that is not HTTPS")
    return OpenIDProviderMetadata(document)


async def _fetch_json(http: httpx2.AsyncClient, address: str, what: str) -> dict[str, Any]:
    try:
        url = httpx2.URL(address)
        if url.scheme != "https" and not (url.scheme == "http" and is_loopback(url.host)):
            raise _unavailable(f"{what} is not at an HTTPS address")
        async with asyncio.timeout(FETCH_SECONDS):
            document = json.loads(await _download(http, url, what))
    except Unavailable:
        raise
    except Exception as error:  # The network, TLS, the clock and the parser each fail in their own way.
        raise _unavailable(f"{what} could not be read") from error
    if not isinstance(document, dict):
        raise _unavailable(f"{what} is not a JSON object")
    return document


async def _download(http: httpx2.AsyncClient, url: httpx2.URL, what: str) -> bytearray:
    headers = {"Accept": "application/json, application/jwk-set+json", "Accept-Encoding": "identity"}
    async with http.stream("GET", url, headers=headers, follow_redirects=False) as response:
        if response.status_code != 200:
            raise _unavailable(f"{what} was answered with HTTP {response.status_code}")
        # A compressed body could outgrow the limit before it is counted.
        if response.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise _unavailable(f"{what} came compressed")
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > DOCUMENT_BYTES:
                raise _unavailable(f"{what} is too large")
        return body


def _readable_keys(document: dict[str, Any]) -> Keys:
    entries = document.get("keys")
    if not isinstance(entries, list):
        raise _unavailable("key set has no 'keys'")
    return tuple(key for key in map(_signing_key, entries[:MAX_KEYS]) if key is not None)


def _signing_key(entry: object) -> Key | None:
    if not isinstance(entry, dict):
        return None
    try:
        key = JWKRegistry.import_key(entry)
        key.check_use("sig")
    except (JoseError, ValueError, TypeError, LookupError):
        return None
    if isinstance(key, RSAKey):
        return key if key.public_key.key_size >= MIN_RSA_BITS else None
    return key if isinstance(key, ECKey | OKPKey) else None


def _unavailable(fault: str) -> Unavailable:
    return Unavailable(
        f"The identity provider's {fault}. Try again, or ask an admin to check the provider's settings."
    )
