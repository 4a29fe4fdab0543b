import stat
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import keyring
import pytest
from keyring.backend import KeyringBackend

from gateway.client import agent_token, stored_login
from tests.support.gateways import keepgate, until
from tests.support.logins import expire_access_tokens, log_in
from tests.support.terminal import at_terminal, cli


@pytest.fixture
def laptop(tmp_path):
    return SimpleNamespace(env={"KEEPGATE_HOME": tmp_path}, file=tmp_path / "login.json")


def test_a_stored_login_gives_a_yes_at_a_terminal_and_nowhere_else(acme, laptop):
    staged = acme.agent("dana").stage("Quokka")["staged"]

    assert log_in(acme, laptop, "lee") == (
        0,
        f"Signed in to {acme.gateway.url} as lee, in tenant {acme.id}.\n",
    )

    assert stat.S_IMODE(laptop.file.stat().st_mode) == 0o600
    me = cli(laptop, "whoami", "--json").json()
    assert (me["person"], me["keep"], me["credential"]) == ("lee", ["dev"], "stored login")
    for words in (["yes", staged], ["no", staged, "--reason", "x"], ["pending"], ["key", "create", "mine"]):
        ran = cli(laptop, *words)
        assert ran.code == 1 and "only at a real terminal" in ran.err
    assert cli(laptop, "show", staged).code == 1
    piped = cli(laptop, "stage", "-p", "dev", "-s", "knowledge", "--title", "Piped", stdin=b"From a pipe.")
    assert piped.said().startswith("Staged")
    assert at_terminal(laptop, "yes", staged)[0] == 0
    assert "Quokka" in cli(laptop, "search", "quokka").said()
    [entry] = acme.ledger(action="note.kept")
    assert (entry["door"], entry["verified"], entry["names"]["person"]) == ("terminal", True, "lee")
    assert "keepgate login" in cli(laptop, "ls", KEEPGATE_URL="https://elsewhere.example").refusal()


@pytest.mark.long
def test_commands_that_run_together_share_one_refresh_and_logout_ends_it(acme, laptop):
    assert log_in(acme, laptop, "lee", "--device")[0] == 0
    expire_access_tokens(laptop)
    with ThreadPoolExecutor(3) as threads:
        assert [
            ran.returncode for ran in threads.map(lambda _: keepgate("ls", env=laptop.env), range(3))
        ] == [0] * 3
    copy = laptop.file.read_text()

    assert cli(laptop, "logout").said() == f"Signed out of {acme.gateway.url}.\n"

    assert "keepgate login" in cli(laptop, "ls").refusal()
    laptop.file.write_text(copy)
    until(lambda: cli(laptop, "ls").code == 1)
    expire_access_tokens(laptop)
    assert "not signed in" in cli(laptop, "ls").refusal()


def test_a_refused_consent_stores_nothing(acme, laptop):
    code, said = log_in(acme, laptop, "lee", answer="deny")
    assert (code, laptop.file.exists()) == (1, False) and "refused" in said


def test_login_refuses_plain_http_and_a_damaged_store_is_explained(laptop):
    assert "address uses plain HTTP" in cli(laptop, "login", "http://keepgate.example.com").refusal()
    laptop.file.write_text("{")
    assert "keepgate login" in cli(laptop, "ls").refusal()
    assert cli(laptop, "logout").said() == "You were not signed in.\n" and not laptop.file.exists()


def test_tokens_go_to_the_keyring_where_there_is_one(laptop, monkeypatch):
    held = {}

    class InMemory(KeyringBackend):
        priority = 0

        def get_password(self, service, username):
            return held.get(username)

        def set_password(self, service, username, password):
            held[username] = password

        def delete_password(self, service, username):
            del held[username]

    monkeypatch.setenv("KEEPGATE_HOME", str(laptop.file.parent))
    monkeypatch.setattr(keyring.core, "_keyring_backend", InMemory())

    stored_login.save(stored_login.Login("https://keepgate.example.com", None, "the-refresh-token"))

    assert "the-refresh-token" not in laptop.file.read_text()
    assert stored_login.load().refresh_token == "the-refresh-token"
    tokens = {"review": ("the-persons", 2e10), "memory": ("the-agents", 2e10)}
    stored_login.save(stored_login.Login("https://keepgate.example.com", None, "the-refresh-token", tokens))
    assert agent_token.access().token == "the-agents" and "the-persons" not in laptop.file.read_text()
    stored_login.forget()
    assert (held, stored_login.load()) == ({}, None)
