"""Each reader on files that people edited or damaged. tests/gateway/cli has the real programs' stores."""

import json
import random
import zipfile

import pytest

from tenants.errors import Invalid
from tenants.importers.entries import Entry, Failed, Skipped
from tenants.importers.formats import recognise
from tests.support.terminal import write_files

BLOCK = "<!-- keepgate:begin (written by `keepgate mount`) -->\nCall bootpack.\n<!-- keepgate:end -->\n"
ENTITY = '{"type":"entity","name":"Api","entityType":"service","observations":["Speaks\u2028JSON"]}'
RELATION = '{"type":"relation","from":"Api","to":"Db","relationType":"reads"}'


def read(path, expected, named=None):
    kind = recognise(path, named)
    assert kind.name == expected
    found = kind.read(path)
    reads = list(found.reads)
    assert len(reads) == found.count
    return ([each for each in reads if isinstance(each, sort)] for sort in (Entry, Skipped, Failed))


def files_of(reads):
    return [each.file for each in reads]


def magnemo(folder, notes, ledger=""):
    def text(name, body=None, **fields):
        fields = {"title": name, "status": "canonical", "partition": "dev", "store": "debt"} | fields
        header = "".join(f"{key}: {value}\n" for key, value in fields.items())
        return f"---\n{header}---\n\n# {fields['title']}\n\n{body or name}\n"

    files = {f"{name}.md": text(name.rpartition("/")[2], **fields) for name, fields in notes.items()}
    return write_files(folder, files | {"_ledger/trust_ledger.jsonl": ledger})


def test_obsidian_gives_names_tags_and_aliases_and_keeps_comments_and_templates_back(tmp_path):
    note = (
        "---\naliases: [Pager, Rota]\ntags: [ops]\n---\n# Week\n\nAsk [[Sam#Phone]] #team/sre #12 #charter"
        " %%he is slow%%\n\n```c\n#include <a.h> // 5 %% 2 %% 1\n```\nSee `#code` and a.com/#anchor."
    )
    files = {".obsidian/templates.json": '{"folder": "Forms/"}', "Forms/Daily.md": "{{date}}"}
    files |= {"on-call.md": note, "Untitled.md": "", ".trash/old.md": "Gone."}
    files |= {"map.excalidraw.md": "---\nexcalidraw-plugin: parsed\n---\n{}"}
    [entry], skipped, failed = read(write_files(tmp_path, files), "obsidian")
    document = entry.document
    assert (document.title, document.tags) == ("on-call", ("ops", "team/sre"))
    assert document.summary == "Also called Pager, Rota."
    assert document.parts == (note.partition("\n---\n")[2].replace("%%he is slow%%", ""),)
    assert (files_of(skipped), failed) == (["Forms/Daily.md", "Untitled.md", "map.excalidraw.md"], [])


def test_only_a_rule_that_always_applies_is_a_directive(tmp_path):
    files = {
        "CLAUDE.md": f"# House rules\n\n{BLOCK}Use uv.",
        "GEMINI.md": f"# House rules\n\nUse uv.\n\n{BLOCK}",
        "AGENTS.md": "@CLAUDE.md\n",
        "CLAUDE.local.md": "My sandbox is on port 9.",
        "web/CLAUDE.md": "Use pnpm.",
        ".cursorrules": "No globals.",
        ".cursor/rules/keepgate.mdc": f"---\nalwaysApply: true\n---\n{BLOCK}",
        ".cursor/rules/all.mdc": "---\nglobs: *.py\nalwaysApply: true\n---\nBe brief.",
        ".cursor/rules/asked.mdc": "---\ndescription: SQL\nglobs:\nalwaysApply: false\n---\nExpand first.",
        ".cursor/rules/ts.mdc": "---\nglobs: *.ts,*.tsx\n---\nNo any.",
        ".claude/rules/sql.md": '---\npaths:\n  - "db/**"\n---\nName columns.',
        ".claude/commands/ship.md": "Ship it.",
        ".github/instructions/go.instructions.md": '---\napplyTo: "**"\n---\nWrap errors.',
        ".windsurf/rules/rare.md": "---\ntrigger: manual\n---\nProfile first.",
        ".windsurf/rules/ever.md": "---\ntrigger: Always_On\nglobs: *.go\n---\nTest first.",
        ".github/instructions/asked.instructions.md": "Draw it first.",
        "api/.claude/CLAUDE.md": "Use ruff.",
        "api/.cursor/rules/all.mdc": "---\nalwaysApply: true\n---\nBe async.",
        "api/.cursor/rules/sql.mdc": "---\nglobs: *.sql\n---\nNo stars.",
    }
    entries, skipped, _ = read(write_files(tmp_path, files), "rules")
    assert {each.document.parts[0]: "directive" in each.document.tags for each in entries} == {
        "# House rules\n\nUse uv.": True,
        "No globals.": True,
        "Be brief.": True,
        "Wrap errors.": True,
        "Test first.": True,
        "Draw it first.": False,
        "Applies to: `api/**`\n\nUse ruff.": False,
        "Applies to: `api/**`\n\nBe async.": False,
        "Applies to: `*.sql` in `api/`\n\nNo stars.": False,
        "Expand first.": False,
        "Profile first.": False,
        "Applies to: `web/**`\n\nUse pnpm.": False,
        "Applies to: `*.ts,*.tsx`\n\nNo any.": False,
        "Applies to: `db/**`\n\nName columns.": False,
    }
    assert files_of(skipped) == [".cursor/rules/keepgate.mdc", "AGENTS.md", "CLAUDE.local.md", "GEMINI.md"]
    assert "Go" in {each.document.title for each in entries}


@pytest.mark.parametrize(
    "typed", [str.upper, "{}.".format, lambda word: chr(ord(word[0]) + 0xFEE0) + word[1:]]
)
def test_a_keyword_counts_in_any_case_or_width_and_with_a_full_stop(tmp_path, typed):
    header = f"role: {typed('steering')}\nkind: {typed('fact')}\nreview_status: {typed('dropped')}"
    [entry], _, _ = read(
        write_files(tmp_path, {".ai-memory/a.md": f"---\n{header}\n---\nHi."}), "memory-fabric"
    )
    assert (entry.document.tags, entry.document.kind, entry.was) == (("directive",), "fact", "dropped")

    memories = [{"memory": "\x1b[32mPasses\x1b[0m"}, {"memory": "Gone", "state": typed("deleted")}]
    [entry], [_], _ = read(write_files(tmp_path, {"m.json": json.dumps(memories)}) / "m.json", "mem0")
    assert entry.document.title == "Passes"


def test_rules_among_other_markdown_stay_plain_notes_and_a_web_site_is_no_basic_memory(tmp_path):
    page = "---\ntitle: About\ntype: page\npermalink: /about/\n---\nWe are #1."
    files = {"about.md": page, "AGENTS.md": BLOCK, "CLAUDE.md": f"Use uv.\n{BLOCK}"}
    entries, skipped, _ = read(write_files(tmp_path, files), "markdown")
    assert [(each.document.parts, each.document.tags) for each in entries] == [
        (("Use uv.",), ()),
        (("We are #1.",), ()),
    ]
    assert files_of(skipped) == ["AGENTS.md"]


def test_a_damaged_magnemo_file_fails_alone_and_a_stale_copy_gives_way(tmp_path):
    notes = {
        "dev/debt/kept": {"taint": "sentinel:injection:override"},
        "_staging/kept": {"status": "staged"},
        "_staging/unreviewed": {},
        "_staging/report": {"status": "receipt"},
        "dev/debt/odd": {"status": "blessed"},
    }
    folder = magnemo(tmp_path, notes, '{"subject": "kept", "actor": "sam"}\n{"subject": "ke')
    write_files(folder, {"dev/debt/loose.md": "No front matter.", "_index/map.md": "Generated."})
    entries, skipped, failed = read(folder, "magnemo")
    assert {each.document.title: each.was for each in entries} == {
        "kept": None,
        "report": "archived",
        "unreviewed": "waiting",
        "MAGNEMO ledger of dev/debt, entries 1 to 1": "archived",
    }
    assert "injection" in entries[0].document.taint
    assert files_of(skipped) == ["_index/map.md", "_staging/kept.md"]
    assert files_of(failed) == ["dev/debt/loose.md", "dev/debt/odd.md", "_ledger/trust_ledger.jsonl"]
    assert "line 2" in failed[-1].reason


@pytest.mark.parametrize("seed", range(10))
def test_every_magnemo_note_comes_once_and_after_the_one_it_replaces_even_in_a_cycle(tmp_path, seed):
    chance = random.Random(seed)
    states = ("canonical", "archived", "archived", "staged", "rejected")
    notes = {
        f"dev/debt/n{number}": {"status": chance.choice(states), "supersedes": f"n{chance.randrange(14)}"}
        for number in range(12)
    }
    entries, _, _ = read(magnemo(tmp_path, notes), "magnemo")
    order = files_of(entries)
    assert sorted(order) == sorted(f"{name}.md" for name in notes)
    assert all(order.index(each.replaces.file) < order.index(each.file) for each in entries if each.replaces)
    assert all((each.was is None) == (notes[each.file[:-3]]["status"] == "canonical") for each in entries)


def test_a_magnemo_edit_that_changes_nothing_is_not_closed_with_its_twin(tmp_path):
    same = {"title": "Same", "body": "Same text."}
    notes = {"dev/debt/a": same | {"status": "archived"}, "dev/debt/b": same | {"supersedes": "a"}}
    entries, _, _ = read(magnemo(tmp_path, notes), "magnemo")
    assert [(each.was, each.replaces) for each in entries] == [("archived", None), (None, None)]


def test_a_graph_reads_alike_as_lines_or_as_its_tool_gives_it(tmp_path):
    whole = json.dumps({"entities": [json.loads(ENTITY)], "relations": [json.loads(RELATION)]}, indent=1)
    write_files(tmp_path, {"memory.json": f"\n{RELATION}\n\n{ENTITY}\n{ENTITY}", "graph.json": whole})
    for name in ("memory.json", "graph.json"):
        [entry], _, [] = read(tmp_path / name, "mcp-memory")
        assert entry.document.parts == (
            "Api (service)\n\n- Speaks\u2028JSON\n\n## Relations\n\n- Api reads [[Db]]",
        )


def test_a_broken_entity_is_named_by_line_and_its_relations_do_not_stand_in_for_it(tmp_path):
    lines = [ENTITY.replace("Api", "Db"), ENTITY[:30], RELATION, '{"type": "entity"}']
    entries, _, failed = read(write_files(tmp_path, {"m.jsonl": "\n".join(lines)}) / "m.jsonl", "mcp-memory")
    assert [each.document.title for each in entries] == ["Db"]
    assert [each.reason[:15] for each in failed] == ["m.jsonl: line 2", "m.jsonl: line 4"]


def test_mem0_memories_read_alike_in_a_page_a_list_or_lines(tmp_path):
    memories = [
        {"id": "1", "memory": "Likes tea\x00\ud83d", "categories": ["food"]},
        {"id": "2"},
        {"memory": " "},
    ]
    files = {"a.json": json.dumps({"results": memories}), "b.json": json.dumps(memories, indent=2)}
    write_files(tmp_path, files | {"c.jsonl": "\n".join(map(json.dumps, memories))})
    for name in ("a.json", "b.json", "c.jsonl"):
        [entry], [_], [failed] = read(tmp_path / name, "mem0")
        assert (entry.path, entry.document.parts) == ("mem0/1", ("Likes tea\ufffd\ufffd",))
        assert entry.document.tags == ("category:food",) and "record 2" in failed.reason


def test_an_openmemory_backup_keeps_states_and_leaves_out_what_was_deleted(tmp_path):
    states = ("active", "paused", "archived", "deleted")
    memories = [{"id": each, "content": each, "state": each, "category_ids": ["c"]} for each in states]
    tables = {"user": {"user_id": "sam"}, "categories": [{"id": "c", "name": "work"}], "memories": memories}
    with zipfile.ZipFile(tmp_path / "backup.zip", "w") as archive:
        archive.writestr("memories.json", json.dumps(tables))
    entries, [_], [] = read(tmp_path / "backup.zip", "mem0")
    assert [each.was for each in entries] == [None, "waiting", "archived"]
    assert entries[0].document.tags == ("user:sam", "category:work")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{\n "results": [\n  {"memory": "a"},\n  {"memory": "b"},\n  {"memory": "c"},\n  {"memo', "line 6"),
        ('{"results": ' + "[" * 100_000, "nested too deeply"),
        ('{"name": "left-pad"}', "--from markdown"),
        ("", "--from markdown"),
    ],
    ids=["cut short", "deep", "other JSON", "empty"],
)
def test_json_that_is_no_export_is_refused_whole(tmp_path, text, said):
    with pytest.raises(Invalid, match=said):
        read(write_files(tmp_path, {"export.json": text}) / "export.json", "mem0")


@pytest.mark.parametrize("named", ["mem0", "mcp-memory"])
def test_no_shape_of_record_crashes_a_reader(tmp_path, named):
    chance = random.Random(7)
    keys = "id memory content metadata categories expiration_date state user_id results memories user name"
    keys += " observations entityType from to relationType entities relations category_ids"

    def value(depth):
        plain = [None, True, 1.5, "", "text", "\ud800", "x" * 3000]
        if not depth or chance.random() < 0.6:
            return chance.choice(plain)
        return record(depth - 1) if chance.random() < 0.4 else [value(depth - 1), value(depth - 1)]

    def record(depth):
        return {key: value(depth) for key in chance.sample(keys.split(), 12)}

    write_files(tmp_path, {"m.jsonl": "\n".join(json.dumps(record(2)) for _ in range(300))})
    entries, _, failed = read(tmp_path / "m.jsonl", named, named)
    assert entries and failed
    assert all(each.document.title.encode() and each.document.parts[0].encode() for each in entries)
