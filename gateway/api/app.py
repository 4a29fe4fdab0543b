"""The REST API, mounted at /api/v1."""

from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from typing_extensions import TypedDict

from gateway.api import (
    access,
    activity,
    credentials,
    curation,
    erasure,
    exports,
    firewall,
    hooks,
    layers,
    ledger,
    notes,
    outside,
    review,
    rollback,
    trust,
    upkeep,
    walls,
)
from gateway.api.callers import BEARER, Calling, Running
from gateway.auth import resources
from gateway.problems import MEDIA_TYPE, failure, plain_problem, problem
from gateway.runtime import VERSION, Runtime
from gateway.telemetry.calls import TENANT
from tenants import inputs
from tenants.errors import KeepgateError

PREFIX = resources.API

_PROBLEM: dict[str, Any] = {
    "description": (
        "An RFC 9457 problem. `detail` names the cause and the way out, and `code` is for programs."
    ),
    "content": {MEDIA_TYPE: {"schema": {"type": "object", "required": ["status", "detail", "code"]}}},
}


class TenantName(TypedDict):
    id: str
    name: str


def build_api(runtime: Runtime) -> FastAPI:
    api = FastAPI(
        title="Keepgate",
        version=VERSION,
        servers=[{"url": f"{runtime.public_url}{PREFIX}"}],
        root_path_in_servers=False,
        # Their pages load scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        # A redirect would be built from the `Host` header.
        redirect_slashes=False,
        dependencies=[BEARER],
        responses={"4XX": _PROBLEM, "503": _PROBLEM},
        # Its own signals carry paths and inputs, which hold note text.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            KeepgateError: _ours,
            RequestValidationError: _invalid,
            HTTPException: _http,
            Exception: _unforeseen,
        },
    )
    api.state.runtime = runtime
    api.get("/tenants", tags=["tenants"])(my_tenants)
    for part in (
        notes,
        review,
        curation,
        layers,
        erasure,
        rollback,
        upkeep,
        exports,
        outside,
        firewall,
        hooks,
        walls,
        credentials,
        trust,
        activity,
        ledger,
        access,
    ):
        api.include_router(part.router, prefix="/tenants/{tenant}", dependencies=[Depends(_note_tenant)])
    return api


async def my_tenants(request: Request, runtime: Running) -> list[TenantName]:
    """The tenants in which the caller has a place."""
    found = await runtime.gate.tenants_of(request.headers.get("authorization"))
    return [{"id": walls.tenant.id, "name": walls.tenant.name} for walls in found]


async def _note_tenant(request: Request, caller: Calling) -> None:
    """For telemetry. The tenant in the path is the client's own word until it has admitted them."""
    request.scope[TENANT] = caller.tenant.id


async def _ours(_: Request, error: KeepgateError) -> Response:
    return problem(error)


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    # The first step of a location says only which part of the request it is in.
    faults = ({**f, "loc": () if f["type"] == "json_invalid" else f["loc"][1:]} for f in error.errors())
    return problem(inputs.refusal(faults))


async def _http(_: Request, error: HTTPException) -> Response:
    detail = f"{error.detail}. The routes are in {PREFIX}/openapi.json."
    return plain_problem(error.status_code, "http", detail, dict(error.headers or {}))


async def _unforeseen(_: Request, __: Exception) -> Response:
    return failure()
