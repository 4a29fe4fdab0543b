"""A replica that is told to stop says so first, finishes what it has begun, and exits 0 in time."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

from tests.gateway.mcp.test_relay import KEEP, Wire, said
from tests.support.clients import NEW, http_client
from tests.support.faults.calls import assert_try_again, doors
from tests.support.forms import asked_ago
from tests.support.gateways import Gateway, until
from tests.support.invariants.locks import WAITING, connections, locked
from tests.support.signins import SIGN_IN


def port_is_closed(gateway):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", gateway.port)) != 0


def hold_stages(company):
    return f"SELECT FROM quotas WHERE tenant_id = '{company.id}' FOR UPDATE"


def test_it_is_unready_and_still_serves_until_ctrl_c(installation, company):
    with Gateway(installation, KEEPGATE_UNREADY_SECONDS=300) as stopping, http_client() as http:
        calls = doors(http, company(on=stopping)).values()
        stopping.process.terminate()
        assert_try_again(until(lambda: (answer := http.get(f"{stopping.url}/readyz")).is_error and answer))
        assert http.get(f"{stopping.url}/healthz").is_success
        for call in calls:
            response = call()
            assert (response.status_code, response.headers["Connection"]) == (200, "close")
        assert stopping.stop(signal.SIGINT) == 0


def test_calls_and_forms_that_are_open_finish_after_the_port_has_closed(acme, portal):
    settings = SIGN_IN | {"KEEPGATE_UNREADY_SECONDS": 1, "KEEPGATE_DRAIN_SECONDS": 300}
    with (
        Gateway(acme.installation, **settings) as stopping,
        http_client(acme.token("dana")) as http,
        ThreadPoolExecutor(1) as thread,
    ):
        wire = Wire(acme, gateway=stopping)
        question = next(events := wire.keep())
        asked_ago(acme, 5)
        listening = {"Accept": "text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
        staying, acme.gateway = acme.gateway, stopping
        call = doors(http, acme)[NEW]
        assert call().is_success

        with http.stream("GET", f"{stopping.url}/mcp/{acme.id}", headers=listening):
            with locked(portal, acme.installation, hold_stages(acme)):
                under_way = thread.submit(call)
                until(lambda: connections(acme.installation, WAITING))
                stopping.process.terminate()
                until(lambda: port_is_closed(stopping))
            assert "staged" in under_way.result().json()["result"]["structuredContent"]

            wire.url = f"{staying.url}/mcp/{acme.id}"
            assert wire.post(id=question["id"], **KEEP).status_code == 202
            assert said(list(events)[-1]).startswith("Kept.")
            assert stopping.process.wait(60) == 0
    assert "Traceback" not in stopping.log(), stopping.log()


def test_a_call_that_cannot_finish_does_not_keep_it_past_the_drain(installation, company, portal):
    settings = {"KEEPGATE_DRAIN_SECONDS": 1, "KEEPGATE_DATABASE_TIMEOUT_SECONDS": 600}
    with (
        Gateway(installation, **settings) as stopping,
        http_client() as http,
        ThreadPoolExecutor(1) as thread,
    ):
        acme = company(on=stopping)
        call = doors(http, acme)[NEW]
        assert call().is_success
        with locked(portal, installation, hold_stages(acme)):
            cut_off = thread.submit(call)
            until(lambda: connections(installation, WAITING))
            assert stopping.stop() == 0
        assert cut_off.exception() or cut_off.result().is_error
    assert installation.sql("SELECT count(*) FROM notes") == [(1,)]
