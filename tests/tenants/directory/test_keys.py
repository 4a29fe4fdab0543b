import pytest
from mcp import MCPError

from tests.support.clients import http_client
from tests.support.companies import WALLS
from tests.support.gateways import until

PING = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


def knock(acme, token, path=None):
    with http_client(token, headers={"Accept": "application/json, text/event-stream"}) as http:
        return http.post(acme.gateway.url + (path or f"/mcp/{acme.id}"), json=PING)


def test_a_persons_key_is_their_agent_under_a_pinned_name_and_walls(acme):
    made = acme.person("max").post("/keys", name="Laptop", read=["ops"], write=["dev"], project="acme/web")
    agent = acme.agent(token=made["token"], agent="someone-else", project="other", scope="dev,ops,shared")

    status = agent.call("status")

    assert (status["person"], status["agent"], status["project"]) == ("max", "laptop", "acme/web")
    assert [(p["name"], p["write"]) for p in status["partitions"]] == [("dev", True), ("ops", False)]
    agent.remember()
    assert acme.ledger(action="note.kept")[0]["names"]["credential"] == f"key {made['key']['id']}"
    assert knock(acme, made["token"], "/mcp").status_code == 200


def test_a_key_is_stored_only_as_a_hash_and_is_never_a_persons_token(acme):
    token = acme.person("dana").post("/keys", name="laptop")["token"]
    staged = acme.agent(token=token).stage()["staged"]

    assert token[-43:] not in str(
        [
            acme.installation.sql("SELECT keys::text FROM keys"),
            acme.ledger(),
            acme.person("dana").get("/keys"),
        ]
    )
    with http_client(token, base_url=acme.person("dana").http.base_url) as http:
        assert http.post(f"/notes/{staged}/keep").status_code == 403
        assert http.post("/keys", json={"name": "another"}).status_code == 403
    assert acme.agent().stage(body=f"Use {token} here")["status"] == "held"


def test_a_persons_key_never_reaches_further_than_they_do(acme):
    dana = acme.person("dana")
    assert dana.http.post("/keys", json={"name": "x", "read": ["ops"]}).status_code == 403
    assert dana.http.post("/keys", json={"name": "x", "read": ["dev"], "workload": True}).status_code == 403
    agent = acme.agent(token=dana.post("/keys", name="x", write=["dev", "shared"])["token"])

    acme.configure(teams={"backend": {"groups": ["backend"], "read": ["shared"]}})

    until(lambda: agent.call("status")["scope"] == ["shared"], seconds=5)
    assert agent.stage_refusal(partition="shared").startswith("DENIED:")


def test_a_workloads_key_carries_no_yes_and_its_maker_is_no_second_person(company):
    acme = company(admins={"groups": ["sre"]}, partitions=WALLS["partitions"])
    job = acme.agent(
        token=acme.person("sam").post("/keys", name="nightly", workload=True, write=["ops"])["token"]
    )

    staged = job.stage(partition="ops")["staged"]

    assert job.call("status")["person"] is None and job.refusal("keep", note=staged).startswith("DENIED:")
    assert "second person" in acme.person("sam").http.post(f"/notes/{staged}/keep").json()["detail"]
    assert acme.person("kim").yes(staged)["author"] == "key:nightly"
    assert acme.ledger(action="wall.self_granted") == []


def test_a_workloads_key_that_reads_what_its_maker_cannot_is_flagged(acme):
    acme.person("pat").post("/keys", name="reporter", workload=True, read=["ops"])
    assert [entry["names"]["partition"] for entry in acme.ledger(action="wall.self_granted")] == ["ops"]


def test_a_revoked_key_stops_on_an_open_connection_and_only_its_holder_or_an_admin_revokes(acme):
    dana = acme.person("dana")
    first, second = (dana.post("/keys", name=name) for name in ("one", "two"))
    agent = acme.agent(token=first["token"])
    agent.call("status")
    lee = acme.person("lee")
    assert (lee.get("/keys"), lee.http.delete(f"/keys/{first['key']['id']}").status_code) == ([], 404)

    dana.http.delete(f"/keys/{first['key']['id']}")
    acme.person("pat").http.delete(f"/keys/{second['key']['id']}")

    until(lambda: knock(acme, first["token"]).status_code == 401, seconds=5)
    with pytest.raises(MCPError, match="revoked"):
        agent.call("status")
    assert dana.get("/keys") == [] and len(dana.get("/keys", ended=True)) == 2
    assert [entry["names"]["person"] for entry in acme.ledger(action="key.revoked")] == ["dana", "pat"]


def test_a_key_expires_and_cannot_be_made_to_last_for_ever(acme):
    dana = acme.person("dana")
    token = dana.post("/keys", name="brief", expires="1s")["token"]

    until(lambda: "expired" in knock(acme, token).text)
    assert "366 days" in dana.http.post("/keys", json={"name": "long", "expires": "2y"}).json()["detail"]


def test_a_key_works_in_its_own_tenant_only(company):
    acme, other = company(), company()
    token = acme.person("dana").post("/keys", name="laptop")["token"]
    other.person("dana").get("/status")

    assert knock(other, token).status_code == 403
    for forged in (token.replace(acme.id, other.id), token[:-4] + "AAAA", "kg_", "kg_nowhere_" + "A" * 43):
        assert knock(other, forged).status_code == 401


def test_a_key_loses_what_its_person_has_lost_at_the_provider(acme):
    token = acme.person("dana").post("/keys", name="laptop")["token"]

    assert knock(acme, acme.token("dana", [])).status_code == 403

    until(lambda: knock(acme, token).status_code == 403, seconds=5)


def test_a_key_that_only_reads_writes_nothing_and_boots_with_no_wider_agents_handoff(acme):
    acme.agent("max").call("handoff", usage=1, trigger="other", cut="The ops failover is half done.")
    reader = acme.agent(token=acme.person("max").post("/keys", name="reader", read=["shared"])["token"])

    assert reader.refusal("handoff", usage=1, trigger="other").startswith("DENIED:")
    assert "failover" not in reader.call("bootpack")


def test_a_workloads_key_stops_with_its_maker_and_joining_it_is_flagged(company):
    acme = company(admins={"groups": ["platform", "interns"]})
    token = acme.person("pat").post("/keys", name="ci", workload=True, write=["dev"])["token"]
    ivy = acme.person("ivy")

    ivy.post("/keys", name="ci", workload=True, read=["dev"])
    ivy.http.put("/suspensions/pat")

    assert [entry["names"]["person"] for entry in acme.ledger(action="wall.self_granted")] == ["pat", "ivy"]
    until(lambda: "suspended" in knock(acme, token).text, seconds=5)
