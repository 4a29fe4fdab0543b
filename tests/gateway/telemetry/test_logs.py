"""The JSON log: one object a line, with the trace that it belongs to and nothing that a caller wrote."""

import json

from tests.support.clients import NEW, http_client, note
from tests.support.collector import PROMPTLY, Recorder
from tests.support.faults.calls import tool_call
from tests.support.gateways import Gateway, until

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
SECRET_WORDS = "The zeppelin leaves at six."


def failures(installation, company, **settings):
    """The log's lines for a failed stage by the API, one by MCP, and the two again within a trace."""
    # Postgres quotes the row that it refuses.
    installation.sql("ALTER TABLE notes ADD CHECK (body NOT LIKE '%zeppelin%')")
    json_log = {"KEEPGATE_LOG_FORMAT": "JSON", "KEEPGATE_LOG_LEVEL": "debug"}
    with Gateway(installation, **json_log, **settings) as gateway:
        acme = company(on=gateway)
        token, given = (
            acme.token("dana"),
            {"note": note(body=SECRET_WORDS), "provenance": {"source": "a test"}},
        )
        for headers in ({}, {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}):
            with http_client(token, headers=headers, base_url=gateway.url) as http:
                assert http.post(f"/api/v1/tenants/{acme.id}/notes", json=given).status_code == 500
                assert "error" in http.post(f"/mcp/{acme.id}", **tool_call("stage", given, NEW)).json()
    assert "zeppelin" not in gateway.log() and token not in gateway.log()
    lines = [json.loads(line) for line in gateway.log().splitlines()]
    assert all({"time", "level", "logger", "message"} <= line.keys() for line in lines)
    return [line for line in lines if "SQLSTATE 23514" in line.get("exception", "")]


def test_with_no_tracing_a_line_has_its_callers_trace_id_or_a_new_one(installation, company):
    first, second, *joined = (line["trace_id"] for line in failures(installation, company))
    assert joined == [TRACE, TRACE]
    assert len({first, second, TRACE}) == 3


def test_with_tracing_a_line_names_the_span_that_was_exported(installation, company):
    with Recorder() as collector:
        lines = failures(installation, company, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **PROMPTLY)
        named = {(line["trace_id"], line["span_id"]) for line in lines}
        assert len(named) == 4
        until(lambda: named <= {(span.trace_id.hex(), span.span_id.hex()) for span in collector.spans()})
