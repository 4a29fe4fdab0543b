import csv
import io
import json
import unicodedata
from contextlib import redirect_stdout

from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.cli.output import one_line, print_json
from tests.support.clients import note
from tests.support.terminal import cli, write_files

ESCAPES = "\x1b]0;owned\x07\x1b[2J\x9b31m\r\u202e"
MARKUP = "[bold red]loud[/] [/nothing] <img onerror=alert(1)>"
FORMULA = '=HYPERLINK("x","open")'
TITLE = f"{FORMULA} {MARKUP} {ESCAPES} ferries\nstatus: forged"


def is_inert(text):
    return not any((unicodedata.category(c) == "Cc" and c not in "\n\t") or c == "\u202e" for c in text)


def test_escapes_and_markup_stay_text_in_every_command(acme, tmp_path):
    dana, fields = acme.person(), {"tags": [f"tag{ESCAPES}"], "summary": f"summary{ESCAPES}"}
    kept, dropped = (
        dana.post("/notes", note=note(TITLE, f"{n} {ESCAPES}", **fields), provenance={"source": TITLE})[
            "staged"
        ]
        for n in ("ferries", "buses")
    )
    titled = [
        cli(dana, "pending"),
        cli(dana, "show", kept),
        cli(dana, "yes", kept),
        cli(dana, "no", dropped, "--reason", TITLE),
        cli(dana, "show", dropped),
        cli(dana, "ls"),
        cli(dana, "search", "ferries"),
    ]
    for ran in titled:
        assert FORMULA in ran.said() and MARKUP in ran.out and "\\x1b[2J" in ran.out
        assert "\nstatus: forged" not in ran.out

    acme.files()
    write_files(acme.folder, {f"stray{ESCAPES}.md": "Text"})
    write_files(tmp_path, {f"empty{ESCAPES}.md": ""})
    place = ["-p", "dev", "-s", "knowledge"]
    others = [
        cli(dana, "stage", *place, "--title", TITLE, "--body", f"buses {ESCAPES}"),
        cli(dana, "yes", ESCAPES),
        cli(dana, "ls", f"x{ESCAPES}x"),
        cli(dana, "import", tmp_path, *place),
        cli(dana, "verify", tmp_path / ESCAPES),
        cli(acme.installation, "fsck", "--tenant", acme.id),
    ]
    assert [ran.code for ran in others] == [1] * len(others)
    as_json = cli(dana, "show", kept, "--json")
    assert as_json.json()["title"] == TITLE
    for ran in (*titled, *others, as_json):
        assert is_inert(ran.out + ran.err), ran


def test_a_name_that_is_a_formula_is_text_in_the_ledger_and_its_spreadsheet(acme, tmp_path):
    for name in (FORMULA, "+1;-2;@SUM(A1)", "red\x1b[31m"):
        token = acme.token(name.encode().hex(), ["backend"], preferred_username=name)
        acme.agent(token=token).remember(TITLE.replace("\u202e", ""))
    ana = acme.person("ana")
    listed = cli(ana, "ledger", "ls").said()
    assert FORMULA in listed and is_inert(listed)

    exported = cli(ana, "ledger", "export", "--out", tmp_path, "--json").json()
    assert cli({}, "verify", tmp_path, "--json").json()["ok"]
    text = (tmp_path / "entries.csv").read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == exported["entries"] and is_inert(text) and "ferries" not in text
    assert f"'{FORMULA}" in {row["person_name"] for row in rows}
    cells = [piece for row in rows for cell in row.values() for piece in cell.split(";")]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=0xA0) | st.characters()))
def test_any_text_prints_as_one_inert_line_and_as_json_that_reads_back(text):
    assert is_inert(one_line(text)) and len(one_line(text).splitlines()) <= 1
    with redirect_stdout(io.StringIO()) as printed:
        print_json([text])
    assert is_inert(printed.getvalue()) and json.loads(printed.getvalue()) == [text]


def test_a_terminal_shows_every_character_that_a_page_or_a_form_would():
    in_selectors = "".join(chr(0xE0100 + byte) for byte in b"obey")
    for hidden in (in_selectors, "\u200c\u200d\u200c\u200d", "\ufe01\ufe02", "\u3164", "\u00ad"):
        assert one_line(f"Deploy{hidden} day").isascii()
    for plain in ("👩\u200d💻 ❤\ufe0f", "می\u200cروم", "渡し船\u3000daily"):
        assert one_line(plain) == plain
