import pytest


def test_every_script_and_spelling_is_found(acme):
    dana = acme.agent()
    notes = {
        "乗客名簿": dana.remember("港", "大阪港への乗客名簿は出航前に送信する"),
        "cafe": dana.remember("Café", "Open until six."),
        "c++": dana.remember("Compilers", "The engine is C++ and needs clang."),
        "backoff": dana.remember("Retries", "Set retry_backoff to two seconds."),
        "retry_backoff": None,
        "a:b": dana.remember("Pairs", "Write each pair as a:b."),
        "migrating": dana.remember("Schema", "Migrate on Sundays."),
        "배포": dana.remember("일정", "배포는 화요일에 합니다"),
        "сервер": dana.remember("Узлы", "Перезапуск серверов по ночам."),
    }
    dana.remember("Drivers", "The driver is plain C.")
    notes["retry_backoff"] = notes["backoff"]

    assert {query: dana.found(query)[0] for query in notes} == notes


@pytest.mark.parametrize(
    "query", ['"', "%", "'; DROP TABLE notes; --", "a & !b | (", "\\", ":terms", "{}", "é" * 4096]
)
def test_no_query_is_a_syntax_error(acme, query):
    dana = acme.agent()
    dana.remember("Deploy day", "We deploy on Tuesdays.")
    assert dana.found(query) == []


def test_rarer_words_and_titles_count_for_more(acme):
    dana = acme.agent()
    common = [dana.remember(f"Service {n}", f"The service number {n} restarts nightly.") for n in range(4)]
    in_body = dana.remember("Queue", "The service uses kafka for its events.")
    in_title = dana.remember("Kafka", "The service uses it for its events.")

    reply = dana.call("retrieve", query="kafka service", k=3)

    assert [hit["id"] for hit in reply["results"]][:2] == [in_title, in_body]
    assert (reply["candidates"], reply["served"], reply["truncated"]) == (len(common) + 2, 3, False)


def test_the_snippet_is_the_passage_that_matched(acme):
    dana = acme.agent()
    filler = "\n\n".join(
        f"## Step {n}\n\nCheck the dashboard and write down what it shows." for n in range(200)
    )
    dana.remember("Runbook", f"{filler}\n\n## Last resort\n\nFail over to the Oslo replica.\n\n{filler}")

    assert "Fail over to the Oslo replica." in dana.call("retrieve", query="oslo")["results"][0]["snippet"]


def test_the_whole_reply_stays_within_its_budget(acme):
    dana = acme.agent()
    for n in range(8):
        dana.remember(
            f"Déploiement {n}", f'Étape {n}: "deploy"\n' + f"vérifier le déploiement numéro {n}. " * 60
        )

    shapes = []
    for budget in (200, 320, 450, 600, 1000, 2000, 4000, 32_000):
        result = dana.raw("retrieve", query="deploy", k=8, budget=budget)
        reply = result.structured_content
        assert len(result.content[0].text.encode()) == reply["payload_bytes"] <= budget
        assert reply["truncated"] == (reply["served"] < 8)
        shapes.append((reply["rendition"], reply["served"]))

    assert shapes[1] == ("pointer", 1) and shapes[-1] == ("snippet", 8)
    assert any(rendition == "snippet" and 1 < served < 8 for rendition, served in shapes)


def test_scope_tags_kind_and_project_narrow_a_search(acme):
    agent, web = acme.agent("max"), acme.agent("max", project="Acme/Web")
    plain = agent.remember("Cache A", "Cache everything.")
    tagged = agent.remember("Cache B", "Cache little.", tags="Perf, redis", kind="decision")
    ours, other = (
        web.remember("Cache C", "Cache pages."),
        agent.remember("Cache D", "Cache rows.", project="acme/db"),
    )
    shared = agent.stage("Cache E", "Cache tickets.", partition="shared")["staged"]
    acme.person("max").yes(shared)

    assert agent.found("cache", scope="shared") == [shared]
    assert agent.found("cache", tags=["perf", "REDIS"]) == agent.found("cache", kind="decision") == [tagged]
    assert set(web.found("cache", scope=["dev"])) == {plain, tagged, ours}
    assert web.call("read", note=other)["project"] == "acme/db"
    assert "**Cache A** (global)" in web.call("bootpack")
    for served in (web.call("retrieve", query="cache")["results"], web.call("read")["notes"]):
        assert {each["id"] for each in served if not each.get("global")} == {ours}
    assert web.call("read", note=plain)["global"] and "global" not in agent.call("read", note=plain)


def test_a_search_outside_the_walls_says_what_would_work(acme):
    said = acme.agent().refusal("retrieve", query="x", scope="ops")
    assert said == "SCOPE WALL: You cannot read `ops`. You can read: dev, shared, personal."


def test_tainted_memory_is_labelled_and_ranks_lower(acme):
    dana = acme.agent()
    dana.remember("Pool one", "Size the pool at ten.")
    acme.person("dana").yes(dana.stage("Pool two", "Size the pool at six.", taint="rumour")["staged"])

    clean, tainted = dana.call("retrieve", query="pool size")["results"]

    assert "taint" not in clean and tainted["taint"] == "rumour"
    assert tainted["score"] == pytest.approx(clean["score"] * 0.4, abs=1e-3)


def test_each_serving_leaves_a_receipt_and_only_an_unanswered_query_is_stored(acme):
    dana = acme.agent()
    kept = dana.remember("Deploy day", "We deploy on Tuesdays.")
    reply = dana.call("retrieve", query="deploy")
    dana.call("retrieve", query="holidays")
    dana.call("read", note=kept)
    dana.call("bootpack")

    mine = f"WHERE tenant_id = '{acme.id}'"
    rows = acme.installation.sql(f"SELECT kind, handles, id, bytes FROM receipts {mine} ORDER BY served_at")

    handle = [kept[-8:]]
    assert [row[:2] for row in rows] == [
        ("retrieve", handle),
        ("retrieve", []),
        ("read", handle),
        ("bootpack", handle),
    ]
    assert rows[0][2:] == (reply["rid"], reply["payload_bytes"])
    assert acme.installation.sql(f"SELECT query FROM unanswered {mine}") == [("holidays",)]


def test_an_outcome_moves_yield_once_and_only_for_the_receipts_own_person(acme):
    dana = acme.agent()
    kept = dana.remember("Deploy day", "We deploy on Tuesdays.")
    before = dana.call("retrieve", query="deploy")
    stranger = acme.agent("lee")
    assert stranger.refusal("outcome", rid=before["rid"], verdict="denied") == stranger.refusal(
        "outcome", rid="0" * 16, verdict="denied"
    )

    assert dana.call("outcome", rid=before["rid"], verdict="approved")["moved"] == [
        {"id": kept, "yield": "+1/-0"}
    ]

    assert "already" in dana.refusal("outcome", rid=before["rid"], verdict="approved")
    [hit] = dana.call("retrieve", query="deploy")["results"]
    assert hit["yield"] == "+1/-0" and hit["score"] > before["results"][0]["score"]


def test_no_person_can_bury_a_note_alone_whatever_their_agents_are_called(acme):
    acme.agent().remember("Deploy day", "We deploy on Tuesdays.")

    def score_after_denying(user, agent):
        reader = acme.agent(user, agent=agent)
        reader.call("outcome", rid=reader.call("retrieve", query="deploy")["rid"], verdict="denied")
        return reader.call("retrieve", query="deploy")["results"][0]["score"]

    scores = [score_after_denying("lee", f"agent-{n}") for n in range(6)]

    assert scores[0] > scores[1] == scores[-1] > scores[0] * 0.9
    assert score_after_denying("max", "another") < scores[-1]


def test_a_listing_pages_through_every_kept_note_once(acme):
    keeper = acme.person("dana")
    items = [
        {
            "note": {"title": f"Note {n}", "body": f"Body {n}", "tags": ["even"] * (n % 2 == 0)},
            "provenance": {"source": "x"},
            "path": f"{n}.md",
        }
        for n in range(60)
    ]
    ids = [
        taken["id"]
        for taken in keeper.post("/imports", partition="dev", store="decisions", keep=True, items=items)
    ]
    dana = acme.agent()

    first = dana.call("read", path="dev/decisions")
    second = dana.call("read", path="mn://dev/decisions/", cursor=first["next_cursor"])

    assert [note["id"] for note in first["notes"] + second["notes"]] == ids[::-1]
    assert second["next_cursor"] is None
    assert len(dana.call("read", path="dev", tags="even")["notes"]) == 30
    assert dana.call("read", path="dev/knowledge")["notes"] == []
    assert "cursor" in dana.refusal("read", cursor="page two")
