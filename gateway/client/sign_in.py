"""The command line as an OAuth client of its gateway: by browser, by device code, and by refresh."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
from authlib.integrations.base_client import OAuthError
from authlib.integrations.httpx_client import OAuth2Client
from authlib.oauth2.rfc8628 import DEVICE_CODE_GRANT_TYPE

from gateway.client.addresses import transport_options
from gateway.client.api import unreachable
from tenants.directory.identity import CLI_CLIENT_ID, REVIEW_SCOPE
from tenants.errors import Misconfigured, Unauthenticated, Unavailable

WAIT_SECONDS = 300

Tokens = dict[str, Any]


class Authority:
    """A gateway's OAuth server. Use it through `authority`."""

    def __init__(self, url: str, client: OAuth2Client) -> None:
        self._url, self._client = url, client
        self._resource = f"{url}/api/v1"
        answer = client.request("GET", f"{url}/.well-known/oauth-authorization-server", withhold_token=True)
        is_json = answer.is_success and "json" in answer.headers.get("content-type", "")
        self._metadata: dict[str, Any] = answer.json() if is_json else {}
        if "token_endpoint" not in self._metadata:
            raise Misconfigured(f"{url} offers no sign-in. Check the URL, or set KEEPGATE_TOKEN.")
        if self._metadata.get("issuer") != url:
            raise Misconfigured(
                f"That gateway calls itself {self._metadata.get('issuer')}. Log in at that URL."
            )

    def by_browser(self, visit: Callable[[str], None]) -> Tokens:
        verifier = secrets.token_urlsafe(48)
        with _Callback() as callback:
            redirect = f"http://127.0.0.1:{callback.server_port}/callback"
            address, state = self._client.create_authorization_url(
                self._endpoint("authorization"),
                code_verifier=verifier,
                redirect_uri=redirect,
                scope=REVIEW_SCOPE,
                resource=self._resource,
            )
            visit(address)
            answer = callback.wait_for(state)
        if "code" not in answer or answer.get("iss") != self._url:
            raise Unauthenticated(
                f"The sign-in was refused: {answer.get('error_description') or answer.get('error')}"
            )
        return self._grant(
            "authorization_code", code=answer["code"], code_verifier=verifier, redirect_uri=redirect
        )

    def by_device(self, show: Callable[[str, str], None]) -> Tokens:
        asking = {"client_id": CLI_CLIENT_ID, "scope": REVIEW_SCOPE, "resource": self._resource}
        begun = self._client.request(
            "POST", self._endpoint("device_authorization"), data=asking, withhold_token=True
        )
        code = begun.raise_for_status().json()
        show(code["verification_uri"], code["user_code"])
        pause = code.get("interval", 5)
        while True:
            time.sleep(pause)
            try:
                return self._grant(DEVICE_CODE_GRANT_TYPE, device_code=code["device_code"])
            except OAuthError as error:
                # The gateway ends the wait, by answering that the code has expired.
                if error.error not in ("authorization_pending", "slow_down"):
                    raise
                pause += 5 * (error.error == "slow_down")

    def refresh(self, refresh_token: str, scope: str) -> Tokens:
        return dict(
            self._client.refresh_token(self._endpoint("token"), refresh_token=refresh_token, scope=scope)
        )

    def revoke(self, refresh_token: str) -> None:
        self._client.revoke_token(
            self._endpoint("revocation"), refresh_token, "refresh_token"
        ).raise_for_status()

    def _grant(self, grant_type: str, **form: Any) -> Tokens:
        return dict(
            self._client.fetch_token(
                self._endpoint("token"), grant_type=grant_type, resource=self._resource, **form
            )
        )

    def _endpoint(self, name: str) -> str:
        address = str(self._metadata.get(f"{name}_endpoint"))
        if not address.startswith(f"{self._url}/"):
            raise Misconfigured(f"{self._url} names a {name} endpoint that is not its own.")
        return address


@contextmanager
def authority(url: str) -> Iterator[Authority]:
    public: dict[str, Any] = {"token_endpoint_auth_method": "none", "revocation_endpoint_auth_method": "none"}
    try:
        with OAuth2Client(
            CLI_CLIENT_ID, code_challenge_method="S256", timeout=30, **public, **transport_options(url)
        ) as client:
            yield Authority(url, client)
    except OAuthError as error:
        why = str(error.description or error.error).rstrip(".")
        raise Unauthenticated(f"You are not signed in: {why}. Run `keepgate login`.") from None
    except httpx2.HTTPStatusError as error:
        raise Unavailable(
            f"{url} answered {error.response.status_code} to the sign-in. Try again shortly."
        ) from None
    except httpx2.RequestError as error:
        raise unreachable(url, error) from None


class _Callback(HTTPServer):
    """Where the browser comes back to, on loopback."""

    timeout = 1

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Page)
        self.state = ""
        self.answer: dict[str, str] | None = None

    def wait_for(self, state: str) -> dict[str, str]:
        self.state, deadline = state, time.monotonic() + WAIT_SECONDS
        while self.answer is None:
            if time.monotonic() > deadline:
                raise Unauthenticated(
                    "The browser did not come back. Try again, or use `keepgate login --device`."
                )
            self.handle_request()
        return self.answer


class _Page(BaseHTTPRequestHandler):
    server: _Callback
    # A browser opens spare connections and sends nothing on them.
    timeout = 2

    def do_GET(self) -> None:
        answer = dict(parse_qsl(urlsplit(self.path).query))
        # Any page can knock here, and only ours knows the state.
        if not secrets.compare_digest(answer.get("state", "").encode(), self.server.state.encode()):
            self.send_error(404)
            return
        self.server.answer = answer
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(b"Keepgate has your answer. You can close this tab and go back to the terminal.\n")

    def log_message(self, *_: object) -> None:
        """Its lines would hold the code."""
