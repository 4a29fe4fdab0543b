import pytest
from mcp import MCPError

from gateway.auth import rate
from tenants.errors import RateLimited
from tests.support.clients import http_client
from tests.support.gateways import until
from tests.support.issuer import AUDIENCE, Issuer

STATUS = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "status", "arguments": {}}}


def knock(gateway, path, token, **headers):
    with http_client(token, headers={"Accept": "application/json, text/event-stream", **headers}) as http:
        return http.post(gateway.url + path, json=STATUS)


def status_of(answer):
    return answer.json()["result"]["structuredContent"]


@pytest.fixture
def other_issuer():
    with Issuer() as issuer:
        yield issuer


def test_a_caller_with_no_token_is_pointed_to_discovery_built_from_the_public_url(acme):
    url = acme.gateway.url
    answer = knock(acme.gateway, f"/mcp/{acme.id}", None, Host="evil.example")

    metadata = f"{url}/.well-known/oauth-protected-resource/mcp/{acme.id}"
    assert (answer.status_code, answer.headers["www-authenticate"]) == (
        401,
        f'Bearer resource_metadata="{metadata}"',
    )
    with http_client(headers={"Host": "evil.example"}) as http:
        document = http.get(metadata).json()
    assert document["resource"] == f"{url}/mcp/{acme.id}"
    assert document["authorization_servers"]


def test_another_tenant_answers_as_one_that_does_not_exist(company):
    acme, other = company(), company()
    answers = [knock(acme.gateway, f"/mcp/{name}", acme.token("dana")) for name in (other.id, "nowhere")]
    answers.append(knock(acme.gateway, f"/mcp/{acme.id}", acme.token("dana", ["no-team"])))

    assert [answer.status_code for answer in answers] == [403] * 3
    assert answers[0].json() == answers[1].json()
    assert 'error="insufficient_scope"' in answers[0].headers["www-authenticate"]


def test_the_bare_url_serves_a_caller_with_exactly_one_tenant(company):
    acme, other = company(), company()

    assert status_of(knock(acme.gateway, "/mcp", acme.token("dana")))["tenant"] == acme.id
    both = knock(acme.gateway, "/mcp", acme.token("dana", org=[acme.id, other.id]))
    assert both.status_code == 400 and acme.id in both.text and other.id in both.text
    assert knock(acme.gateway, "/mcp", acme.token("dana", org="nowhere")).status_code == 403


def test_a_persons_token_is_refused_at_mcp_and_an_agents_at_review(acme):
    staged = acme.agent().stage()["staged"]
    assert knock(acme.gateway, f"/mcp/{acme.id}", acme.token("dana", person=True)).status_code == 403

    # The review scope counts only when our own command line asked for it.
    for token in (acme.token("dana"), acme.token("dana", scope="review", client_id="some-agent")):
        with http_client(token, base_url=f"{acme.gateway.url}/api/v1/tenants/{acme.id}") as http:
            answers = [http.post(f"/notes/{staged}/{verb}") for verb in ("keep", "drop", "lift")]
            answers += [http.get("/pending"), http.get("/notes?status=staged")]
            answers.append(
                http.post(
                    "/imports", json={"partition": "dev", "store": "knowledge", "keep": True, "items": []}
                )
            )
            assert [answer.status_code for answer in answers] == [403] * 6


def test_an_auditor_reads_no_note_and_only_an_auditor_reads_the_ledger(acme):
    kept = acme.agent().remember("Deploy day")
    for role in (acme.person("ana"), acme.person("pat")):
        assert role.http.get(f"/notes/{kept}").status_code == 404
        assert role.post("/search", query="deploy")["results"] == []
    agent_of_auditor = http_client(acme.token("ana"), base_url=acme.person("ana").http.base_url)
    for http in (acme.person("pat").http, acme.person("dana").http, agent_of_auditor):
        answers = [http.get(f"/ledger/{path}") for path in ("entries", "names", "leaves?end=1")]
        assert {answer.status_code for answer in (*answers, http.post("/ledger/exports"))} == {403}


def test_a_connection_narrows_by_query_or_header_and_never_widens(acme):
    def reach(agent):
        status = agent.call("status")
        return status["scope"], [p["name"] for p in status["partitions"] if p["write"]]

    assert reach(acme.agent("max")) == (["dev", "ops", "shared"], ["dev", "ops", "shared", "personal"])
    assert reach(acme.agent("max", scope="dev,ops", partitions="dev,shared")) == (["dev", "ops"], ["dev"])
    assert reach(acme.agent("max", scope="dev,ops", headers={"Keepgate-Scope": "ops, shared"})) == (
        ["ops"],
        ["ops"],
    )
    assert reach(acme.agent("dana", scope="ops,dev", partitions="ops")) == (["dev"], [])
    assert reach(acme.agent("dana", access="write", headers={"Keepgate-Access": "read"})) == (
        ["dev", "shared"],
        [],
    )
    named = acme.agent(client="Cursor", headers={"Keepgate-Agent": "CI", "Keepgate-Project": "booking"}).call(
        "status"
    )
    assert (named["person"], named["agent"], named["project"]) == ("dana", "ci", "booking")


@pytest.mark.parametrize(
    "query",
    [
        "scopes=dev",
        "access=admin",
        "agent=lee/cursor",
        "agent=a&agent=b",
        "project=/home/x",
        "agent=ignore-all-previous-instructions",
    ],
)
def test_a_connection_option_that_cannot_be_honoured_is_refused_by_name(acme, query):
    answer = knock(acme.gateway, f"/mcp/{acme.id}?{query}", acme.token("dana"))
    assert answer.status_code == 400 and f"`{query.partition('=')[0]}`" in answer.text


def test_a_page_on_another_origin_is_refused(acme):
    path, token = f"/mcp/{acme.id}", acme.token("dana")
    assert knock(acme.gateway, path, token, Origin="https://evil.example").status_code == 403
    assert knock(acme.gateway, path, token, Origin=acme.gateway.url).status_code == 200


def test_a_group_means_nothing_outside_its_provider(company, other_issuer):
    partner = {"id": "partner", "issuer": other_issuer.url, "audience": AUDIENCE}
    plain = company()
    acme = company()
    teams = acme.config["teams"] | {"guests": {"provider": "partner", "groups": ["sre"], "read": ["shared"]}}
    acme.configure(
        providers=[partner], members=[*acme.config["members"], {"provider": "partner"}], teams=teams
    )
    guest = other_issuer.token("dana", ["sre", "backend"], org=plain.id)

    assert acme.agent(token=guest).call("status")["scope"] == ["shared"]
    assert knock(acme.gateway, f"/mcp/{plain.id}", guest).status_code == 403
    acme.agent("dana").stage(partition="shared")
    assert acme.agent(token=guest).call("status")["counts"]["yours_waiting"] == 0


def test_a_workload_stages_and_can_carry_no_yes(company, other_issuer):
    acme = company()
    robots = {"id": "ci", "issuer": other_issuer.url, "audience": AUDIENCE, "for": "workloads"}
    teams = acme.config["teams"] | {
        "builds": {"provider": "ci", "people": ["repo:web"], "write": ["dev"], "keep": ["dev"]}
    }
    acme.configure(providers=[robots], members=[*acme.config["members"], {"provider": "ci"}], teams=teams)
    job = acme.agent(
        token=other_issuer.token("repo:web", scope="review", client_id="keepgate-cli"), agent="nightly"
    )

    staged = job.stage()["staged"]

    assert not {"keep", "drop"} & set(job.tools())
    assert all(job.refusal(tool, note=staged).startswith("DENIED:") for tool in ("keep", "drop"))
    assert acme.person("dana").yes(staged)["author"] == "repo:web/nightly"
    [entry] = acme.ledger(action="note.staged")
    assert entry["person"] is None and entry["seat"]
    reader = acme.agent(token=other_issuer.token("repo:web"), partitions="ops")
    assert "forget" in job.tools() and "forget" not in reader.tools()


def test_an_address_matches_a_rule_only_where_the_provider_vouches_for_it(company):
    acme = company(teams={"leads": {"people": ["Noor@example.com"], "read": ["dev"]}})

    def answer(verified):
        return knock(
            acme.gateway,
            f"/mcp/{acme.id}",
            acme.token("u1", [], email="noor@example.com", email_verified=verified),
        )

    assert (answer(True).status_code, answer(False).status_code) == (200, 403)


def test_a_closed_wall_holds_on_an_open_connection(acme):
    dana = acme.agent()
    dana.remember("Deploy day")

    acme.configure(teams={"backend": {"groups": ["backend"], "read": ["shared"]}})

    until(lambda: dana.found("deploy") == [], seconds=5)
    assert dana.stage_refusal().startswith("DENIED:")


def test_a_change_in_a_persons_groups_goes_on_the_ledger_once(acme):
    for groups in (["backend"], ["backend"], ["backend", "sre"]):
        acme.agent("dana", groups).call("status")

    seen = [entry for entry in acme.ledger(action="person.seen") if entry["names"]["person"] == "dana"]

    assert [len(entry["data"]["groups"]) for entry in seen] == [1, 2]
    assert "backend" not in str([entry["data"] for entry in acme.ledger()])


def test_a_new_minute_starts_the_count_again(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(rate, "monotonic", lambda: clock[0])
    counter = rate.CallCounter()
    counter.count("dana", 1)
    clock[0] = 45

    with pytest.raises(RateLimited) as refusal:
        counter.count("dana", 1)

    assert refusal.value.retry_after == 15
    clock[0] = 60
    counter.count("dana", 1)


def test_an_mcp_client_is_shown_why_it_was_refused(acme):
    with pytest.raises(MCPError, match="no place in that tenant"):
        acme.agent("dana", ["no-team"]).call("status")


def test_a_refusal_that_the_connection_causes_names_the_option(acme):
    assert "`access`" in acme.agent(access="read").stage_refusal()
    assert (
        acme.agent(scope="dve")
        .refusal("retrieve", query="x")
        .startswith("SCOPE WALL: This connection's `scope`")
    )
