import asyncio

import httpx2

from gateway.serving.readiness import Readiness
from tenants.schema import REVISION
from tests.support import postgres
from tests.support.gateways import Gateway, Installation, until
from tests.support.terminal import cli

CONFIG = "tenants: [{id: acme, name: Acme, partitions: {dev: {stores: [knowledge]}}}]"


def test_a_gateway_waits_unready_for_a_schema_that_it_can_serve(database_server, shared_issuer, tmp_path):
    installation = Installation(database_server, tmp_path, shared_issuer.url)
    postgres.create_database(database_server, installation.database)
    (tmp_path / "keepgate.yaml").write_text(CONFIG)
    gateway = Gateway(installation, KEEPGATE_CONFIG=tmp_path / "keepgate.yaml").start("/healthz")
    http = httpx2.Client(base_url=gateway.url, trust_env=False)

    def refuses_everything_but_liveness(reason):
        for answer in (*map(http.get, ("/readyz", "/", "/api/v1/tenants")), http.post("/mcp/acme", json={})):
            assert answer.status_code == 503 and answer.headers["retry-after"] and reason in answer.text
        assert reason in http.post("/mcp", json={}).json()["error"]["message"]
        assert http.get("/healthz").is_success and gateway.log().count(reason) == 1

    def serves():
        return http.post("/mcp/acme", json={}).status_code == 401

    def schema_serves_from(revision):
        installation.sql(
            "UPDATE alembic_version SET version_num = '9999'",
            f"CREATE OR REPLACE FUNCTION keepgate_serves_from() RETURNS text RETURN '{revision}'",
        )

    try:
        refuses_everything_but_liveness("has no Keepgate tables")
        cli(installation, "migrate").said()
        until(serves)
        assert http.get("/readyz").is_success
        assert installation.sql("SELECT tenant_id FROM tenants") == [("acme",)]

        schema_serves_from(REVISION)
        assert http.get("/readyz").is_success and serves()
        schema_serves_from("9998")
        # Nothing has probed it: it notices by itself.
        until(lambda: not serves())
        refuses_everything_but_liveness("serves releases made for 9998 or later")
        schema_serves_from(REVISION)
        until(serves)
        assert "Traceback" not in gateway.log()
    finally:
        http.close()
        code = gateway.stop()
        postgres.drop_database(database_server, installation.database)
    assert code == 0


def test_a_flood_of_probes_takes_one_connection_and_each_gets_the_answer(installation):
    async def flood(vault):
        readiness = Readiness(vault)
        await readiness.start()
        ready = await asyncio.gather(*(readiness.check() for _ in range(200)))
        await asyncio.to_thread(installation.sql, "UPDATE alembic_version SET version_num = '0001'")
        unready = await asyncio.gather(*(readiness.check() for _ in range(200)), return_exceptions=True)
        return ready, unready, vault.engine.pool.checkedin()

    ready, unready, connections = installation.with_vault(flood)
    assert ready == [None] * 200 and all("keepgate migrate" in str(each) for each in unready)
    assert connections == 1
