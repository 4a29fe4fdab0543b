import pytest

from tests.support.gateways import Gateway
from tests.support.invariants.cast import World
from tests.support.issuer import Issuer
from tests.support.model_server import serving_a_model


@pytest.fixture(scope="session")
def workloads():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture(scope="session")
def world(shared_issuer, workloads, portal):
    with serving_a_model() as provider:
        yield World(shared_issuer, workloads, provider, portal)


@pytest.fixture(scope="module")
def replica(gateway, world):
    """Of the shared gateway, with a model provider."""
    with Gateway(gateway.installation, **world.settings) as running:
        yield running
    assert "Traceback" not in running.log(), running.log()
