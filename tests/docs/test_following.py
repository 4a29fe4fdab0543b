"""Each page's plain `keepgate` commands work in the order that it gives them, on a tenant of its own."""

import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.docs.test_pages import PAGES, shell_lines
from tests.support.companies import WALLS
from tests.support.gateways import until
from tests.support.terminal import at_terminal, cli, write_files

pytestmark = pytest.mark.long

# These need a browser, a client, an operator's settings, another program or another machine.
ELSEWHERE = re.compile(
    r"://|--git |\./vault|--store langgraph|^keepgate (local|login|mount|proxy|review|attack run|tenant purge"
    r"|serve|migrate|apply|reindex|backup|restore)\b"
)
HANDLES = ("3fa94c01", "9be0127d", "5d20aa17")
# The state in which a command wants the notes that it names, where an earlier line does not leave them so.
WANTS = {"show": "waiting", "clear": "held", "propose": "personal", "forget": "kept", "subject": "kept"}


def plain_lines(page):
    return [line for line in shell_lines(page) if line.startswith("keepgate ") and not ELSEWHERE.search(line)]


class Reader:
    """Someone with every right, in a tenant whose walls its admins own, where Dana's agent has worked."""

    def __init__(self, acme):
        for owned in WALLS.keys() - {"admins"}:
            del acme.config[owned]
        acme.configure()
        self.person = acme.person("pat")
        cli(self.person, "tenant", "set", "auditors.groups=platform", "privacy.groups=platform").said()
        for name, stores in (("dev", "knowledge,decisions"), ("ops", "playbooks")):
            cli(self.person, "partition", "set", name, "--stores", stores).said()
        rights = ["--write", "dev,ops", "--keep", "dev,ops"]
        cli(self.person, "team", "set", "backend", "--groups", "backend,platform", *rights).said()
        self.agent = acme.agent(token=acme.token("dana", email="dana@example.com"), agent="claude-code")
        self.own, self.made = acme.agent("pat"), 0
        self.swaps = dict.fromkeys(("31 March 2026", "2026-03-01 14:30"), f"{datetime.now(UTC):%Y-%m-%d}")
        self.name_notes("kept")

    def name_notes(self, state):
        for handle in HANDLES:
            self.made += 1
            words = (f"Retry backoff {self.made}", f"Client {self.made} waits, and then it retries.")
            if state == "personal":
                staged = self.own.stage(*words, partition="personal", store="notes")["staged"]
            else:
                staged = self.agent.stage(*words, **{"taint": ["web"]} if state == "held" else {})["staged"]
            if state in ("kept", "personal"):
                self.person.yes(staged)
            self.swaps[handle] = staged[-8:]

    def type(self, line):
        if state := WANTS.get(line.split()[1]):
            self.name_notes(state)
        if "ledger checkpoint" in line:
            # A new tenant has none for its first half minute.
            until(lambda: cli(self.person, "ledger", "checkpoint").code == 0, seconds=120)
        for example, real in self.swaps.items():
            line = re.sub(rf"(?<!\w){example}\b", real, line)
        _, *words = shlex.split(line, comments=True)
        file = words[-2:] if words[-2:-1] == [">"] else []
        ran = cli(self.person, *words[: len(words) - len(file)])
        code, said = ran.code, ran.out + ran.err
        if "no terminal to ask at" in said:
            code, said = at_terminal(self.person, *words, typed="y\n")
        if file:
            Path(file[1]).write_text(ran.out, encoding="utf-8")
        if words[0] == "dream":
            self.swaps["run_3fa94c01d2e7"] = said.split()[0]
        expected = re.search(r"# exits (\d)", line)
        assert code == (int(expected[1]) if expected else 0), f"{line}\n{said}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.parent.name != "reference" and plain_lines(page)],
    ids=lambda p: p.name,
)
def test_a_reader_who_types_a_pages_commands_in_order_is_not_refused(page, acme, tmp_path, monkeypatch):
    files = {"runbooks/disk.md": "# Disk full\n\nRotate the logs.", "CLAUDE.md": "Test before each commit."}
    monkeypatch.chdir(write_files(tmp_path, files))
    reader = Reader(acme)

    for line in plain_lines(page):
        reader.type(line)
