import pytest
from mcp import MCPError

from tenants.directory.config import TenantConfig
from tenants.directory.identity import Identity
from tenants.directory.walls import Walls
from tests.support.companies import WALLS
from tests.support.gateways import until
from tests.support.trust import refresh

LEADS = {"groups": ["leads"]}


def edit(person, expect=200, dry_run=False, **body):
    answer = person.http.patch("/walls", json=body, params={"dry_run": dry_run})
    assert answer.status_code == expect, answer.text
    return answer.json()


@pytest.fixture
def open_acme(company):
    """The file states only the roles. Its admin has built the usual walls by hand."""
    acme = company()
    for section in ("teams", "partitions"):
        del acme.config[section]
    acme.configure()
    until(lambda: acme.person("pat").get("/walls")["teams"] == {})
    edit(acme.person("pat"), partitions=WALLS["partitions"], teams=WALLS["teams"])
    until(lambda: "dev" in acme.person("dana").get("/status")["scope"])
    return acme


@pytest.fixture
def owned(company):
    """The file states everything, and gives `shared` owners."""
    return company(partitions=WALLS["partitions"] | {"shared": {"stores": ["knowledge"], "owners": LEADS}})


def test_a_preview_says_who_gains_and_loses_and_changes_nothing(open_acme):
    pat = open_acme.person("pat")
    open_acme.agent("max").call("status")
    before = len(open_acme.ledger())

    effect = edit(pat, dry_run=True, grants={"ops": {"backend": ["write"]}, "dev": {"backend": ["read"]}})

    lost = ["keep dev", "write dev"]
    assert effect["teams"] == [{"who": "backend", "gains": ["read ops", "write ops"], "loses": lost}]
    assert effect["people"] == [
        {"who": "dana", "gains": ["read ops", "write ops"], "loses": lost},
        {"who": "max", "gains": [], "loses": lost},
    ]
    assert not effect["saved"] and len(open_acme.ledger()) == before
    assert pat.get("/walls")["version"] == effect["version"]


def test_a_saved_change_holds_on_an_open_connection_and_names_its_maker(open_acme):
    dana = open_acme.agent()
    dana.remember("Deploy day")

    edit(open_acme.person("pat"), grants={"dev": {"backend": []}})

    until(lambda: dana.found("deploy") == [], seconds=5)
    assert open_acme.ledger(action="team.set")[-1]["names"]["person"] == "pat"


def test_a_change_made_from_an_old_view_is_refused(open_acme):
    pat = open_acme.person("pat")
    seen = pat.get("/walls")["version"]
    edit(pat, version=seen, partitions={"dev": {"approval": "verified"}})

    assert "changed since" in edit(pat, 409, version=seen, teams={"interns": None})["detail"]
    assert edit(pat, partitions={"dev": {"approval": "verified"}})["saved"] is False


def test_an_admin_who_lets_themselves_read_is_flagged_to_auditors(open_acme):
    pat = open_acme.person("pat")
    edit(pat, grants={"ops": {"backend": "read"}})
    assert open_acme.ledger(action="wall.self_granted") == []

    assert edit(pat, teams={"me": {"people": ["pat"], "read": ["ops"]}})["self_granted"] == ["ops"]

    [flagged] = open_acme.ledger(action="wall.self_granted")
    assert (flagged["names"]["person"], flagged["names"]["partition"]) == ("pat", "ops")


def test_a_partition_that_holds_memory_cannot_be_removed_and_an_empty_one_takes_its_grants_along(open_acme):
    pat = open_acme.person("pat")
    open_acme.agent().remember()

    assert "still holds Memory" in edit(pat, 409, partitions={"dev": None})["detail"]
    edit(pat, partitions={"ops": None})
    edit(pat, partitions={"ops": {}})

    assert pat.get("/walls")["teams"]["sre"]["keep"] == ["shared"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"partitions": {"Dev Team": {}}}, "lower-case"),
        ({"partitions": {"personal": {}}}, "reserved"),
        ({"partitions": {"dev": {"approval": "anyone"}}}, "`approval`"),
        ({"partitions": {"dev": {"stores": ["../x"]}}}, "folder name"),
        ({"teams": {"x": {"read": ["nowhere"]}}}, "no partition `nowhere`"),
        ({"teams": {"x": {"groups": ["a"], "provider": "other"}}}, "`provider`"),
        ({"teams": {"x": {"colour": "red"}}}, "`colour`"),
        ({"teams": {"x": {"groups": ["a\x00"]}}}, "NUL"),
        ({"teams": {"x": {"webhook": "https://[x/y"}}}, "`webhook`"),
        ({"grants": {"dev": {"nobody": ["read"]}}}, "no team `nobody`"),
        ({"settings": {"members": []}}, "not a setting"),
        ({"settings": {"limits": {"notes": 0}}}, "`limits.notes`"),
    ],
)
def test_a_bad_change_is_refused_with_its_cause(open_acme, body, words):
    answer = open_acme.person("pat").http.patch("/walls", json=body)
    assert answer.status_code in (400, 404) and words in answer.json()["detail"]


def test_what_the_file_states_is_read_only_and_what_it_leaves_out_is_not(company):
    acme = company(limits={"notes": 500})
    pat = acme.person("pat")
    stated = [
        {"teams": {"new": {}}},
        {"teams": {"sre": None}},
        {"teams": {"interns": {"keep": ["dev"]}}},
        {"grants": {"dev": {"backend": ["read"]}}},
        {"grants": {"ops": {"backend": ["read"]}}},
        {"partitions": {"new": {}}},
        {"partitions": {"dev": {"approval": "verified"}}},
        {"settings": {"admins": {"groups": ["backend"]}}},
        {"settings": {"limits": {"notes": 9}}},
    ]
    for body in stated:
        assert "configuration file" in edit(pat, 403, **body)["detail"]

    edit(
        pat,
        partitions={"shared": {"approval": "chat"}},
        settings={"time_zone": "Asia/Tokyo", "limits": {"lapse_days": 7}},
    )
    assert acme.configure() == {acme.id: []}

    walls = pat.get("/walls")
    assert (walls["partitions"]["shared"]["approval"], walls["settings"]["time_zone"]) == (
        "chat",
        "Asia/Tokyo",
    )
    assert (walls["settings"]["limits"]["notes"], walls["settings"]["limits"]["lapse_days"]) == (500, 7)
    assert {"teams", "partitions.dev.approval", "limits.notes"} <= set(walls["from_file"])


def test_what_the_file_took_over_does_not_come_back_when_it_lets_go(open_acme):
    open_acme.configure(teams={"sre": {"groups": ["sre"], "read": ["ops"]}})
    del open_acme.config["teams"]
    open_acme.configure()

    assert open_acme.person("pat").get("/walls")["teams"] == {}


def test_an_owner_manages_their_own_partition_and_sees_no_other(owned):
    lead = owned.person("noor", ["leads"])

    edit(
        lead, grants={"shared": {"interns": ["write"]}}, partitions={"shared": {"approval": "second-person"}}
    )

    until(lambda: owned.agent("ivy").call("status")["scope"] == ["dev", "shared"], seconds=5)
    walls = lead.get("/walls")
    assert (list(walls["partitions"]), walls["settings"]) == (["shared"], {})
    assert walls["teams"]["sre"]["keep"] == ["shared"]
    for body in (
        {"grants": {"dev": {"sre": ["read"]}}},
        {"grants": {"shared": {"sre": ["read"]}}},
        {"partitions": {"ops": {"description": "Mine"}}},
        {"partitions": {"shared": {"owners": {"everyone": True}}}},
        {"partitions": {"shared": None}},
        {"teams": {"sre": {"webhook": "https://hooks.example.com/x"}}},
        {"settings": {"name": "Mine"}},
    ):
        edit(lead, 403, **body)


def test_an_owner_sets_the_stores_that_the_file_leaves_open(company):
    acme = company(partitions=WALLS["partitions"] | {"shared": {"owners": LEADS}})
    edit(acme.person("noor", ["leads"]), partitions={"shared": {"stores": ["minutes"]}})
    refresh(acme)
    assert acme.agent().stage(partition="shared", store="minutes")["status"] == "staged"


def test_an_owners_grant_outlives_an_apply_and_an_admin_can_take_it_back(owned):
    edit(owned.person("noor", ["leads"]), grants={"shared": {"interns": ["read"]}})
    owned.configure(name="Renamed")
    pat = owned.person("pat")
    assert pat.get("/walls")["teams"]["interns"]["read"] == ["shared"]

    edit(pat, grants={"shared": {"interns": []}})

    assert pat.get("/walls")["teams"]["interns"]["read"] == []


def test_the_last_admin_rule_cannot_be_emptied(company):
    acme = company()
    # The file has let go of the key, and people have set it.
    seized = """managed = '{"admins": {"groups": ["platform"]}}', declared = declared #- '{tenant,admins}'"""
    acme.installation.sql(f"UPDATE tenants SET {seized} WHERE tenant_id = '{acme.id}'")

    assert "no admin" in edit(acme.person("pat"), 400, settings={"admins": {}})["detail"]


def test_reach_says_what_someone_can_do_and_why(acme):
    acme.agent("max").call("status")

    reach = acme.person("pat").get("/reach", who="MAX")

    reasons = {tuple(reason.values()) for reason in reach["reasons"]}
    assert reach["teams"] == ["backend", "sre"]
    assert {r for r in reasons if r[:2] == ("write", "shared")} == {
        ("write", "shared", "team backend", "in group backend"),
        ("write", "shared", "team sre", "in group sre"),
    }
    assert [r[2] for r in reasons if r[:2] == ("keep", "shared")] == ["team sre"]
    assert acme.person("max").get("/reach")["reasons"] == reach["reasons"]
    assert acme.person("pat").http.get("/reach", params={"who": "nobody"}).status_code == 404


def test_people_are_listed_by_name_across_pages(acme):
    for name in ("sam", "dana", "lee"):
        acme.agent(name).call("status")
    pat = acme.person("pat")

    first = pat.get("/people", limit=3)
    second = pat.get("/people", limit=3, cursor=first["next_cursor"])

    assert [person["name"] for person in first["people"] + second["people"]] == ["dana", "lee", "pat", "sam"]
    assert [person["name"] for person in pat.get("/people", search="AM")["people"]] == ["sam"]


def test_a_suspension_stops_every_credential_until_it_is_undone(acme):
    dana, pat = acme.person("dana"), acme.person("pat")
    key = acme.agent(token=dana.post("/keys", name="laptop")["token"])
    key.call("status")

    assert pat.http.put("/suspensions/dana").json()["suspended"] is True

    until(lambda: dana.http.get("/status").status_code == 403, seconds=5)
    for agent in (key, acme.agent("dana", agent="new-name")):
        with pytest.raises(MCPError, match="suspended"):
            agent.call("status")
    assert acme.agent("lee").call("status")["person"] == "lee"
    assert pat.http.put("/suspensions/pat").status_code == 400
    pat.http.delete("/suspensions/dana")
    assert key.call("status")["person"] == "dana"
    assert [len(acme.ledger(action=f"person.{what}")) for what in ("suspended", "reinstated")] == [1, 1]


def test_two_admins_cannot_suspend_each_other(acme):
    pat, robin = acme.person("pat"), acme.person("robin", ["platform"])
    robin.get("/walls")

    answers = [pat.http.put("/suspensions/robin"), robin.http.put("/suspensions/pat")]

    assert [answer.status_code for answer in answers] == [200, 403]


def test_an_admin_who_reads_and_makes_themselves_a_keeper_is_flagged(open_acme):
    both = open_acme.person("robin", ["platform", "interns"])
    assert edit(both, grants={"dev": {"interns": ["keep"]}})["self_granted"] == ["dev"]


def test_waiting_notes_keep_a_partition_and_a_reused_name_says_what_it_reopens(open_acme):
    pat, dana = open_acme.person("pat"), open_acme.agent()
    staged = dana.stage()["staged"]
    assert "waiting notes" in edit(pat, 409, partitions={"dev": None})["detail"]
    dana.call("drop", note=staged)
    edit(pat, partitions={"dev": None})

    assert (
        "reopen the notes that dev held before (1)"
        in edit(pat, dry_run=True, partitions={"dev": {}})["changes"]
    )


def test_a_client_cannot_name_itself_into_the_believed_ones():
    config = TenantConfig(id="acme", form_clients=["AbC123", "name:Claude Code"])
    walls = Walls(None, config, (), frozenset())

    def believed(client_id, name):
        who = Identity(
            "default", "i", "s", "dana", "agent", credential="oauth", client_id=client_id, client_name=name
        )
        return walls.believes_forms_of(who)

    assert believed("AbC123", "Anything") and believed("other", "claude code")
    assert not believed("other", "AbC123") and not believed("abc123", "x") and not believed("other", None)
