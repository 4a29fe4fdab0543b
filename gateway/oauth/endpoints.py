"""The endpoints that a client calls itself: tokens, registration, revocation and device codes."""

import json
from functools import partial
from typing import Any, cast

from anyio.from_thread import run as wait
from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import JsonPayload, JsonRequest, UnauthorizedClientError
from authlib.oauth2.rfc6749.grants.base import validate_no_repeated_parameter
from authlib.oauth2.rfc7009 import RevocationEndpoint
from authlib.oauth2.rfc7591 import (
    ClientRegistrationEndpoint,
    InvalidClientMetadataError,
    InvalidRedirectURIError,
)
from authlib.oauth2.rfc7591.claims import ClientMetadataClaims
from authlib.oauth2.rfc8628 import DEVICE_CODE_GRANT_TYPE, DeviceAuthorizationEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from gateway.oauth import clients, paths, redirects
from gateway.oauth.clients import Client
from gateway.oauth.flows import Held
from gateway.oauth.pages import form_of
from gateway.oauth.protocol import AUTH_METHODS, Asked, Server
from gateway.problems import RETRY_SECONDS, status_of
from gateway.serving import guard
from tenants.directory.identity import REVIEW_SCOPE
from tenants.errors import KeepgateError, Unauthenticated
from tenants.signins import devices, registered


def client_routes(server: Server) -> list[Route]:
    for endpoint in (_Registration(claims_classes=[_Metadata]), _Revocation):
        server.register_endpoint(endpoint)
    served = {
        paths.TOKEN: _token,
        paths.REGISTER: _register,
        paths.REVOKE: _revoke,
        paths.DEVICE_CODE: _start_device,
    }
    return [paths.public_route(path, partial(_answer, server, work), "POST") for path, work in served.items()]


async def _answer(server: Server, work: Any, request: Request) -> Response:
    try:
        return cast(Response, await server.run(work, server, request))
    except OAuth2Error as error:
        return server.handle_error_response(None, error)
    except KeepgateError as error:
        status, code, headers = 400, "invalid_request", {"Cache-Control": "no-store"}
        if status_of(error) >= 500:
            status, code, headers["Retry-After"] = 503, "temporarily_unavailable", str(RETRY_SECONDS)
        elif isinstance(error, Unauthenticated):
            code = "invalid_grant"
        return JSONResponse({"error": code, "error_description": error.message}, status, headers)


def _asked(server: Server, request: Request) -> Asked:
    asked = Asked(request, form_of(request), server.public_url)
    validate_no_repeated_parameter(
        asked, ("grant_type", "client_id", "code", "code_verifier", "redirect_uri", "refresh_token", "scope")
    )
    return asked


def _token(server: Server, request: Request) -> Response:
    return server.create_token_response(_asked(server, request))


def _revoke(server: Server, request: Request) -> Response | None:
    return server.create_endpoint_response(_Revocation.ENDPOINT_NAME, _asked(server, request))


def _start_device(server: Server, request: Request) -> Response:
    asked = _asked(server, request)
    return server.handle_response(*server.encode_response(_DeviceStart(server, asked)(asked)))


def _register(server: Server, request: Request) -> Response | None:
    asked = JsonRequest(request.method, server.public_url, request.headers)
    asked.payload = _Json(request.scope[guard.BODY])
    return server.create_endpoint_response(_Registration.ENDPOINT_NAME, asked)


class _Json(JsonPayload):
    def __init__(self, body: bytes) -> None:
        self._body = body

    @property
    def data(self) -> Any:
        try:
            given = json.loads(self._body)
            # What cannot be written again, such as half of a surrogate pair, could not be answered.
            json.dumps(given, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            return None
        return {k: v for k, v in given.items() if v not in (None, "")} if isinstance(given, dict) else None


class _Metadata(ClientMetadataClaims):
    def validate_redirect_uris(self) -> None:
        uris = self.get("redirect_uris", [])
        if len(uris) > clients.REDIRECT_URIS or not all(map(redirects.is_allowed, uris)):
            raise InvalidRedirectURIError(
                f"Give at most {clients.REDIRECT_URIS} redirect URIs, each with https, "
                "http on loopback or the app's own scheme, and with no fragment."
            )

    def validate_token_endpoint_auth_method(self) -> None:
        super().validate_token_endpoint_auth_method()
        if self["token_endpoint_auth_method"] not in AUTH_METHODS:
            raise InvalidClientMetadataError(f"The authentication methods are: {', '.join(AUTH_METHODS)}.")

    def validate_scope(self) -> None:
        if REVIEW_SCOPE in self.get("scope", "").split():
            raise InvalidClientMetadataError("The review scope is for the Keepgate CLI, never for an agent.")


class _Registration(ClientRegistrationEndpoint[Client]):
    def authenticate_token(self, request: JsonRequest) -> bool:
        """Anyone may register. A client can do nothing until a person consents."""
        return True

    def get_server_metadata(self) -> dict[str, Any]:
        return {}

    def save_client(
        self, client_info: dict[str, Any], client_metadata: dict[str, Any], request: JsonRequest
    ) -> Client:
        name, uris = (
            clients.display_name(client_metadata.get("client_name")),
            client_metadata.get("redirect_uris", []),
        )
        vault, client_id = cast(Server, self.server).vault, client_info["client_id"]
        on_device = DEVICE_CODE_GRANT_TYPE in client_metadata.get("grant_types", ())
        wait(registered.add, vault, client_id, name, uris, client_info.get("client_secret"), on_device)
        return Client(client_id, name)


class _Revocation(RevocationEndpoint[Client, Any, Held]):
    """Either kind of token ends its whole grant."""

    def query_token(self, token_string: str, token_type_hint: str) -> Held | None:
        server = cast(Server, self.server)
        refresh = wait(server.refresh_tokens.open, token_string)
        grant_id = refresh[0] if refresh else server.tokens.grant_id(token_string)
        grant = wait(server.sign_ins.stored, grant_id) if grant_id else None
        return Held(grant) if grant else None

    def revoke_token(self, token: Held, request: Any) -> None:
        wait(cast(Server, self.server).sign_ins.end, token.grant.id)


class _DeviceStart(DeviceAuthorizationEndpoint[Client, Any]):
    """One for each request, since Authlib does not pass the request on to be saved."""

    EXPIRES_IN = int(devices.LIFETIME.total_seconds())
    INTERVAL = int(devices.POLL.total_seconds())

    def __init__(self, server: Server, asked: Asked) -> None:
        super().__init__(server)
        self._server, self._asked = server, asked

    def get_verification_uri(self) -> str:
        return self._server.public_url + paths.DEVICE

    def save_device_credential(self, client_id: str, scope: str | None, data: dict[str, Any]) -> None:
        client = wait(self._server.clients.find, client_id, False)
        if client is None or not client.on_device:
            raise UnauthorizedClientError("This client did not register the device code grant.")
        codes, resource = (data["device_code"], data["user_code"]), self._asked.resource_to_grant()
        wait(devices.add, self._server.vault, *codes, client_id, scope or "", resource)
