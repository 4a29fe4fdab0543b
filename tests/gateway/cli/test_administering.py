"""The commands of admins, auditors and curating keepers, each as its user would type it."""

from tests.support.gateways import until
from tests.support.oauth import agent_token
from tests.support.terminal import at_terminal, cli


def test_an_admin_builds_walls_from_nothing_and_takes_them_down(company):
    acme = company()
    del acme.config["teams"], acme.config["partitions"]
    acme.configure()
    pat, dana = acme.person("pat"), acme.person("dana")

    cli(pat, "partition", "set", "legal", "--stores", "contracts,advice", "--approval", "chat").said()
    cli(pat, "team", "set", "backend", "--groups", "backend", "--write", "legal").said()
    dana.get("/status")
    preview = cli(pat, "partition", "grant", "legal", "backend", "write,keep", "--dry-run").said()
    cli(pat, "partition", "set", "legal", "--owner-groups", "leads", "--description", "Law").said()
    cli(
        pat, "tenant", "set", "time_zone=Europe/Berlin", "limits.lapse_days=14", "privacy.groups=legal,hr"
    ).said()

    assert "dana gains keep legal" in preview and "dry run" in preview
    assert cli(pat, "team", "ls").said().splitlines()[1].split() == [
        "backend",
        "group",
        "backend",
        "-",
        "legal",
        "-",
        "-",
    ]
    legal = cli(pat, "partition", "ls", "--json").json()["legal"]
    assert (sorted(legal["stores"]), legal["approval"], legal["owners"]["groups"]) == (
        ["advice", "contracts"],
        "chat",
        ["leads"],
    )
    shown = {line.split()[0]: line for line in cli(pat, "tenant", "show").said().splitlines()}
    assert (
        "group legal, group hr" in shown["privacy"]
        and "14" in shown["limits.lapse_days"]
        and "the file" in shown["admins"]
    )
    assert "team backend, in group backend" in cli(pat, "tenant", "reach", "dana").said()
    assert acme.id in cli(dana, "tenant", "ls").said()
    assert "KEY=VALUE" in cli(pat, "tenant", "set", "privacy=legal").refusal()

    assert cli(pat, "team", "rm", "backend").code == 1
    code, screen = at_terminal(pat, "team", "rm", "backend", typed="y\n")
    assert code == 0 and screen.index("dana loses") < screen.index("Remove team backend?")
    assert screen.count("dana loses") == 1
    cli(pat, "partition", "rm", "legal", "--yes").said()
    assert pat.get("/walls")["teams"] == pat.get("/walls")["partitions"] == {}


def test_keys_agents_and_people_are_revoked_only_when_asked_twice(acme):
    # Sign-ins belong to no tenant, so this person appears in no other test.
    drew, pat = acme.person("drew", ["backend"]), acme.person("pat")
    made = cli(drew, "key", "create", "laptop", "--write", "dev", "--expires", "30d")
    assert acme.agent(token=made.out.strip()).call("status")["agent"] == "laptop"
    acme.agent(token=agent_token(acme, "drew", ["backend"], name="Some Client")).call("status")
    [key], [agent] = cli(drew, "key", "ls", "--json").json(), cli(drew, "agents", "--json").json()
    assert "laptop" in cli(pat, "key", "ls").said() and "Some Client" in cli(drew, "agents").said()

    assert "--yes" in cli(drew, "revoke", key["id"]).refusal()
    cli(drew, "revoke", key["id"], "--yes").said()
    cli(drew, "revoke", agent["grant_id"], "--yes").said()
    assert (
        "revoked" in cli(drew, "key", "ls", "--ended").said() and cli(drew, "agents", "--json").json() == []
    )

    assert cli(pat, "revoke", "--person", "drew", "--yes").said() == "drew is suspended.\n"
    until(lambda: cli(drew, "ls").code == 1)
    assert "suspended" in cli(pat, "tenant", "people", "--search", "dre").said()
    cli(pat, "revoke", "--person", "drew", "--undo").said()
    assert cli(drew, "ls").code == 0


def test_a_keeper_compares_flags_moves_and_reads_history(acme):
    dana, lee = acme.agent(), acme.person("lee")
    old = dana.remember("Deploy day", "We deploy on Tuesdays.")
    edit = dana.stage("Deploy \x1b[31mday", "We deploy on Fridays.", supersedes=old)["staged"]

    shown = cli(lee, "diff", edit).said()

    assert shown.splitlines()[1:] == [
        "- title: Deploy day",
        "+ title: Deploy \\x1b[31mday",
        "- We deploy on Tuesdays.",
        "+ We deploy on Fridays.",
    ]
    assert cli(lee, "diff", old, edit).said() == shown
    assert "supersedes none" in cli(lee, "diff", old).refusal()
    assert cli(lee, "flag", edit, "--json").json()["flag"] == 1
    assert "`level`" in cli(lee, "flag", edit, "--level", "nan").refusal()
    assert (
        cli(lee, "move", old, "-p", "dev", "-s", "decisions").said() == f"Moved. mn://dev/decisions/{old}\n"
    )
    assert [line.split()[1] for line in cli(lee, "history", old).said().splitlines()[1:]] == [
        "note.staged",
        "note.kept",
        "note.moved",
    ]


def test_an_auditor_reads_costs_receipts_and_handoffs(acme):
    dana, ana = acme.agent(agent="cursor"), acme.person("ana")
    kept = dana.remember("Deploy day")
    dana.call("retrieve", query="deploy")
    dana.call("handoff", usage=80, trigger="wall")
    rid = cli(acme.person("lee"), "search", "deploy", "--json").json()["rid"]

    assert cli(acme.person("lee"), "outcome", rid, "approved").said() == "Reported. It moved 1 note.\n"
    assert all(
        words in cli(ana, "costs", "--days", "1").said() for words in ("in 2 receipts", "backend", "cursor")
    )
    assert [(r["who"], r["verdict"]) for r in cli(ana, "receipts", "--note", kept, "--json").json()] == [
        ("lee", "approved"),
        ("dana/cursor", None),
    ]
    assert kept[-8:] in cli(ana, "receipts", "--limit", "1").said()
    assert "80%" in cli(ana, "handoffs").said()
    assert "role" in cli(acme.person("dana"), "costs").refusal()


def test_an_admins_next_command_meets_the_walls_that_they_have_just_set(company):
    firm = company()
    del firm.config["partitions"], firm.config["teams"]
    firm.configure()
    admin = firm.person("pat", ["platform", "backend"])
    cli(admin, "partition", "set", "port", "--stores", "piers").said()
    cli(admin, "team", "set", "backend", "--groups", "backend", "--write", "port").said()
    cli(admin, "stage", "-p", "port", "-s", "piers", "--title", "Pier 4", "--body", "It is closed.").said()
