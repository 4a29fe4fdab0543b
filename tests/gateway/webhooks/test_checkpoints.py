import json

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tenants.directory import checkpoint_deliveries as deliveries
from tenants.directory.roster import Roster
from tenants.ledger.signing import sign_checkpoint
from tests.support.gateways import Gateway, until
from tests.support.go import go_verifier
from tests.support.terminal import cli


@pytest.mark.long
def test_two_replicas_send_each_checkpoint_once_signed_and_fit_for_since(
    installation, company, receiver, tmp_path
):
    allowed, out = {"KEEPGATE_WEBHOOK_HOSTS": "127.0.0.1"}, tmp_path / "out"
    with Gateway(installation, **allowed) as first, Gateway(installation, **allowed) as second:
        acme = company(on=first, auditor_webhook=f"http://127.0.0.1:{receiver.server_port}/secret-path")
        ana, pat = acme.person("ana"), acme.person("pat")
        shown = [pat.get("/walls"), cli(pat, "tenant", "show").said()]
        secret, teams = ana.get("/ledger/webhook-secret"), pat.get("/teams/backend/webhook-secret")
        for _ in range(2):
            size = cli(ana, "ledger", "export", "--out", out, "--json").json()["entries"]
            until(lambda size=size: ana.get("/ledger/webhook")["webhook"]["delivered_size"] == size, 90)
        shown += [cli(ana, "ledger", "webhook").said(), acme.ledger(), first.log(), second.log()]

    assert "secret-path" not in str(shown) and "it answered 500" in str(shown)
    taken = [(headers, body) for _, headers, body in receiver.calls[1:]]
    sizes = [Webhook(secret["secret"]).verify(body, headers)["data"]["size"] for headers, body in taken]
    assert sizes == sorted(set(sizes)) and sizes[-1] == size
    with pytest.raises(WebhookVerificationError):
        Webhook(teams["secret"]).verify(*taken[0][::-1])
    (tmp_path / "last").write_bytes(taken[-1][1])
    (tmp_path / "previous").write_bytes(taken[-2][1])
    (tmp_path / "chat").write_text(json.loads(taken[0][1])["text"].partition("\n")[2])
    for name in ("last", "previous", "chat"):
        assert cli({}, "verify", out, "--since", tmp_path / name, "--json").json()["authenticated"]
    assert (
        go_verifier("webhook", out / "verifier.key", tmp_path / "last", tmp_path / "previous").returncode == 0
    )


def test_a_delivery_is_leased_repeated_with_one_id_and_sent_again_daily_or_to_a_new_address(installation):
    """No gateway runs, so nothing is sent."""

    def attempt(fault=None, *, settle=True):
        async def work(vault):
            all_walls = await Roster(vault).current()
            await sign_checkpoint(vault, all_walls["acme"].tenant)
            due, delivery = (
                await deliveries.due(vault, all_walls),
                await deliveries.claim(vault, all_walls["acme"]),
            )
            assert bool(due) == bool(delivery)
            if delivery and settle:
                await deliveries.settle(vault, all_walls["acme"], delivery, fault)
            return delivery

        return installation.with_vault(work)

    def later(time):
        installation.sql(
            f"UPDATE checkpoint_deliveries SET next_at = next_at - interval '{time}',"
            f" delivered_at = delivered_at - interval '{time}'"
        )

    installation.apply({"id": "acme", "auditor_webhook": "https://one.test/hook"})
    abandoned = attempt(settle=False)
    assert attempt() is None
    later("1 minute")
    assert attempt("it answered 500").id == abandoned.id
    later("5 seconds")
    assert (attempt().id, attempt()) == (abandoned.id, None)
    later("1 day")
    daily = attempt()
    assert daily.id != abandoned.id and (daily.previous_size, daily.consistency) == (
        daily.checkpoint.size,
        [],
    )
    changes = installation.apply({"id": "acme", "auditor_webhook": "https://two.test/secret-path"})
    assert "two.test" in str(changes) and "secret-path" not in str(changes)
    assert attempt().previous_size is None
