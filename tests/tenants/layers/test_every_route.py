"""What is not Memory comes out of no tool, route or page, before the sweeper has been by or after."""

from contextlib import contextmanager

import pytest

from tests.gateway.api.test_routes import furnish
from tests.support import every_door, postgres
from tests.support.gateways import Gateway, until
from tests.support.signins import SIGN_IN, signed_in
from tests.support.trust import by_api
from tests.support.upkeep import dream, report, twins

# A privacy officer must find all that is still stored.
ALL_BUT_PRIVACY = ["backend", "sre", "platform", "compliance"]
WORD, THOUGHT = "zeppelin", "dirigible"
SLOT = "a" * 24


@pytest.fixture
def acme(installation, company):
    with Gateway(installation, **SIGN_IN) as gateway:
        yield company(on=gateway, limits={"calls_per_minute": 10**6})


@contextmanager
def sweeper_held_off(installation):
    """It cannot ask what is due."""
    installation.sql(f"REVOKE ALL ON FUNCTION keepgate_due_work FROM PUBLIC, {postgres.APP}")
    yield
    installation.sql(f"GRANT EXECUTE ON FUNCTION keepgate_due_work TO {postgres.APP}")


class Scene:
    """Notes with a `ttl` in every state and layer, all that is built on them, and a journal entry."""

    def __init__(self, acme):
        self.acme, things = acme, furnish(acme, "")
        self.agent = agent = acme.agent("dana", ALL_BUT_PRIVACY)
        self.person = person = acme.person("dana", ALL_BUT_PRIVACY)
        self.hook = by_api(acme, acme.token("dana", ALL_BUT_PRIVACY), "hook")
        self.browser = signed_in(acme, "dana", ALL_BUT_PRIVACY)

        def brief(what, **fields):
            words = {"title": f"{WORD} {what}", "body": f"The {what} ferry is a {WORD}.", "summary": WORD}
            provenance = {"source": WORD, "model": WORD, "run": WORD, "author": WORD}
            return agent.stage(**words, ttl="1h", provenance=provenance, **fields)["staged"][-8:]

        kept, steering = brief("kept", tags=WORD, project="booking"), brief("steering", tags="directive")
        own, replaced = brief("own", partition="personal", store="notes"), brief("replaced")
        waiting, dropped = brief("waiting", supersedes=things["kept"]), brief("dropped")
        agent.call("keep", note=kept), person.no(dropped, f"No {WORD}.")
        for handle in (steering, own, replaced, brief("untagged")):
            person.yes(handle)
        record = {"name": "mem0", "slot": SLOT, "partition": "dev", "store": "knowledge", "ttl": "1h"}
        person.yes(
            person.post(
                "/outside/writes", **record, title=WORD, body=f"ferry: {WORD}", provenance={"source": "x"}
            )["note"]
        )
        entry = agent.call("journal", text=f"I thought the ferry was a {THOUGHT}.")["id"][-8:]
        heir = agent.remember(
            "A later ferry", supersedes=replaced, provenance={"source": "x", "parents": [kept]}
        )
        twins(agent)
        person.post("/ledger/exports")

        self.handles = [kept, steering, own, waiting, dropped, entry, heir[-8:]]
        self.things = things | {
            "entry": entry,
            "slot": SLOT,
            "rid": agent.call("retrieve", query="ferry", k=20)["rid"],
            "report": report(person)["report"],
            "prepared": agent.call("dream", step="prepare", scope="dev")["run"],
            "run": dream(person)["run"],
            "then": f"seq:{len(acme.ledger())}",
            "person": person.get("/people")["people"][0]["id"],
            "grant": "none",
        }

    def answers(self):
        yield from every_door.by_pages(self.acme, self.browser, self.handles, self.things)
        yield from every_door.by_routes(self.person, self.hook, self.handles, self.things)
        yield from every_door.by_tools(self.agent, self.handles, self.things)

    def expire(self):
        self.acme.installation.sql("UPDATE notes SET expires_at = now() WHERE expires_at IS NOT NULL")

    def count(self, condition):
        [(found,)] = self.acme.installation.sql(f"SELECT count(*) FROM notes WHERE {condition}")
        return found

    def assert_nothing_shows(self):
        answers = list(self.answers())
        assert [(door, asked) for door, asked, _, text in answers if WORD in text.lower()] == []
        assert [(door, asked) for door, asked, _, text in answers if THOUGHT in text.lower()] == []
        # A door that was asked wrongly would show nothing either.
        reading = {door for door, *_ in answers if door.startswith("GET")}
        assert reading - {door for door, _, ok, _ in answers if ok} == set()
        [thought] = self.agent.call("retrieve", query=THOUGHT, layer="journal")["results"]
        assert THOUGHT in thought["snippet"] and "not Memory" in thought["label"]


def test_an_expired_note_is_served_by_no_route_and_a_journal_entry_never_appears_as_memory(acme):
    scene = Scene(acme)
    with sweeper_held_off(acme.installation):
        scene.expire()
        scene.assert_nothing_shows()
        assert scene.count("closed_as = 'expired'") == 0


@pytest.mark.long
def test_nor_is_it_served_once_the_sweeper_has_archived_it(acme):
    scene = Scene(acme)
    scene.expire()
    until(lambda: not scene.count("expires_at IS NOT NULL AND closed_at IS NULL"))
    scene.assert_nothing_shows()


@pytest.mark.long
def test_until_it_expires_the_same_questions_find_it(acme):
    answers = list(Scene(acme).answers())
    showing = {door for door, _, _, text in answers if WORD in text.lower()}
    assert showing >= {
        *("retrieve", "bootpack", "read", "resources", "GET /notes", "POST /search", "POST /exports"),
        *("POST /hooks/recall", "POST /hooks/bootpack", "POST /outside/reads", "POST /policy/replay"),
        *("GET /reports/{run}", "GET /notes/{note}/trace", "POST /rollbacks/preview"),
        *(
            f"GET /t/{{tenant}}/{page}"
            for page in ("memory", "review", "rollback", "upkeep", "notes/{handle}")
        ),
    }
    assert not [door for door, _, _, text in answers if THOUGHT in text.lower()]
