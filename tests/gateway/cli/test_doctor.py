import json
import re
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from tests.support.gateways import free_port
from tests.support.laptops import Laptop
from tests.support.nginx import certify
from tests.support.terminal import cli, write_files


@pytest.fixture
def laptop(tmp_path):
    return Laptop(tmp_path)


def examine(laptop, *words, **settings):
    """What is not well, by check. Each such finding must say how to fix it."""
    ran = laptop.run("doctor", *words, "--json", **settings)
    report = json.loads(ran.out)
    checks = report["checks"]
    assert ran.code == (not report["ok"]) == any(check["status"] == "fail" for check in checks)
    order = ["url", "tls", "clock", "sign-in", "walls", "mounts", "hooks", "spool"]
    assert list(dict.fromkeys(check["check"] for check in checks)) == order
    faults = {}
    for check in (check for check in checks if check["status"] in ("warn", "fail")):
        assert check["fix"]
        faults[check["check"]] = faults.get(check["check"], "") + "{status}: {detail} {fix}\n".format(**check)
    return faults


def signed_in(acme, laptop, user="lee", **how):
    url = f"{acme.gateway.url}/mcp/{acme.id}"
    laptop.env |= {"KEEPGATE_URL": url, "KEEPGATE_TOKEN": acme.token(user, **how)}
    return url


def test_a_sound_machine_passes_and_each_fault_in_its_files_is_named(acme, laptop):
    url = signed_in(acme, laptop)
    laptop.run("mount", "-c", "all", "--capture", "dev/knowledge").said()
    assert examine(laptop) == {}
    assert re.search(r"Reads dev, .*personal; writes dev", laptop.run("doctor").said())

    laptop.run("mount", f"{url}?scope=dev,ops", "-c", "codex", "--capture", "ops/knowledge").said()
    laptop.run("mount", "https://other.example", "-c", "cursor").said()
    (laptop.home / ".pi/agent/AGENTS.md").unlink()
    gone = {"keepgate": {"command": "/gone/keepgate", "args": ["bridge"]}}
    write_files(laptop.project, {".zed/settings.json": "{", ".mcp.json": json.dumps({"mcpServers": gone})})
    write_files(laptop.state, {"hooks/trouble.json": '{"message": "It timed out."}'})
    (laptop.state / "hooks").chmod(0o755)

    faults = examine(laptop)
    assert faults.keys() == {"mounts", "hooks", "spool"}
    for said in ("narrowed to ops", "other.example", "block of instructions", "not JSON", "/gone/keepgate"):
        assert said in faults["mounts"]
    assert "--client pi --user --capture dev/knowledge" in faults["mounts"]
    assert "ops/knowledge, where you cannot write" in faults["hooks"] and "timed out" in faults["hooks"]
    assert "chmod" in faults["spool"]


@pytest.mark.long
def test_a_login_is_required_only_where_a_mount_uses_it(acme, laptop):
    url = f"{acme.gateway.url}/mcp/{acme.id}"
    assert examine(laptop)["url"].startswith("fail: No gateway")
    laptop.run("mount", url, "-c", "cursor").said()
    assert examine(laptop)["sign-in"].startswith("warn")

    assert f"keepgate login {acme.gateway.url}" in laptop.run("mount", url, "-c", "claude-desktop").said()
    assert examine(laptop)["sign-in"].startswith("fail")
    signed_in(acme, laptop, person=True)
    assert "in person" in examine(laptop)["sign-in"]
    assert "current token" in examine(laptop, KEEPGATE_TOKEN="stale")["sign-in"]
    assert "admin" in examine(laptop, KEEPGATE_TOKEN=acme.token("zoe", []))["sign-in"]
    assert "team" in examine(laptop, KEEPGATE_TOKEN=acme.token("pat"))["walls"]


def test_a_wrong_address_and_a_wrong_clock_are_told_apart(gateway, laptop, monkeypatch):
    assert "Cannot reach" in examine(laptop, f"http://127.0.0.1:{free_port()}")["url"]
    assert "not as Keepgate does" in examine(laptop, f"{gateway.url}/elsewhere")["url"]
    assert f"calls itself {gateway.url}" in examine(laptop, f"http://localhost:{gateway.port}")["url"]
    assert "http://" in examine(laptop, gateway.url.replace("http", "https"), NO_PROXY="*")["tls"]
    monkeypatch.setattr("gateway.client.doctor.time", SimpleNamespace(time=lambda: time.time() + 3600))
    assert "ahead of" in examine(laptop, gateway.url)["clock"]


@pytest.mark.long
def test_a_certificate_is_explained_until_it_is_trusted(laptop, tmp_path):
    certify(tmp_path, "site", "subjectAltName=IP:127.0.0.1", signed_by=("-days", "3"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem", tmp_path / "site.key")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def tls(host, trusted=None):
            url = f"https://{host}:{server.server_port}"
            return examine(laptop, url, NO_PROXY="*", SSL_CERT_FILE=trusted)["tls"]

        assert "NODE_EXTRA_CA_CERTS" in tls("127.0.0.1")
        signing_in = cli(laptop, "login", f"https://127.0.0.1:{server.server_port}", NO_PROXY="*")
        assert "SSL_CERT_FILE" in signing_in.refusal()
        assert "name that the certificate is for" in tls("localhost", tmp_path / "site.pem")
        assert "ends within 3 days" in tls("127.0.0.1", tmp_path / "site.pem")
        assert "cannot be read" in tls("127.0.0.1", tmp_path / "missing.pem")
        server.shutdown()
