"""Today's code opens what every earlier release stored. `python -m tests.stored` adds a set."""

import json
import shutil
from pathlib import Path

import pytest

from tenants import migrations
from tenants.database import connect
from tenants.directory.identity import CLI_CLIENT_ID, REVIEW_SCOPE
from tests.support import histories, postgres
from tests.support.clients import Person
from tests.support.companies import GROUPS
from tests.support.gateways import Gateway, Installation, run
from tests.support.terminal import cli

SETS = sorted(path.parent for path in Path(__file__).parent.glob("sets/*/facts.json"))
TEXT = ("id", "title", "body", "tags", "commitment", "author", "partition_id", "store", "reviewer", "taint")
# What neither the notes' files nor the ledger can give back.
WHOLE = ("journal", "handoffs", "verdicts", "unanswered", "ledger_texts", "upkeep_runs", "proposals", "keys")


def stored_rows(stored, table):
    path = stored / "database" / f"{table}.jsonl"
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def load_database(installation, stored, revision):
    async def load():
        engine = connect(installation.owner_url)
        async with engine.connect() as connection:
            await connection.run_sync(migrations.upgrade, revision)
            for table in (path.stem for path in (stored / "database").glob("*.jsonl")):
                if rows := stored_rows(stored, table):
                    await connection.exec_driver_sql(
                        f"INSERT INTO {table} SELECT * FROM jsonb_populate_recordset(NULL::{table}, $1)",
                        (json.dumps(rows),),
                    )
            await connection.commit()
        await engine.dispose()

    run(load())


def test_there_is_a_set_from_the_first_schema():
    assert SETS[0].name == "0001"


@pytest.mark.parametrize("way", ["database", "backup", "vault"])
@pytest.mark.parametrize("stored", SETS, ids=lambda path: path.name)
def test_a_stored_set_opens_whole(stored, way, database_server, shared_issuer, tmp_path, request):
    facts = json.loads((stored / "facts.json").read_bytes())
    tenant, fresh = facts["config"]["id"], Installation(database_server, tmp_path, shared_issuer.url)
    postgres.create_database(database_server, fresh.database)
    request.addfinalizer(lambda: postgres.drop_database(database_server, fresh.database))
    if way == "database":
        fresh.settings["KEEPGATE_SECRET_KEY"] = facts["secret_key"]
        load_database(fresh, stored, facts["revision"])
        shutil.copytree(stored / "vault", fresh.volume)
        cli(fresh, "migrate").said()
    else:
        source = (
            [stored / "backup.zip"] if way == "backup" else [stored / "vault", "--ledger", stored / "ledger"]
        )
        assert cli(fresh, "restore", *source, "--json").json()["tenants"][0]["root"] == facts["root"]

    def texts(rows):
        return {row["handle"]: [row[name] for name in (*TEXT, "state")] for row in rows}

    assert texts(histories.rows(fresh, tenant, "notes")) == texts(stored_rows(stored, "notes")) != {}
    for table in WHOLE if way != "vault" else ():
        before, now = stored_rows(stored, table), histories.rows(fresh, tenant, table)
        assert [row for row in before if not any(row.items() <= found.items() for found in now)] == [], table
    cli(fresh, "fsck").said()
    if way != "database":
        return
    with Gateway(fresh) as gateway:

        def person(user):
            token = shared_issuer.token(
                user, GROUPS[user], org=tenant, scope=REVIEW_SCOPE, client_id=CLI_CLIENT_ID
            )
            found = Person(gateway.url, tenant, token)
            request.addfinalizer(found.http.close)
            return found

        for query, title in facts["searches"].items():
            assert person("max").post("/search", query=query)["results"][0]["title"] == title
        cli(person("ana"), "ledger", "export", "--out", tmp_path / "later").said()
    earlier = ("--key", stored / "ledger/verifier.key", "--since", stored / "ledger/checkpoint")
    assert cli({}, "verify", tmp_path / "later", *earlier, "--json").json()["authenticated"]
