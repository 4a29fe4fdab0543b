"""Helm, hooks and all, against a real API server. Each pod runs from what that server then holds."""

import json
import ssl

import pytest

from tenants.keyring import new_secret
from tests.support import postgres
from tests.support.charts import CHART, FULLEST, SMALLEST, over, pod_of, render
from tests.support.clients import http_client
from tests.support.gateways import until
from tests.support.issuer import CLIENT_SECRET, Issuer
from tests.support.kubernetes import certificate


@pytest.fixture
def private_issuer(tmp_path):
    """A provider whose certificate no public authority signed."""
    pem, key = certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem, key)
    with Issuer(tls=tls) as issuer:
        yield issuer, pem.read_text()


@pytest.mark.long
def test_the_smallest_install_serves_through_an_upgrade_a_rollback_and_a_failed_upgrade(
    release, shared_issuer
):
    release.secret("keepgate-database", {"url": release.app_url, "migration-url": release.owner_url})
    release.secret("keepgate-key", {"secret-key": release.secret_key})
    values = over(SMALLEST, oidc={"issuer": shared_issuer.url}, shutdown={"unreadySeconds": 0})
    (acme,) = values["tenants"]
    dana, sam = (
        shared_issuer.token(user, [group], aud=values["publicUrl"])
        for user, group in (("dana", "backend"), ("sam", "sre"))
    )

    assert "https://keepgate.example.com/mcp/acme" in release.upgrade(values)
    pod = release.pod()
    with release.node.serving(pod) as urls, http_client(sam, base_url=urls["http"]) as as_sam:
        with release.agent(f"{urls['http']}/mcp/acme", dana) as agent:
            kept = agent.remember("Deploy day", "We deploy on Tuesdays.")
            assert agent.found("when do we deploy") == [kept]

        def sam_is_in():
            return as_sam.get("/api/v1/tenants/acme/notes").status_code != 403

        assert not sam_is_in()

        release.upgrade(
            values | {"tenants": [over(acme, teams={"sre": {"groups": ["sre"], "read": ["dev"]}})]}
        )
        until(sam_is_in)
        assert release.pod() == pod, "new walls need no restart"

        release.helm("rollback", "1")
        until(lambda: not sam_is_in())

        broken = over(acme, teams={"backend": {"read": ["nowhere"]}})
        code, _ = release.try_upgrade(values | {"tenants": [broken], "image": {"tag": "next"}})
        assert code != 0 and "the partition `nowhere`" in release.node.log()
        assert release.pod() == pod, "a Job that fails stops the upgrade"

    assert release.jobs == ["keepgate-migrate", "keepgate-migrate", "keepgate-revert", "keepgate-migrate"]
    assert (release.node.claim("keepgate-vault") / f"acme/dev/knowledge/{kept}.md").is_file()


@pytest.mark.long
def test_the_fullest_install_serves_backs_up_restores_and_rolls_for_a_new_key(release, private_issuer):
    issuer, authority = private_issuer
    # The tests' Postgres has no TLS, and a URL's own mode wins over the chart's.
    plain = ("&" if "?" in release.app_url else "?") + "sslmode=disable"
    release.secret("gateway-role", {"uri": release.app_url + plain})
    release.secret("owner-role", {"uri": release.owner_url + plain})
    release.secret("keys", {"current": release.secret_key})
    release.secret("app", {"password": CLIENT_SECRET})
    release.secret("authority", {"root.pem": authority})
    release.namespace.put("ConfigMap", "authority", data={"root.pem": authority})
    space = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    release.namespace.put("PersistentVolumeClaim", "archives", spec=space)
    # Nothing is to leave this machine.
    no_models = {"reranking": "", "endpoint": {"url": "", "existingSecret": ""}}
    values = over(FULLEST, oidc={"issuer": issuer.url}, otel={"endpoint": ""}, models=no_models)
    token = issuer.token("unused", oid="dana", realm={"roles": ["007"]})

    assert "https://apps.example.com/memory/mcp/acme" in release.upgrade(values)
    first = release.pod()
    with (
        release.node.serving(first) as urls,
        release.agent(f"{urls['http']}/memory/mcp/acme", token) as agent,
        http_client() as http,
    ):
        kept = agent.remember("Deploy day", "We deploy on Tuesdays.")
        assert 'keepgate_tenant="acme"' in http.get(f"{urls['metrics']}/metrics").text
        assert release.node.complete(release.pod("CronJob", "keepgate-backup")), release.node.log()
        agent.remember("Freeze", "Nobody is to deploy in December.")
    ((declared,),) = postgres.query(
        release.owner_url, "SELECT declared FROM tenants WHERE tenant_id = 'acme'"
    )
    assert json.loads(declared)["tenant"]["name"] == FULLEST["tenants"][0]["name"]

    (archive,) = release.node.claim("archives").iterdir()
    restore = ["keepgate", "restore", f"/var/backups/keepgate/{archive.name}", "--yes"]
    assert release.node.complete(release.pod(name="keepgate-toolbox"), restore), release.node.log()

    release.secret("keys", {"current": f"{new_secret()},{release.secret_key}"})
    release.upgrade(over(values, secretKey={"revision": 2}))
    assert release.pod()["metadata"] != first["metadata"]
    with (
        release.node.serving(release.pod()) as urls,
        release.agent(f"{urls['http']}/memory/mcp/acme", token) as agent,
    ):
        assert agent.found("deploy") == [kept]


@pytest.mark.long
def test_the_manuals_steps_restore_a_database_that_was_emptied(release):
    release.secret("keepgate-database", {"url": release.app_url, "migration-url": release.owner_url})
    release.secret("keepgate-key", {"secret-key": release.secret_key})
    space = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    release.namespace.put("PersistentVolumeClaim", "archives", spec=space)
    release.upgrade(over(SMALLEST, backup={"enabled": True, "existingClaim": "archives"}))
    assert release.node.complete(release.pod("CronJob", "keepgate-backup")), release.node.log()
    origins = postgres.query(release.owner_url, "SELECT origin FROM tenants")
    postgres.query(release.owner_url, "DROP SCHEMA public CASCADE")
    postgres.query(release.owner_url, "CREATE SCHEMA public")

    release.helm("upgrade", CHART, "--reuse-values", "--set", "toolbox.enabled=true", "--no-hooks")
    (archive,) = release.node.claim("archives").iterdir()
    # With nothing to replace, it asks nothing.
    restore = ["keepgate", "restore", f"/var/backups/keepgate/{archive.name}"]
    assert release.node.complete(release.pod(name="keepgate-toolbox"), restore), release.node.log()
    release.helm("upgrade", CHART, "--reuse-values", "--set", "toolbox.enabled=false")

    assert postgres.query(release.owner_url, "SELECT origin FROM tenants") == origins
    assert release.namespace.get("Deployment", "keepgate-toolbox") is None


@pytest.mark.long
def test_an_install_grows_shrinks_and_is_made_anew_on_the_same_claim(namespace):
    def upgrade(values):
        code, said = namespace.helm("upgrade", "--install", "keepgate", CHART, values=values, run_job=bool)
        assert code == 0 and "warning" not in said.lower(), said
        return namespace.get("Deployment", "keepgate")["spec"]

    assert upgrade(SMALLEST)["strategy"]["type"] == "Recreate"
    # A claim's access mode cannot change, so the vault moves to another.
    grown = upgrade(over(FULLEST, persistence={"existingClaim": "shared"}))
    assert grown["strategy"]["rollingUpdate"] == {"maxUnavailable": 0, "maxSurge": 1}
    assert upgrade(SMALLEST)["strategy"] == {"type": "Recreate"}

    claim = namespace.get("PersistentVolumeClaim", "keepgate-vault")["metadata"]["uid"]
    assert namespace.helm("uninstall", "keepgate", run_job=bool)[0] == 0
    assert namespace.get("Deployment", "keepgate") is None
    upgrade(SMALLEST)
    again = namespace.get("PersistentVolumeClaim", "keepgate-vault")["metadata"]
    assert again["uid"] == claim and "deletionTimestamp" not in again


@pytest.mark.long
def test_restricted_does_refuse_a_pod_that_breaks_it(namespace):
    loosened = render(over(SMALLEST, securityContext={"allowPrivilegeEscalation": True}))

    assert "violates PodSecurity" in namespace.objections(pod_of(loosened["Deployment/keepgate"]))
