"""Overload is refused at every door with a time to come back, and falls on the tenant that causes it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest

from gateway.serving.admission import CALLS_PER_CONNECTION
from tests.support.clients import NEW, http_client
from tests.support.faults.calls import assert_try_again, doors
from tests.support.gateways import Gateway, Installation, free_port, until
from tests.support.invariants.locks import WAITING, connections, locked
from tests.support.signins import SIGN_IN, signed_in

# One for the gateway's own use, two for any one tenant, and one more.
POOL = 4
SHARE = CALLS_PER_CONNECTION * POOL // 2


@pytest.fixture(scope="module")
def small_gateway(database_server, shared_issuer, tmp_path_factory):
    settings = SIGN_IN | {
        "KEEPGATE_DATABASE_POOL_SIZE": POOL,
        "KEEPGATE_QUEUE_SECONDS": 1,
        "KEEPGATE_METRICS_PORT": free_port(),
        "KEEPGATE_LOG_FORMAT": "json",
    }
    with (
        Installation(
            database_server, tmp_path_factory.mktemp("admission"), shared_issuer.url
        ) as installation,
        Gateway(installation, **settings) as running,
    ):
        yield running


@pytest.fixture
def http():
    with http_client() as client:
        yield client


@contextmanager
def stuck(company, portal, http):
    """The tenant's calls take all that one tenant may have, and cannot finish until the block ends."""
    call = doors(http, company)[NEW]
    assert call().is_success
    hold = f"SELECT FROM quotas WHERE tenant_id = '{company.id}' FOR UPDATE"
    with ThreadPoolExecutor(SHARE + 1) as threads:
        with locked(portal, company.installation, hold):
            calls = [threads.submit(call) for _ in range(SHARE + 1)]
            (refused,) = wait(calls, 60, "FIRST_COMPLETED").done
            assert_try_again(refused.result(), 429)
            yield
        assert sum(call.result().is_success for call in calls) == SHARE


def shed(gateway, http, company, reason):
    text = http.get(f"http://127.0.0.1:{gateway.settings['KEEPGATE_METRICS_PORT']}/metrics").text
    labels = f'keepgate_reason="{reason}",keepgate_tenant="{company.id}"'
    return sum(map(float, re.findall(rf"^keepgate_calls_shed_total{{{labels}}} (\S+)", text, re.M)))


def test_a_tenant_past_its_share_gets_429_at_every_door_while_others_are_served(
    small_gateway, company, portal, http
):
    flooder, neighbour = company(on=small_gateway), company(on=small_gateway)
    browser = signed_in(flooder)
    every_door = [*doors(http, flooder).values(), lambda: browser.get(f"/t/{flooder.id}/review")]
    with stuck(flooder, portal, http), ThreadPoolExecutor(4) as threads:
        until(lambda: len(connections(flooder.installation, WAITING)) == 2)
        for response in threads.map(lambda call: call(), every_door):
            assert_try_again(response, 429)
        agent = neighbour.agent()
        assert agent.remember("Ferry", "The ferry leaves at six.") in agent.found("ferry")
        assert http.get(f"{small_gateway.url}/readyz").is_success

    assert all(call().is_success for call in every_door)
    assert shed(small_gateway, http, flooder, "tenant") == 1 + len(every_door)
    assert shed(small_gateway, http, neighbour, "tenant") == 0


def test_a_full_replica_answers_503_and_nothing_of_a_refused_call_is_done(
    small_gateway, company, portal, http
):
    first, second, third = (company(on=small_gateway) for _ in range(3))
    calls = doors(http, third).values()
    assert all(call().is_success for call in calls)
    with ThreadPoolExecutor(3) as threads, stuck(first, portal, http), stuck(second, portal, http):
        for response in threads.map(lambda call: call(), calls):
            assert_try_again(response, 503)
        assert http.get(f"{small_gateway.url}/readyz").is_success
    assert len(third.ledger(action="note.staged")) == len(calls)
    assert shed(small_gateway, http, third, "replica") == len(calls)


def test_a_person_past_their_rate_is_told_when_to_come_back_in_the_console_too(small_gateway, company, http):
    acme = company(on=small_gateway, limits={"calls_per_minute": 2})
    browser = signed_in(acme)
    refused = until(lambda: (page := browser.get(f"/t/{acme.id}/review")).is_error and page)
    assert_try_again(refused, 429)
    assert f"in {refused.headers['Retry-After']} seconds" in refused.text
    assert shed(small_gateway, http, acme, "rate") == 1

    lines = [json.loads(line) for line in small_gateway.log().splitlines()]
    assert all(len(line["trace_id"]) == 32 for line in lines if line["logger"] == "gateway.serving.admission")
    assert any(line["message"].startswith("Shedding calls of") for line in lines)
