from tenants.keyring import Keyring
from tenants.ledger.signing import signers
from tests.support import residue


def test_nothing_stored_holds_the_key_that_signs(acme, tmp_path):
    acme.agent().remember()
    origin = acme.person("ana").post("/ledger/exports")["checkpoint"].split("\n")[0]
    secret = acme.installation.settings["KEEPGATE_SECRET_KEY"]
    keyring = Keyring.parse(secret)

    assert "table checkpoints" in residue.places(acme, tmp_path, str(signers(keyring, origin)[0].verifier))
    assert residue.places(acme, tmp_path, secret, *keyring.derive(f"checkpoint/{origin}")) == set()
