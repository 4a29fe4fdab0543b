import re
import shlex
import subprocess
import sys

import pytest

from tests.support.commands import COMMANDS, command_in
from tests.support.gateways import KEEPGATE, free_port
from tests.support.terminal import cli

# They run until they are stopped, or talk with a person or a program, and print no data.
WITHOUT_DATA = {"serve", "review", "login", "logout", "hook", "bridge", "proxy"}
CALLS = [
    "pending",
    "yes 3fa94c01 9be0127d",
    "yes --all",
    "no 3fa94c01 --reason Wrong",
    "lift 3fa94c01",
    "ls",
    "show 3fa94c01",
    "search ferries",
    "stage -p dev -s knowledge --title Ferries --body Daily",
    "import {folder} -p dev -s knowledge",
    "ledger ls",
    "ledger export --out {folder}/export",
]


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_help_gives_an_example_that_the_command_accepts(words):
    shown = cli({}, *words, "--help").said().partition("Example:")[2]
    examples = [shlex.split(line) for line in shown.splitlines() if line.strip()]
    assert examples
    for example in examples:
        typed = example[example.index("keepgate") + 1 : example.index(">") if ">" in example else None]
        assert tuple(typed[: len(words)]) == words
        command, rest = command_in(typed)
        command.make_context("keepgate", rest)


def test_the_first_help_lists_every_command_once_under_a_heading_and_cuts_no_sentence():
    said = cli({}, "--help").said()
    listed = re.findall(r"^  ([a-z]+)  ", said, re.MULTILINE)

    assert sorted(listed) == sorted(words[0] for words in COMMANDS if len(words) == 1)
    assert said.index("Review and curate:") < said.index("  yes  ") < said.index("Run a gateway:")
    assert "...\n" not in said.partition("Options:")[2]


def test_every_command_that_prints_data_takes_json():
    leaves = {words: command for words, command in COMMANDS.items() if not hasattr(command, "commands")}
    without = {words[0] for words, c in leaves.items() if not any("--json" in p.opts for p in c.params)}
    assert len(leaves) > 15
    assert without <= WITHOUT_DATA


@pytest.mark.parametrize("call", CALLS)
def test_a_command_that_cannot_call_the_gateway_says_why_in_one_line(call, gateway, tmp_path):
    (tmp_path / "ferries.md").write_text("Ferries sail daily.")
    words = [word.format(folder=tmp_path) for word in call.split()]
    settings = {"KEEPGATE_TOKEN": "not-a-token", "KEEPGATE_TENANT": "acme"}

    assert "KEEPGATE_URL" in cli({}, *words).refusal()
    assert "Cannot reach" in cli(settings, *words, KEEPGATE_URL=f"http://127.0.0.1:{free_port()}").refusal()
    assert "token" in cli(settings, *words, KEEPGATE_URL=gateway.url).refusal()


def test_an_unforeseen_error_shows_neither_a_traceback_nor_its_own_words(monkeypatch):
    monkeypatch.setattr("tenants.keyring.new_secret", lambda: {}["a private word"])
    ran = cli({}, "keygen")
    assert (ran.code, ran.err.count("\n")) == (1, 1)
    assert "KeyError" in ran.err and "private" not in ran.err


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run([*KEEPGATE, "keygen"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "keepgate: The system refused: No space left on device.\n")


def test_starting_the_command_loads_nothing_of_the_server():
    probe = "import sys, gateway.cli.main; print({'sqlalchemy', 'starlette', 'alembic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"
