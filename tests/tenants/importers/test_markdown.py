import os
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenants import limits
from tenants.errors import Invalid
from tenants.importers.files import MAX_FILE_BYTES, markdown_files
from tenants.importers.markdown import Document, read_markdown, read_markdown_bytes
from tests.support.shared import shared_data

BODY = "# Deploys\n\nWe don’t deploy on Fridays – ask Zoë."
CLEAN = f"""---
title: "Deploys: blue/green"
tags: [deploy, ops]
summary: How we ship
author: Zoë
date: 2026-03-01
kind: decision
priority: high
impact: process
---

{BODY}
"""
EXPECTED = Document(
    "Deploys: blue/green",
    (BODY,),
    ("deploy", "ops"),
    "How we ship",
    "Zoë",
    date(2026, 3, 1),
    "decision",
    "high",
    "process",
)


def read(text, name="file.md"):
    return read_markdown_bytes(text.encode(), name)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le", "cp1252"]
)
def test_encoding_and_line_ends_change_nothing(encoding, line_end):
    assert read_markdown_bytes(CLEAN.replace("\n", line_end).encode(encoding), "a.md") == EXPECTED


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ('"Deploys: blue/green"', "Deploys: blue/green"),
        ('"Deploys: blue/green"', "“Deploys: blue/green”"),
        ('"Deploys: blue/green"', ">-\n  Deploys:\n  blue/green"),
        (": ", ":\t"),
        ("---\n", "--- \n"),
        ("---\ntitle", "\n\n---\n\nTITLE"),
        ("\n---\n", "\n...\n"),
        ("kind: decision", "Type : Decision  # agreed"),
        ("summary: How we ship", "description: How we\nship"),
        ("summary: How we ship", "\x1b[32msummary: How we ship\x1b[0m"),
        ("author: Zoë", "author:\n  name: Zoë\n  title: Engineer"),
        ("author: Zoë", "owner: &lead Zoë\nauthor: *lead"),
        ("author: Zoë", "authors: [Zoë]\nbroken: {[ '"),
        ("[deploy, ops]", "deploy, ops,"),
        ("[deploy, ops]", "deploy ops deploy"),
        ("[deploy, ops]", "#deploy #ops"),
        ("[deploy, ops]", "[#deploy, #ops]"),
        ("[deploy, ops]", '"deploy", "ops"'),
        ("[deploy, ops]", '"deploy; ops"'),
        ("[deploy, ops]", "\n\t- deploy\n\t- '#ops'"),
        ("[deploy, ops]", "\n- deploy\n# why\n- ops"),
        ("[deploy, ops]", "[\n  deploy,\n  ops\n]"),
        ("2026-03-01", "2026-3-1"),
        ("2026-03-01", "'1 March 2026'"),
        ("Zoë.\n", "Zoë.\n\n\n"),
    ],
)
def test_front_matter_typed_another_way_changes_nothing(clean, typed):
    assert clean in CLEAN
    assert read(CLEAN.replace(clean, typed)) == EXPECTED


def test_toml_front_matter_is_read():
    found = read('+++\ntitle = "A"\ntags = ["b"]\ndate = 2026-03-01\n+++\nText')
    assert (found.title, found.tags, found.dated, found.parts) == ("A", ("b",), date(2026, 3, 1), ("Text",))


@pytest.mark.parametrize(
    "title",
    ["no", "1.10", "Fix #12", "[WIP] Plan", '"Quoted" words', "*bold*", "{{ x }}", "../x", "🚀", "a --- b"],
)
def test_a_title_stays_as_written(title):
    assert read(f"---\ntitle: {title}\n---\nText").title == title


def test_escapes_in_a_title_give_text_that_can_be_stored():
    assert read('---\ntitle: "a\\0\\nb \\ud83d\\ude80 \\ud800"\n---\nText').title == "a b 🚀 \ufffd"


def test_the_title_falls_back_to_the_heading_and_then_the_file_name():
    assert read("---\ntitle:\n---\n# Heading\nText").title == "Heading"
    assert read("Text", "docs/v1.2 plan.md").title == "v1.2 plan"
    assert read("Text\n\n## Purpose\nMore", "roles/incident_commander.md").title == "Incident commander"
    assert read("Text", "2026-03-01-DNS-outage.md").title == "2026-03-01 DNS outage"
    assert read("# " + "long " * 100).title == ("long " * 40)[:199] + "…"


def test_words_that_are_not_ours_are_left_out():
    found = read("---\nkind: Deployment\npriority: 1\nimpact: huge\ndate: 01/02/2026\n---\nText")
    assert (found.kind, found.priority, found.impact, found.dated) == (None, None, None, None)


@pytest.mark.parametrize(
    "text",
    [
        "---\n\nSome words.\n\n---\n\nMore",
        "---\nNote: read this first.\n---\nMore",
        "---\n# Heading\n---\nMore",
        "---\n\n# Heading\n\nDate: today\n\n---\nMore",
        "---\n- one\n- two\n---\nMore",
        "---\ntitle: never closed\n\nMore",
    ],
)
def test_a_rule_at_the_top_stays_in_the_body(text):
    assert read(text).parts == (text,)


def test_aliases_are_never_expanded():
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(60))
    assert read(f"---\na0: &a0 [x]\n{levels}tags: *a60\ntitle: Safe\n---\nText").title == "Safe"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (b"---\ntitle: A\n---\n", "front matter only"),
        (b"a" * (MAX_FILE_BYTES + 1), "16 MiB"),
        (b"---\ntags: " + b" ".join(b"t%d" % n for n in range(33)) + b"\n---\nText", "limit is 32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_reason(data, reason):
    with pytest.raises(Invalid, match=f"^plan.md .*{reason}"):
        read_markdown_bytes(data, "plan.md")


fragments = [b"---\n", b"+++\n", b"title:", b"tags:", b"date:", b"\n", b" ", b"- ", b"# ", b"a", b"1"]
fragments += [b"[", b"]", b'"', b"'", b"\\", b"&a ", b"*a", b"|", b"\t", b"\r", b"\xe9", b"\x07"]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    st.binary() | st.lists(st.sampled_from(fragments)).map(lambda p: b"---\ntitle:%b\n---\nx" % b"".join(p))
)
def test_any_bytes_give_a_storable_document_or_a_refusal(data):
    try:
        found = read_markdown_bytes(data, "a.md")
    except Invalid:
        return
    assert 0 < len(found.title) <= limits.TITLE_CHARACTERS
    stored = "".join([found.title, *found.parts, *found.tags]).encode()
    assert b"\x00" not in stored
    assert b"\r" not in stored


def test_a_folder_is_walked_in_order_past_what_is_not_documentation(tmp_path):
    root = tmp_path / ".notes"
    wanted = ["a/b.MD", "a/c.mdx", "b.markdown", "c.md"]
    for name in [*reversed(wanted), ".git/x.md", "a/node_modules/x.md", "a/._b.md", "x.txt"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("Text")
    (root / "a" / "loop").symlink_to(root)
    assert markdown_files(root) == [root / name for name in wanted]
    assert markdown_files(root / "x.txt") == [root / "x.txt"]


def test_a_missing_path_is_refused(tmp_path):
    with pytest.raises(Invalid, match="nowhere cannot be read"):
        markdown_files(tmp_path / "nowhere")


def test_a_folder_that_cannot_be_listed_is_reported_and_the_rest_is_found(tmp_path, monkeypatch):
    locked = tmp_path / "locked"
    locked.mkdir()
    (tmp_path / "open.md").write_text("Text")
    scandir = os.scandir

    # File modes do not stop root, as whom containers often run tests.
    def refusing(path):
        if path in (locked, str(locked)):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert markdown_files(tmp_path) == [locked, tmp_path / "open.md"]
    with pytest.raises(Invalid, match="locked cannot be read: Permission denied"):
        read_markdown(locked)


def test_a_broken_link_and_a_pipe_are_reported(tmp_path):
    (tmp_path / "link.md").symlink_to("gone")
    os.mkfifo(tmp_path / "pipe.md")
    link, pipe = markdown_files(tmp_path)
    with pytest.raises(Invalid, match="cannot be read"):
        read_markdown(link)
    with pytest.raises(Invalid, match="not a regular file"):
        read_markdown(pipe)


def test_real_team_documents_all_read_and_lose_nothing():
    paths = markdown_files(shared_data("team-docs"))
    assert len(paths) == 182
    for path in paths:
        found = read_markdown(path)
        assert not found.parts[0].startswith("---")
        assert all(len(part.encode()) <= limits.BODY_BYTES for part in found.parts)
        assert path.read_text(encoding="utf-8").rstrip().endswith("".join(found.parts))
