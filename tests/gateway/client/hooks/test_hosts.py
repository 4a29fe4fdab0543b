"""The real hosts run the hook, from the plugin or from the script that `mount` writes."""

from types import SimpleNamespace

import pytest

from gateway.client.hooks import wiring
from tests.support.gateways import until
from tests.support.hosts import Host
from tests.support.scripted_model import scripted_model
from tests.support.shared import ROOT

pytestmark = pytest.mark.long

PROMPT = "Why does the bank throttle us?\nDecision: refunds go through the ledger service."
REPLY = "Done.\n\nConstraint: the bank takes ten calls a second."
CAPTURED = {
    "refunds go through the ledger service",
    "the bank takes ten calls a second",
    "`make test` works",
}


@pytest.fixture
def session(acme, laptop):
    (laptop.clone / "Makefile").write_text("test:\n\t@echo passed\nlint:\n\t@exit 1\n")
    laptop.env["KEEPGATE_CAPTURE"] = "dev/decisions"
    acme.agent("lee").remember("Bank throttling", "The bank throttles refunds at night.")
    # A gateway's first search is its slowest, and a recall does not wait long.
    acme.agent("lee").found("bank")
    with scripted_model(["make lint", "make test"], REPLY) as model:
        yield SimpleNamespace(model=model, laptop=laptop, host=lambda name: Host(name, laptop, model))


def assert_served(acme, session, seat, captured=CAPTURED):
    model, laptop = session.model, session.laptop

    def staged():
        return {note["title"] for note in acme.person().get("/notes", status="staged")["notes"]}

    assert f"for dana/{seat}, project acme/booking" in model.heard[-1]
    assert "Keepgate recalled" in model.heard[-1] and "> The bank throttles refunds" in model.heard[-1]
    # What a busy machine had no time to deliver goes at the end of the next turn.
    until(lambda: not laptop.spooled() or not laptop.hook("Stop"))
    assert staged() == captured


def assert_handed_off(acme):
    until(lambda: "> Branch: refunds" in acme.agent(project="acme/booking").call("bootpack"))


def install_script(host, name):
    where = {"opencode": ".config/opencode/plugins/keepgate.js", "pi": ".pi/agent/extensions/keepgate.ts"}
    text = wiring.script(name, ["keepgate", "hook", "--host", name], capture=False)
    host.write(where[name], text)


def test_claude_code(acme, session):
    claude = session.host("claude")
    for folder in (ROOT, ROOT / "plugin"):
        assert "validation passed" in claude.run("plugin", "validate", folder).lower()
    claude.run("plugin", "marketplace", "add", ROOT)
    claude.run("plugin", "install", "keepgate@keepgate")

    printed = claude.run(
        "-p", PROMPT, "--allowedTools", "Bash", "--output-format", "stream-json", "--verbose"
    )

    assert_served(acme, session, "claude-code")
    assert "3 notes wait for your yes" in printed
    claude.run("-p", "/compact", "--continue")
    assert_handed_off(acme)


def test_codex(acme, session):
    codex = session.host("codex")
    codex.run("plugin", "marketplace", "add", ROOT)
    codex.run("plugin", "add", "keepgate@keepgate")
    assert {hook["command"] for hook in codex.trust_codex_hooks()} == {"keepgate hook --host codex"}

    assert "Failed" not in codex.run("exec", PROMPT)

    assert_served(acme, session, "codex", CAPTURED - {"`make test` works"})
    codex.run("exec", "-c", "model_auto_compact_token_limit=1", "resume", "--last", "Go on.")
    assert_handed_off(acme)


def test_opencode(acme, session):
    opencode = session.host("opencode")
    install_script(opencode, "opencode")

    opencode.run("run", *PROMPT.split(" "))

    assert_served(acme, session, "opencode")


def test_pi(acme, session):
    pi = session.host("pi")
    install_script(pi, "pi")

    pi.run("--model", "scripted/scripted", "-p", PROMPT)

    assert_served(acme, session, "pi")
