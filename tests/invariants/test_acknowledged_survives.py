"""What was acknowledged survives a kill of any process at any moment."""

import asyncio
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from tenants.directory.roster import Roster
from tenants.upkeep import fsck
from tests.support.clients import NEW, OLD, http_client, mcp_client
from tests.support.gateways import Gateway, Installation, until
from tests.support.invariants import cast, tour
from tests.support.invariants.crashes import MortalPostgres, assert_files_match, kill
from tests.support.invariants.doors import Call
from tests.support.invariants.machine import play
from tests.support.invariants.rows import Rows
from tests.support.invariants.workday import Workday

VICTIMS = ["gateway", "postgres"]
CALLS_BETWEEN_KILLS = 25
IN_FLIGHT = [("lee", NEW), ("lee", OLD), ("noor", NEW), ("noor", OLD)]


class AcknowledgedSurvives(Workday):
    def __init__(self, cluster, *arguments):
        super().__init__(*arguments)
        self.cluster, self.calls, self.killed = cluster, 0, set()
        # Each is a query, with its parameters, that must find a row from then on.
        self.promises = []

    def promise(self, table, condition, *parameters):
        self.promises.append((f"SELECT 1 FROM {table} WHERE {condition}", *parameters))

    def promise_the_end_of(self, written):
        """It takes the place of all that was promised of this note, handoff or journal entry."""
        self.promises = [each for each in self.promises if written.handle not in each]
        if written.handle in self.known:
            ended = "state = 'erased' AND body = ''" if written.erased else "closed_at IS NOT NULL"
            self.promise("notes", f"handle = $1 AND {ended}", written.handle)
        else:
            table = "journal" if written in self.thoughts else "handoffs"
            self.promise("tenants", f"NOT EXISTS (SELECT FROM {table} WHERE handle = $1)", written.handle)

    def after(self, call, reply):
        self.calls += 1
        if not reply.ok:
            return
        note = self.known.get(str(call.arguments.get("note")))
        match call.verb:
            case "keep" | "approve" if note and not reply.text.startswith("Not kept"):
                answered = "kept_at IS NOT NULL OR closed_as IN ('duplicate', 'granted', 'rolled-back')"
                self.promise("notes", f"handle = $1 AND ({answered})", note.handle)
            case "drop" | "reject":
                self.promise("notes", "handle = $1 AND state = 'dropped'", note.handle)
            case "lift":
                self.promise("notes", "handle = $1 AND teaches IS NULL", note.handle)
            case "handoff":
                self.promise(
                    "handoffs", "handle = $1", reply.data["staged_note" if call.by_mcp else "id"][-8:]
                )
            case "journal":
                self.promise("journal", "handle = $1", reply.data["id"][-8:])
            case "forget" if note and not reply.data["request"]:
                self.promise("notes", "handle = $1 AND state = 'archived'", note.handle)
            case "forget" | "erase" | "efface" | "expire":
                for each in [*self.known.values(), *self.handoffs, *self.thoughts]:
                    if each.erased or each.expired:
                        self.promise_the_end_of(each)
            case "rollback":
                for each in reply.data["withdraw"]:
                    self.promise("notes", "handle = $1 AND closed_as = 'rolled-back'", each["id"][-8:])
            case "write" | "remove" if reply.data["note"]:
                self.promise("notes", "handle = $1", reply.data["note"])
            case "records" if reply.data["rid"]:
                self.promise("receipts", "id = $1", reply.data["rid"])
            case "dream" | "muse" | "score":
                run = reply.data.get("run") or reply.data["report"]
                self.promise("upkeep_runs", "id = $1 AND state IN ('prepared', 'done')", run)
                for each in reply.data.get("proposals", ()):
                    self.promise("proposals", "run = $1 AND handle = $2", run, each["note"][-8:])
            case "retrieve":
                self.promise("receipts", "id = $1", reply.data["rid"])
            case "outcome":
                self.promise("receipts", "id = $1 AND verdict = $2", *call.arguments.values())
            case "export":
                self.promise("checkpoints", "signed_note = $1", reply.data["checkpoint"])

    @precondition(lambda self: self.calls >= CALLS_BETWEEN_KILLS)
    @rule(
        victim=st.sampled_from([*VICTIMS, "both"]),
        replies=st.integers(0, 12),
        milliseconds=st.integers(0, 20),
    )
    def crash(self, victim, replies, milliseconds):
        """With `replies`, other agents are calling, and the kill comes just after that many answers."""
        notes, ledgers = self.rows.notes(*self.tenants), [self.rows.ledger(tenant) for tenant in self.tenants]
        dying = set(VICTIMS) if victim == "both" else {victim}
        processes = [
            *([self.gateway.process.pid] if "gateway" in dying else []),
            *(self.cluster.processes() if "postgres" in dying else []),
        ]
        self.doors.close()
        self.portal.call(self.kill_amid_calls, processes, replies, milliseconds)
        self.restart(dying)
        self.calls, self.killed = 0, self.killed | dying

        for promise in self.promises:
            assert self.rows.all(*promise), f"lost with {victim}: {promise}"
        now = self.rows.notes(*self.tenants)
        assert {handle: now.get(handle) for handle in self.known} == {h: notes[h] for h in self.known}
        for tenant, entries in zip(self.tenants, ledgers, strict=True):
            assert self.rows.ledger(tenant)[: len(entries)] == entries
        for place in self.places.values():
            assert_files_match(place.files(), self.rows.notes(place.id).values())
        assert self.gateway.installation.with_vault(self.findings) == []
        newest = [h for h, row in now.items() if row["state"] == "kept" and h in self.known]
        for note in (self.known[handle] for handle in newest):
            reader = cast.MAX if note.author.tenant == cast.HOME else cast.MAX_AWAY
            reader = reader if note.within_reach_of(reader) else self.someone(("reader", 0), note)
            found = self.doors.send(
                Call(reader, "retrieve", {"query": note.text.word, "scope": note.partition})
            )
            assert note.id in found.text

    async def kill_amid_calls(self, processes, replies, milliseconds):
        place, enough, dead = self.places[cast.HOME], asyncio.Event(), False
        target = len(self.promises) + replies

        def acknowledged(*promise):
            self.promise(*promise)
            if len(self.promises) >= target:
                enough.set()

        async def work(user, mode):
            url, token = f"{self.gateway.url}/mcp/{place.id}", place.token(user, ["backend"])
            try:
                async with mcp_client(url, token, mode=mode) as session:
                    while not dead:
                        text = self.fresh()
                        staged = (await session.call_tool("stage", text.arguments("dev"))).structured_content
                        acknowledged("notes", "id = $1 AND body = $2", staged["staged"], text.body)
                        said = await session.call_tool("keep", {"note": staged["staged"]})
                        if said.content[0].text.startswith("Kept."):
                            acknowledged("notes", "id = $1 AND state = 'kept'", staged["staged"])
            except Exception:
                if not dead:
                    raise

        async with asyncio.TaskGroup() as agents:
            if replies:
                for user, mode in IN_FLIGHT:
                    agents.create_task(work(f"{user}{len(self.promises)}", mode))
                await enough.wait()
                await asyncio.sleep(milliseconds / 1000)
            dead = True
            kill(processes)

    def restart(self, dead):
        if "postgres" in dead:
            self.cluster.start()
            self.rows = self.stack.enter_context(Rows(self.portal, self.gateway.installation.owner_url))
        if "gateway" in dead:
            assert self.gateway.process.wait(60) == -signal.SIGKILL
            self.gateway.start()
        with http_client() as http:
            until(lambda: http.get(f"{self.gateway.url}/readyz").is_success)

    async def findings(self, vault):
        walls = await Roster(vault).current()
        return [f for id_ in self.tenants for f in (await fsck.check(vault, walls[id_].tenant)).findings]

    def finish(self):
        for victim in VICTIMS:
            if victim not in self.killed:
                self.crash(victim, replies=9, milliseconds=0)


class KilledOnTheTour(AcknowledgedSurvives):
    def prepare_a_dream(self, *arguments):
        """Its answer comes to a gateway and a Postgres that never saw the question."""
        super().prepare_a_dream(*arguments)
        self.crash("both", replies=5, milliseconds=3)
        self.killed = set()

    def finish(self):
        [answered] = [run for run in self.runs.values() if run.author is cast.WORKLOAD]
        assert answered.proposals
        super().finish()


@pytest.fixture(scope="module")
def mortal(world, tmp_path_factory):
    # A socket's path must be short, and pytest's own folders are not.
    with (
        tempfile.TemporaryDirectory(prefix="keepgate-") as folder,
        MortalPostgres(Path(folder)) as cluster,
        Installation(cluster.url, tmp_path_factory.mktemp("mortal"), world.issuer.url) as installation,
        Gateway(installation, **world.settings) as gateway,
    ):
        yield cluster, gateway
        checked = installation.operate("fsck")
        assert checked.returncode == 0, checked.stdout + checked.stderr


def test_what_was_acknowledged_on_the_tour_survives_a_kill(mortal, world):
    tour.take(KilledOnTheTour(*mortal, world))


@pytest.mark.long
def test_what_was_acknowledged_survives_any_kill(mortal, world):
    play(AcknowledgedSurvives, *mortal, world, examples=3, steps=21)
