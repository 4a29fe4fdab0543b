"""Gateways started with one setting or another."""

import os
import socket

import pytest

from gateway.serving.start import listen_for_scrapes
from gateway.settings import DEFAULT_METRICS_PORT
from gateway.telemetry import exports
from tenants.errors import Misconfigured
from tests.support.clients import http_client
from tests.support.collector import PROMPTLY, Collector, Recorder, broken_collector
from tests.support.gateways import Gateway, free_port, until

HOUR = 3_600_000
ONLY_AT_THE_END = dict.fromkeys(PROMPTLY, HOUR)
LIST_IMPORTS = {"PYTHONPROFILEIMPORTTIME": 1}
COSTLY = {"opentelemetry.sdk.metrics", "opentelemetry.sdk.trace", "google.protobuf", "grpc"}


def costly_imports(gateway):
    return COSTLY & {line.rpartition("|")[2].strip() for line in gateway.log().splitlines()}


@pytest.mark.long
def test_with_nothing_set_the_sdk_is_not_loaded(installation, company):
    with Gateway(installation, **LIST_IMPORTS) as gateway:
        company(on=gateway).agent().remember()

    assert "gateway.telemetry.wiring" in gateway.log()
    assert costly_imports(gateway) == set()


@pytest.mark.long
def test_serve_offers_metrics_by_default_and_loads_no_exporter_for_it(installation):
    with Gateway(installation, KEEPGATE_METRICS_PORT=None, **LIST_IMPORTS) as gateway:
        pass

    # Either it serves the port or, on a machine where that is taken, it says so.
    assert f"127.0.0.1 port {DEFAULT_METRICS_PORT}" in gateway.log()
    assert costly_imports(gateway) <= {"opentelemetry.sdk.metrics"}


def test_a_taken_metrics_port_is_fatal_only_if_it_was_chosen(caplog, monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with listen_for_scrapes("127.0.0.1", None, port) as listener:
            assert listener is None and "KEEPGATE_METRICS_PORT" in caplog.text
        with pytest.raises(Misconfigured, match="KEEPGATE_METRICS_PORT"):
            listen_for_scrapes("127.0.0.1", port, 0)


def test_a_standard_variable_can_come_from_a_file(monkeypatch, tmp_path):
    (tmp_path / "headers").write_text("authorization=Bearer%20abc\r\n")
    theirs = {"OTEL_CONFIG_FILE": "/no/such/otel.yaml"}
    given = {"OTEL_EXPORTER_OTLP_HEADERS_FILE": str(tmp_path / "headers"), **theirs}
    monkeypatch.setattr(os, "environ", given)
    exports.read_files()
    assert given == {"OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20abc", **theirs}


def test_disabling_the_sdk_closes_the_metrics_port(monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    with listen_for_scrapes("127.0.0.1", free_port(), 0) as listener:
        assert listener is None


@pytest.mark.long
def test_a_clean_stop_sends_all_three_signals_over_grpc(installation, company):
    with Collector() as collector:
        settings = ONLY_AT_THE_END | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.grpc,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
            "OTEL_SERVICE_NAME": "memory",
            "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=staging",
        }
        with Gateway(installation, **settings) as gateway:
            company(on=gateway).agent().found("anything")
            assert not collector.requests

        until(lambda: collector.spans({"gen_ai.tool.name": "retrieve"}))
        until(lambda: collector.events("keepgate.receipt") and collector.points("keepgate.retrievals"))
        named = {"service.name": "memory", "deployment.environment.name": "staging"}
        assert named.items() <= collector.resources()[0].items()


@pytest.mark.long
def test_endpoints_headers_and_the_sampler_are_obeyed(installation, company):
    with Recorder() as general, Recorder() as audit:
        settings = LIST_IMPORTS | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": general.url,
            "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": f"{audit.url}/audit/logs",
            "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20collector-key,mistyped-collector-key",
            "OTEL_METRICS_EXPORTER": "none",
            "OTEL_TRACES_SAMPLER": "parentbased_always_off",
        }
        gateway = Gateway(installation, **settings)
        # Under a path too, an MCP call has its own span and no other.
        gateway.url = gateway.settings["KEEPGATE_PUBLIC_URL"] = f"{gateway.url}/memory"
        with gateway:
            acme = company(on=gateway)
            acme.agent().found("anything")
            acme.agent(headers={"traceparent": f"00-{'1' * 32}-{'2' * 16}-01"}).call("status")

    assert {path for path, _, _ in general.requests} == {"/v1/traces"}
    assert {path for path, _, _ in audit.requests} == {"/audit/logs"}
    assert [span.name for span in general.spans({"mcp.method.name": "tools/call"})] == ["tools/call status"]
    assert general.spans({"url.scheme": "http"}) == []
    assert len(audit.events("keepgate.receipt")) == 1
    sent = {headers["authorization"] for _, headers, _ in general.requests + audit.requests}
    assert sent == {"Bearer collector-key"}
    assert "HEADERS is not name=value" in gateway.log() and "collector-key" not in gateway.log()
    assert "google.protobuf" in costly_imports(gateway) and "grpc" not in costly_imports(gateway)


@pytest.mark.long
def test_the_queue_is_measured_from_the_start(installation, company):
    port = free_port()
    gateway = Gateway(installation, KEEPGATE_METRICS_PORT=port, OTEL_LOGS_EXPORTER="console")
    with gateway:
        acme = company(on=gateway)
        acme.agent().stage()
        acme.agent().remember()
    assert '"keepgate.decision"' in gateway.log()

    labels = f'keepgate_partition="dev",keepgate_state="waiting",keepgate_tenant="{acme.id}"'
    line = f"keepgate_queue_depth{{{labels}}} 1.0"
    with gateway, http_client() as http:
        until(lambda: line in http.get(f"http://127.0.0.1:{port}/metrics").text)


@pytest.mark.parametrize(
    ("protocol", "hangs"), [("http/protobuf", False), ("http/protobuf", True), ("grpc", True)]
)
@pytest.mark.long
def test_a_broken_collector_holds_up_no_call_and_no_stop(installation, company, protocol, hangs):
    with broken_collector(hangs) as url:
        settings = PROMPTLY | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            # Whatever waited for a hanging export would wait past the end of the test.
            "OTEL_EXPORTER_OTLP_TIMEOUT": HOUR if hangs else 20,
            "OTEL_BSP_MAX_QUEUE_SIZE": 4,
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": 1,
        }
        with Gateway(installation, **settings) as gateway:
            agent = company(on=gateway).agent()
            for _ in range(40):
                assert agent.found("anything") == []

    assert gateway.process.returncode == 0
    assert 1 <= gateway.log().count(" opentelemetry.") <= 7, gateway.log()
    assert "Traceback" not in gateway.log()
