import os
import pty
import select
import subprocess
import sys
import termios
from itertools import chain

from tests.support.gateways import KEEPGATE, clean_environment, until
from tests.support.terminal import cli


def sit(person, script, **settings):
    """Type each answer once its cue is on the screen, as a person would. Returns the whole screen."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = clean_environment(**person.env, **settings)
    with subprocess.Popen([*KEEPGATE, "review"], env=environment, **streams) as process:
        screen, read = b"", 0
        for cue, answer in chain(script, [("\0", "")]):
            while (at := screen.find(cue.encode(), read)) < 0 and process.poll() is None:
                if select.select([ours], [], [], 0.1)[0]:
                    screen += os.read(ours, 65_536)
            read = at + len(cue.encode())
            if len(answer) == 1 and process.poll() is None:
                # One key is read only once the terminal is raw, and what was typed before is discarded.
                until(lambda: not termios.tcgetattr(theirs)[3] & termios.ICANON)
            os.write(ours, answer.encode())
        while select.select([ours], [], [], 0)[0]:
            screen += os.read(ours, 65_536)
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0, screen
    return screen.decode()


def test_a_keeper_clears_the_queue_one_key_at_a_time(acme, tmp_path):
    dana, lee = acme.agent(), acme.person("lee")
    old = dana.remember("Deploy day", "We deploy on Tuesdays.")
    ids = [
        dana.stage("Deploy day", "We deploy on Fridays.", supersedes=old, impact="security")["staged"],
        dana.stage("Wrong \x1b[2J", impact="money")["staged"],
        dana.stage("Typo", "Teh cache is warm.", impact="correctness")["staged"],
        dana.stage("From the web", impact="process", provenance={"source": "https://example.org"})["staged"],
        dana.stage("Misfiled")["staged"],
    ]
    editor = tmp_path / "editor.py"
    editor.write_text(
        "import sys, pathlib\nf = "
        "pathlib.Path(sys.argv[1])\nf.write_text(f.read_text().replace('Teh', 'The'))"
    )
    keys = "[q] quit"
    script = [
        (keys, "y"),
        (keys, "n"),
        ("Why?", "It is not so.\n"),
        (keys, "e"),
        (keys, "y"),
        ("Release", "n\n"),
        (keys, "f"),
    ]
    script += [(keys, "m"), ("To which", "dev/decisions\n"), (keys, "s")]

    screen = sit(lee, script, VISUAL=f"{sys.executable} {editor}")

    notes = [lee.get(f"/notes/{id_}") for id_ in ids]
    assert [note["status"] for note in notes] == ["kept", "dropped", "archived", "held", "staged"]
    assert (notes[1]["reason"], notes[4]["store"]) == ("It is not so.", "decisions")
    assert lee.get(f"/notes/{notes[2]['superseded_by']}")["body"] == "The cache is warm."
    assert "- We deploy on Tuesdays." in screen and "\x1b[2J" not in screen
    assert "1 kept, 1 dropped, 1 edited, 1 flagged, 1 skipped." in screen


def test_review_needs_a_terminal(acme):
    assert "needs a terminal" in cli(acme.person(), "review").refusal()


def test_a_note_that_was_moved_to_another_partition_takes_a_yes_there(acme):
    kim, staged = acme.person("kim", ["backend", "sre"]), acme.agent().stage()["staged"]
    keys = "[q] quit"

    sit(kim, [(keys, "m"), ("To which", "shared/tickets\n"), (keys, "y"), (keys, "q")])

    note = kim.get(f"/notes/{staged}")
    assert (note["status"], note["partition"]) == ("kept", "shared")


def test_a_note_that_leaves_the_keepers_reach_meanwhile_is_passed_over(acme):
    dana, lee, kim = acme.agent(), acme.person("lee"), acme.person("kim", ["backend", "sre"])
    _, gone, last = (dana.stage(impact=impact)["staged"] for impact in ("security", "money", "info"))
    keys = "[q] quit"

    def script():
        yield keys, ""
        kim.post("/moves", notes=[gone], partition="ops", store="knowledge")
        yield "", "s"
        yield keys, "y"

    assert "1 skipped, 1 kept." in sit(lee, script())
    assert lee.get(f"/notes/{last}")["status"] == "kept"
