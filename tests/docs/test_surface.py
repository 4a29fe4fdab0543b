import pytest

from tests.docs import surface
from tests.support.clients import http_client

# Outside the API, and so not in its document.
PATHS = (
    "/",
    "/mcp",
    "/mcp/acme",
    "/api/v1/openapi.json",
    "/.well-known/oauth-protected-resource",
    "/.well-known/oauth-protected-resource/mcp/acme",
    "/.well-known/oauth-authorization-server",
    "/healthz",
    "/readyz",
)


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_no_public_name_has_gone(current):
    gone = "\n".join(surface.beyond(surface.promised(), current))
    assert not gone, f"Programs depend on these. Keep them working, beside any new name:\n{gone}"


def test_every_public_name_is_promised(current):
    new = "\n".join(surface.beyond(current, surface.promised()))
    assert not new, f"Run `make docs`, which adds these to tests/docs/surface.txt for good:\n{new}"


def test_the_fixed_paths_answer(gateway):
    with http_client() as http:
        assert [path for path in PATHS if http.get(gateway.url + path).status_code == 404] == []
