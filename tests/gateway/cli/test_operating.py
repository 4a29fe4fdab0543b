import pytest

from tenants.keyring import Keyring
from tests.support.gateways import free_port
from tests.support.terminal import cli

SETTINGS = {
    "KEEPGATE_PUBLIC_URL": "http://127.0.0.1:8787",
    "KEEPGATE_DATABASE_URL": "postgresql://keepgate@/keepgate",
    "KEEPGATE_VAULT_DIR": "vault",
    "KEEPGATE_SECRET_KEY": "k" * 32,
    "KEEPGATE_OIDC_ISSUER": "http://127.0.0.1:8788",
}


@pytest.fixture
def never_listens(monkeypatch):
    monkeypatch.setattr("gateway.serving.start.listen", lambda *_: pytest.fail("it began to listen"))


def test_keygen_prints_a_new_usable_key_and_nothing_else():
    first, second = cli({}, "keygen").said(), cli({}, "keygen", "--json").json()["secret_key"]
    assert len(Keyring.parse(first).secrets) == 1 and first.strip() != second


def test_keygen_gives_a_local_gateway_its_key_and_later_adds_one_behind_it(tmp_path):
    file = tmp_path / "data/secret.key"
    first = cli({}, "keygen", "--data", file.parent).out.strip()
    file.write_text(first)
    second = cli({}, "keygen", "--data", file.parent).out.strip()
    assert file.read_text() == f"{first}\n{second}\n" and first != second
    assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", SETTINGS)
def test_serve_names_the_setting_that_is_missing(name, never_listens):
    said = cli(SETTINGS | {name: ""}, "serve").refusal()
    assert [setting for setting in SETTINGS if setting in said] == [name]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("KEEPGATE_PUBLIC_URL", "http://keepgate.invalid", "must use https"),
        ("KEEPGATE_OIDC_ISSUER", "login.invalid", "must be a URL"),
        ("KEEPGATE_PORT", "tcp://keepgate.invalid:80", "integer"),
        ("KEEPGATE_SECRET_KEY_FILE", "secret.key", "Keep one"),
    ],
)
def test_serve_names_the_setting_that_is_wrong(name, value, words, never_listens):
    said = cli(SETTINGS | {name: value}, "serve").refusal()
    assert name in said and words in said


def test_every_setting_can_come_from_a_file(installation, tmp_path):
    for name, value in installation.settings.items():
        (tmp_path / name).write_text(f"{value}\n")
    files = {f"{name}_FILE": tmp_path / name for name in installation.settings}
    cli(files, "migrate").said()
    assert cli(files, "fsck").said() == "Clean.\n"

    (tmp_path / "KEEPGATE_SECRET_KEY").write_text("short")
    assert "keepgate keygen" in cli(files, "fsck").refusal()
    (tmp_path / "KEEPGATE_VAULT_DIR").unlink()
    assert "KEEPGATE_VAULT_DIR_FILE" in cli(files, "fsck").refusal()


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://app:hunter2@127.0.0.1:{port}/keepgate", "Cannot use the database"),
        ("postgresql://localhost:hunter2/x@127.0.0.1:{port}/keepgate", "Percent-encode"),
        ("mysql://app:hunter2@127.0.0.1:{port}/keepgate", "postgresql://"),
    ],
)
def test_a_database_that_cannot_be_used_is_explained_without_its_password(url, words):
    url = url.format(port=free_port())
    settings = SETTINGS | {"KEEPGATE_DATABASE_URL": url, "KEEPGATE_MIGRATION_DATABASE_URL": url}
    for command in ("migrate", "fsck"):
        said = cli(settings, command).refusal()
        assert words in said and "hunter2" not in said


def test_data_must_name_a_local_gateways_folder(tmp_path):
    assert "holds no local gateway" in cli({}, "fsck", "--data", tmp_path).refusal()
    assert list(tmp_path.iterdir()) == []
