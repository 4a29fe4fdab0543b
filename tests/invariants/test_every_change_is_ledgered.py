"""Every change is on the ledger, in the transaction that makes it. No entry, no change."""

import hashlib
import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support.gateways import Gateway, Installation
from tests.support.invariants import cast, tour
from tests.support.invariants.machine import play
from tests.support.invariants.rows import TABLES
from tests.support.invariants.workday import Workday

# What reads and background work write. Every other table, one that is added later too, needs an entry.
UNLEDGERED = {"receipts", "unanswered", "names", "file_marks", "checkpoints", "ledger_heads"}
UNLEDGERED |= {"servings", "notices", "upkeep_runs", "run_texts"}
# When a person's newest token was issued, which moves although nothing about them has changed.
UNLEDGERED_COLUMNS = ["asserted_at"]
# All that a refused call may add.
TRACES_OF_A_REFUSAL = {"wall.refused", "note.blocked", "person.seen"}
STATE_AFTER = {
    ("note.staged", None): "staged",
    ("note.held", None): "held",
    ("note.kept", "staged"): "kept",
    ("note.kept", "held"): "kept",
    ("note.confirmed", "kept"): "kept",
    ("note.dropped", "staged"): "dropped",
    ("note.dropped", "held"): "dropped",
    ("rejection.lifted", "dropped"): "dropped",
    **{("note.flagged", state): state for state in ("staged", "held")},
    **{("note.moved", state): state for state in ("staged", "held", "kept")},
    **{("note.cleared", state): state for state in ("staged", "held", "kept", "dropped", "archived")},
    **{("note.archived", state): "archived" for state in ("staged", "held", "kept", "archived")},
    ("note.restored", "archived"): "kept",
    **{("note.erased", state): "erased" for state in ("staged", "held", "kept", "dropped", "archived")},
}
PRIORITIES = ("low", "normal", "high")
JAM = (
    "CREATE SCHEMA jam",
    "CREATE TABLE jam.tenants (id text)",
    """CREATE FUNCTION jam.refuse() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.tenant_id IN (SELECT id FROM jam.tenants) THEN RAISE 'The ledger is jammed.'; END IF;
        RETURN NEW;
    END $$""",
    "CREATE TRIGGER jam BEFORE INSERT ON ledger_entries FOR EACH ROW EXECUTE FUNCTION jam.refuse()",
)
# Which transaction wrote to which table. A row's `xmin` would name a savepoint instead.
WATCH = (
    "CREATE TABLE jam.writes (tbl text, tx text)",
    """CREATE FUNCTION jam.watch() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO jam.writes VALUES (TG_TABLE_NAME, pg_current_xact_id());
        RETURN NULL;
    END $$""",
)
# An answer is taken once, whether or not its proposals can be staged.
TAKE_THE_ANSWER_BACK = """
    UPDATE upkeep_runs SET state = was.state, plan = was.plan, notices = was.notices
    FROM jsonb_populate_recordset(NULL::upkeep_runs, $1::jsonb) AS was
    WHERE (upkeep_runs.id, upkeep_runs.partition_id) = (was.id, was.partition_id)
"""
WATCH_TABLE = (
    "CREATE TRIGGER watch AFTER INSERT OR UPDATE OR DELETE ON {} FOR EACH ROW EXECUTE FUNCTION jam.watch()"
)


def replay(entries):
    """Each note's state, commitment and last reviewer, from the ledger alone."""
    notes = {}
    for entry in (entry for entry in entries if entry["note"]):
        note = notes.setdefault(entry["note"], {"state": None, "commitment": entry["content"]})
        assert entry["content"] in (None, note["commitment"])
        note["state"] = STATE_AFTER[entry["action"], note["state"]]
        note["partition_id"] = entry["partition"]
        if entry["action"] in ("note.kept", "note.confirmed", "note.dropped"):
            note |= {"reviewer_id": entry["person"], "door": entry["door"], "verified": entry["verified"]}
        if entry["action"] in ("note.archived", "note.restored"):
            note["superseded_by"] = entry["data"].get("by")
        if entry["action"] == "note.erased":
            note["commitment"] = ""
    return notes


def commitment_of(row):
    if row["state"] == "erased":
        return ""
    fields = ("title", "body", "summary", "tags", "kind", "impact", "project", "source", "claimed_author")
    content = {name: row[name] for name in (*fields, "model", "run")} | {
        "priority": PRIORITIES[row["priority"]]
    }
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(row["salt"] + canonical.encode()).hexdigest()


def differences(was, now):
    return {table for table in now if now[table] != was[table]}


class EveryChangeIsLedgered(Workday):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.tables = sorted(set(self.rows.column(TABLES)) - UNLEDGERED)
        self.rows.all("DELETE FROM jam.writes")
        self.dumped, self.jammed = self.dump(), None

    def dump(self):
        return self.rows.dump(self.tables, *self.tenants, without=UNLEDGERED_COLUMNS)

    def before(self, call):
        """Each call that could change something is first made while no entry can be appended."""
        self.jammed = None
        if call.changes is not None and call.caller is not cast.CLOCK:
            run = call.arguments.get("run")
            [parts] = self.rows.column("SELECT jsonb_agg(part) FROM upkeep_runs AS part WHERE id = $1", run)
            self.rows.all("INSERT INTO jam.tenants SELECT unnest($1::text[])", self.tenants)
            self.jammed = self.doors.send(call)
            self.rows.all("DELETE FROM jam.tenants")
            self.rows.all(TAKE_THE_ANSWER_BACK, parts)
            sent = [way for way, _ in self.jammed.prompts]
            assert not sent, f"{call} sent notes to a model, by {sent}, although its entry failed"
            changed = differences(self.dumped, self.dump())
            assert not changed, f"{call} changed {changed} although its entry failed"

    def after(self, call, reply):
        was, now = self.dumped, self.dump()
        self.dumped = now
        assert was["ledger_entries"] <= now["ledger_entries"], f"{call} rewrote the ledger"
        appended = now["ledger_entries"] - was["ledger_entries"]
        changed = differences(was, now) - {"ledger_entries"}
        writes = self.rows.all("DELETE FROM jam.writes RETURNING tbl, tx")
        if call.caller is cast.CLOCK:
            # The test moved a date. What the sweeper made of that is replayed between the rules.
            return
        assert appended or not changed, f"{call} changed {changed} with no entry"
        with_entries = {tx for table, tx in writes if table == "ledger_entries"}
        apart = {table for table, tx in writes if table in changed and tx not in with_entries}
        assert not apart, f"{call} wrote {apart} apart from its entry"

        beyond_a_trace = [row for row in appended if json.loads(row)["action"] not in TRACES_OF_A_REFUSAL]
        declined = call.verb == "keep" and not any(
            s.startswith(("Kept.", "200")) for s in reply.text.split("\n")
        )
        asked = [row for row in appended if json.loads(row)["action"] == "model.asked"]
        assert len(asked) == sum(way == "provider" for way, _ in reply.prompts), (
            f"{call} asked off the ledger"
        )
        if not reply.ok or declined or call.changes is None:
            assert changed <= {"people"} and not beyond_a_trace, f"{call} -> {reply.text} changed {changed}"
        elif beyond_a_trace:
            assert self.jammed.failed, f"{call} was acknowledged with no entry: {self.jammed.text}"

    def between(self):
        """The ledger alone gives the notes, the handoffs, the journal and the dreams."""
        for tenant in self.tenants:
            entries, rows = self.rows.ledger(tenant), self.rows.notes(tenant)
            assert [entry["seq"] for entry in entries] == list(range(len(entries)))
            replayed = replay(entries)
            assert replayed.keys() == rows.keys()
            for handle, note in replayed.items():
                assert note == {name: rows[handle][name] for name in note}
                assert note["commitment"] == commitment_of(rows[handle])
            handoffs = self.rows.column("SELECT handle FROM handoffs WHERE tenant_id = $1", tenant)
            recorded = [e["data"]["handoff"] for e in entries if e["action"] == "handoff.recorded"]
            erased = {each.handle for each in [*self.handoffs, *self.thoughts] if each.erased}
            assert sorted(handle for handle in recorded if handle not in erased) == sorted(handoffs)
            written = {e["data"]["entry"] for e in entries if e["action"] == "journal.written"}
            closed = {h for e in entries if e["action"] == "journal.closed" for h in e["data"]["entries"]}
            thoughts = self.rows.column("SELECT handle FROM journal WHERE tenant_id = $1", tenant)
            assert written - closed - erased == set(thoughts)
            started = {(e["data"]["run"], e["partition"]) for e in entries if e["action"] == "dream.started"}
            dreams = "SELECT id, partition_id FROM upkeep_runs WHERE tenant_id = $1 AND mode <> 'eval'"
            assert set(map(tuple, self.rows.all(dreams, tenant))) <= started


@pytest.fixture(scope="module")
def jammable(database_server, world, tmp_path_factory):
    with Installation(database_server, tmp_path_factory.mktemp("jam"), world.issuer.url) as installation:
        watched = {table for (table,) in installation.sql(TABLES)} - UNLEDGERED
        installation.sql(*JAM, *WATCH, *map(WATCH_TABLE.format, watched))
        with Gateway(installation, **world.settings) as running:
            yield running


def test_no_entry_no_change_on_the_tour(jammable, world):
    tour.take(EveryChangeIsLedgered(jammable, world))


@pytest.mark.long
def test_no_entry_no_change(jammable, world):
    play(EveryChangeIsLedgered, jammable, world, examples=4, steps=24)


def test_a_failed_call_says_so_and_does_not_take_the_next_one_with_it(jammable, company):
    acme = company(on=jammable)
    headers = {"Authorization": f"Bearer {acme.token('ana', person=True)}"}
    jammable.installation.sql(f"INSERT INTO jam.tenants VALUES ('{acme.id}')")
    # This client reuses its connection unless the gateway says that it will close it.
    with closing(HTTPConnection("127.0.0.1", jammable.port, timeout=60)) as line:
        line.request("POST", f"/api/v1/tenants/{acme.id}/ledger/exports", headers=headers)
        failure = line.getresponse()
        body = failure.read()
        line.request("GET", "/healthz")
        assert line.getresponse().status == 200
    assert (failure.status, failure.getheader("Content-Type")) == (500, "application/problem+json"), body
