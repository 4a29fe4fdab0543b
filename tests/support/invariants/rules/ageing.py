"""Time passing: a `ttl` ends, or a note lies unused. The rows' dates are moved, since no test waits."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tenants.directory.walls import walls_now
from tenants.notes import records
from tenants.notes.expiry import archive_expired
from tenants.recall import journal
from tests.support.invariants import absent, cast
from tests.support.invariants.doors import Call, Reply
from tests.support.invariants.machine import partitions, pick, picks
from tests.support.invariants.rules.deciding import Deciding
from tests.support.invariants.rules.reading import Reading

_ONE = "WHERE tenant_id = ANY($1) AND handle = $2"


class Ageing(Deciding, Reading):
    def _passing(self, verb, written, changes, statement, unswept=()):
        """To the invariants it is one call of the clock's, which ends when the sweeper has been by."""
        call = Call(cast.CLOCK, verb, {"of": written}, changes)
        self.before(call)
        self.rows.all(statement, self.tenants, written.handle)
        written.expired |= verb == "expire"
        for question in unswept:
            absent.check(question, self.send(question), self.known.values(), self.handoffs, self.thoughts)

        async def sweep(vault):
            async with vault.transaction(self.places[written.author.tenant].id) as tx:
                tenant = (await walls_now(tx)).tenant
                if written.handle in self.known:
                    await records.mark_file_due(tx, written.handle)
            await archive_expired(vault, tenant)
            await journal.remove_expired(vault, tenant)

        self.gateway.installation.with_vault(sweep)
        self.after(call, Reply(True, ""))

    def neglect(self, note):
        back = "kept_at = kept_at - interval '1 year'"
        self._passing("age", note, {note.partition}, f"UPDATE notes SET {back} {_ONE}")

    @rule(by=picks, partition=partitions, keep=st.booleans())
    def write_for_an_hour(self, by, partition, keep):
        writer = pick([caller for caller in cast.CALLERS if partition in caller.writes], by)
        note = self.stage(writer, partition, self.fresh("brief"))
        if keep:
            self.decide(self.someone(("keeper", -1), note), "keep", note)

    @rule(of=picks, by=picks)
    def let_a_note_expire(self, of, by):
        rows = self.rows.notes(*self.tenants)
        if brief := [note for h, note in self.known.items() if rows[h]["expires_at"] and not note.expired]:
            note = pick(brief[::-1], of)
            reader = pick([caller for caller in cast.CALLERS if note.within_reach_of(caller)], by)
            questions = [*self.peek(reader, note), *self.glance(reader)]
            ending = f"UPDATE notes SET expires_at = now() {_ONE}"
            self._passing("expire", note, {note.partition}, ending, questions)

    @rule(of=picks)
    def let_a_thought_expire(self, of):
        thought = pick(self.thoughts[::-1], of)
        questions = [Call(thought.author, "retrieve", {"query": "doubted", "layer": "journal"})]
        questions += [Call(each, "thoughts") for each in cast.PEOPLE if each.who == thought.author.who]
        self._passing("expire", thought, set(), f"UPDATE journal SET expires_at = now() {_ONE}", questions)
