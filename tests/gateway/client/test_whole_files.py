import pytest

from gateway.client.whole_files import OWNER_ONLY, replacing


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "login.json"
    with replacing(path, OWNER_ONLY) as file:
        file.write(b"old")

    with pytest.raises(KeyboardInterrupt), replacing(path, OWNER_ONLY) as file:
        file.write(b"half of a token")
        raise KeyboardInterrupt

    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("login.json", b"old")]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_failure_names_the_file_that_was_asked_for(tmp_path):
    path = tmp_path / "missing" / "q1.csv"
    with pytest.raises(FileNotFoundError) as raised, replacing(path, OWNER_ONLY):
        pass
    assert raised.value.filename == str(path)
