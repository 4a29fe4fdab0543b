"""A tenant in which everything has happened once, and what of it a restore must bring back."""

import copy
import json
import shutil
from contextlib import ExitStack

from tenants.firewall.policy_file import DEFAULT_TEXT
from tests.support import rollbacks, upkeep
from tests.support.clients import note
from tests.support.terminal import cli

DEV = {"partition": "dev", "store": "knowledge"}
QUERIES = {
    "when do ferries sail": "Ferry times",
    "retry_backoff": "Retries",
    "東京": "Büro 東京",
    "rotate certificates": "Certificates",
}


def live_through_everything(acme):
    """Returns the secrets of two workload keys, of which the second is revoked."""
    dana, lee, max_, pat = acme.agent("dana"), acme.person("lee"), acme.person("max"), acme.person("pat")
    first = dana.remember("Ferry times", "Ferries sail at nine.", tags=["harbour", "no"])
    lee.yes(dana.stage("Ferry times", "Ferries sail at ten.", supersedes=first)["staged"])
    lee.yes(
        dana.remember("Retries", "Set retry_backoff\tto 2.\r\n\\N\n\\.\n---\n", summary="Two.", project="a/b")
    )
    dana.remember("Büro 東京", "Das Büro in 東京 öffnet um acht. 🚢", ttl="3650d", priority="high")
    lee.yes(dana.stage("Charter", "We write things down.", tags=["charter"])["staged"])
    moved = dana.remember("Certificates", "Rotate certificates in May.")
    max_.post("/moves", notes=[moved], partition="shared", store="tickets")
    lee.yes(dana.stage("Tides", "High tide is at noon.", {"source": "https://tides.example/"})["staged"])
    lee.no(dana.stage("Lunch", "Lunch is free.")["staged"], "It is not.")
    lee.post(f"/notes/{lee.no(dana.stage('Parking', 'Park anywhere.')['staged'])['id']}/lift")
    lee.post(f"/notes/{dana.stage('Badges', 'Wear a badge.', impact='security')['staged']}/flag", level=0.5)
    dana.stage("Rumour", "The pier is closing.", taint=["hearsay"])
    lee.post("/clearings", notes=[dana.stage("Gossip", "The cafe has moved.", taint=["gossip"])["staged"]])
    own = {"partition": "personal", "store": "notes"}
    dana.remember("Indents", "I prefer tabs.", **own)
    dana.stage("Editor", "I use vi.", **own)
    dana.call("forget", note=dana.remember("Theme", "I like it dark.", **own), reason="No longer.")
    max_.post("/moves", notes=[acme.agent("max").remember("Mugs", "Wash yours.", **own)], **DEV)
    lee.post(f"/notes/{dana.remember('Fax', 'We have a fax.')}/forget", reason="It has gone.", yes=True)
    dana.call("journal", text="I misread the timetable.")
    acme.agent("sam").stage("Paging", "Page the duty engineer.", partition="ops")
    made = [
        pat.post("/keys", name=name, workload=True, write=["dev"], expires="366d") for name in ("ci", "old")
    ]
    acme.agent(token=made[0]["token"]).stage("Build", "The build takes a minute.")
    pat.http.delete(f"/keys/{made[1]['key']['id']}").raise_for_status()
    acme.person("ivy").post("/notes", note=note("Desks", "Desks are shared."), provenance={"source": "me"})
    pat.http.put("/suspensions/ivy").raise_for_status()
    dana.call("handoff", usage=50, trigger="planned", cut="Half way through the ferries.")
    _look_after_memory(acme, dana, lee, pat)
    acme.files()
    return [each["token"] for each in made]


def _look_after_memory(acme, dana, lee, pat):
    dana.call("outcome", rid=dana.call("retrieve", query="write things down")["rid"], verdict="approved")
    dana.found("zeppelin moorings")
    planted = dana.remember(
        "Gates", "Gates never open.", supersedes=dana.remember("Gates", "Gates open early.")
    )
    dana.call("read", note=planted)
    rollbacks.roll_back(lee, "It was planted.", note=planted)
    upkeep.twins(dana)
    upkeep.keep_all(lee, upkeep.dream(lee, scope=["dev"]))
    pat.post(f"/notes/{dana.remember('Leak', 'It should not be here.')}/erase", reason="A request.")
    record = {"name": "mem0", "slot": "0" * 24, "title": "A record", "body": "text: The kiosk sells tea."}
    lee.post("/outside/writes", **DEV, **record, provenance={"source": "a test", "kind": "agent"})
    item = {
        "note": note("Keys", "Keys hang by the door."),
        "provenance": {"source": "import"},
        "path": "keys.md",
    }
    lee.post("/imports", **DEV, keep=True, items=[item])
    pat.http.put("/policy", json={"text": f"# Ours.\n{DEFAULT_TEXT}"}).raise_for_status()
    seat = {"seat": "dana/test-client", "class": "merge-code"}
    lee.post("/trust/events", **seat, event="success", reason="A clean merge.")
    pat.post("/trust/grants", **seat, level=2)


def searches(acme):
    reader = acme.person("max")
    found = {query: reader.post("/search", query=query)["results"] for query in QUERIES}
    assert {query: hits[0]["title"] for query, hits in found.items()} == QUERIES
    return found


def rows(installation, tenant_id, table):
    found = installation.sql(f"SELECT to_jsonb(t)::text FROM {table} AS t WHERE tenant_id = '{tenant_id}'")
    return [json.loads(row) for row in sorted(row for (row,) in found)]


def as_served_by(gateway, acme):
    """The same company and cast, calling another gateway."""
    there = copy.copy(acme)
    ExitStack.__init__(there)
    acme.enter_context(there)
    there.gateway, there.installation = gateway, gateway.installation
    there.folder = gateway.installation.volume / acme.id
    return there


def back_up(acme, folder):
    return cli(acme.installation, "backup", "--out", folder, "--tenant", acme.id, "--json").json()


def export_ledger(acme, folder):
    return cli(acme.person("ana"), "ledger", "export", "--out", folder, "--json").json()


def status_with(acme, token):
    return acme.person("lee").http.get("/status", headers={"Authorization": f"Bearer {token}"}).status_code


def wipe(acme):
    tables = acme.installation.sql(
        "SELECT table_name FROM information_schema.columns WHERE column_name = 'tenant_id' "
        "AND table_schema = 'public'"
    )
    deletions = (f"DELETE FROM {table} WHERE tenant_id = '{acme.id}'" for (table,) in tables)
    acme.installation.sql(
        "BEGIN", f"SELECT pg_advisory_xact_lock(1, hashtext('{acme.id}'))", *deletions, "COMMIT"
    )
    shutil.rmtree(acme.folder, ignore_errors=True)
