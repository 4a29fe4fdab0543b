"""An OpenAI-compatible endpoint: a server on loopback that runs the real model, or misbehaves as told."""

import asyncio
import json
import logging
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gateway.models import endpoint, loading
from gateway.settings import Settings
from tenants.errors import Misconfigured
from tenants.models import Models, ModelUnavailable
from tenants.recall import vectors
from tests.support import models
from tests.support.gateways import run

KEY = "sk-never-in-a-log"


@cache
def vector(text):
    return (3 * run(models.embedder().query(text))).tolist()


class Embeddings(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((self.path, self.headers["Authorization"], asked))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if any("poison" in text for text in asked["input"]):
            fault = 500, "It fails on this text."
        if fault == "silence":
            return self.server.ended.wait()
        # The order of the rows is the server's to choose.
        rows = [{"index": n, "embedding": vector(text)} for n, text in enumerate(asked["input"])][::-1]
        status, body = fault or (200, json.dumps({"data": rows}))
        self.send_response(status)
        self.end_headers()
        return self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(embedder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as running:
        running.asked, running.faults, running.ended = [], [], threading.Event()
        url = f"http://127.0.0.1:{running.server_port}/v1/"
        running.settings = models.settings(
            embedding_model="small", embedding_url=url, embedding_key=KEY, embedding_timeout_seconds=120
        )
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.ended.set()
        running.shutdown()


@pytest.fixture
def remote(server, portal, monkeypatch):
    # A slow machine is no silent server.
    monkeypatch.setattr(endpoint, "QUERY_SECONDS", 120)
    loaded = portal.call(loading.load_embedder, server.settings)
    server.asked.clear()
    return loaded


def test_notes_go_in_batches_and_come_back_in_order_as_unit_vectors(server, remote, portal, embedder):
    texts = [("Note", f"About {subject}.") for subject in ("soup", "ships", "taxes")] * 14
    notes = portal.call(remote.notes, texts)

    assert [(path, key, asked["model"], len(asked["input"])) for path, key, asked in server.asked] == [
        ("/v1/embeddings", f"Bearer {KEY}", "small", size) for size in (32, 10)
    ]
    for [there], [here] in zip(notes, run(embedder.notes(texts)), strict=True):
        assert there.vector @ here.vector == pytest.approx(1, abs=1e-4)
    assert remote.calibration == embedder.calibration and remote.name.startswith("small@")


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (401, f"Wrong key: {KEY}", "answered 401; check KEEPGATE_EMBEDDING_KEY"),
        (400, "Cannot read: secret words", "answered 400"),
        (307, "", "answered 307"),
        (200, "<html>", "one vector for each"),
        (200, '{"data": []}', "one vector for each"),
        (200, '{"data": [{"embedding": "AAAA"}]}', "one vector for each"),
        (200, '{"data": [{"embedding": [1, 2]}]}', "2 dimensions, not 384"),
        (200, json.dumps({"data": [{"embedding": [float("nan")] * 384}]}), "no direction"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_answer_is_named_and_never_quoted(server, remote, portal, status, body, said):
    server.faults.append((status, body))

    with pytest.raises(ModelUnavailable, match=said) as refused:
        portal.call(remote.query, "secret words")
    assert KEY not in str(refused.value) and "secret" not in str(refused.value)


def test_after_one_search_times_out_the_next_do_not_wait(server, remote, portal, monkeypatch):
    monkeypatch.setattr(endpoint, "QUERY_SECONDS", 0.5)
    monkeypatch.setattr(endpoint, "REST_SECONDS", 600)
    server.faults.append("silence")

    for _ in range(3):
        with pytest.raises(ModelUnavailable, match="did not answer in"):
            portal.call(remote.query, "anything")
    assert len(server.asked) <= 1


def test_a_batch_is_sent_again_to_a_busy_server(server, remote, portal):
    server.faults.append((429, ""))

    assert len(portal.call(remote.notes, [("Note", "About soup.")])) == 1
    assert len(server.asked) == 2


def test_a_text_that_fails_the_server_holds_up_no_other_and_a_passing_fault_costs_none(
    server, remote, portal
):
    texts = [
        vectors._Text(f"{n:08x}", "p", "Note", body) for n, body in enumerate(["Soup.", "poison", "Ships."])
    ]
    server.faults += [(500, "")] * 2

    assert list(portal.call(vectors._passages, remote, texts)) == [texts[0], texts[2]]


def test_a_model_that_fails_to_load_is_tried_again_while_status_says_so(server, monkeypatch, caplog):
    monkeypatch.setattr(loading, "_FIRST_RETRY_SECONDS", 0)
    monkeypatch.setattr(loading, "_HEAD_START_SECONDS", 120)
    server.faults.append((401, KEY))
    held = Models()

    async def start():
        async with loading.loading(held, server.settings):
            meanwhile = held.embedder, held.why_none
            await asyncio.wait_for(held.embedder_once_loaded(), 120)
            return meanwhile

    with caplog.at_level(logging.DEBUG, "gateway"):
        embedder, why = run(start())

    assert embedder is None and "failed to load" in why
    assert held.why_none is None
    assert "answered 401" in caplog.text and KEY not in caplog.text + repr(server.settings)


def test_a_key_is_not_sent_over_plain_http():
    with pytest.raises(ModelUnavailable, match="must use https"):
        endpoint.Endpoint(models.settings(embedding_url="http://models.invalid/v1", embedding_key=KEY))


@pytest.mark.parametrize(
    "url", ["models.invalid", f"https://me:{KEY}@models.invalid", "https://x.invalid:port"]
)
def test_a_bad_url_stops_the_start_without_being_quoted(monkeypatch, url):
    monkeypatch.setenv("KEEPGATE_EMBEDDING_URL", url)

    with pytest.raises(Misconfigured, match="KEEPGATE_EMBEDDING_URL") as refused:
        Settings.load()
    assert KEY not in refused.value.message
