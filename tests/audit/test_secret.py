import pytest

from chartgate.errors import SetupError
from chartgate.secret import deployment_secret, derive_key
from chartgate.settings import Settings


def test_a_secret_is_generated_once_and_privately(tmp_path):
    settings = Settings(state_dir=str(tmp_path / "state"))
    secret = deployment_secret(settings, create=True)

    assert deployment_secret(settings, create=True) == deployment_secret(settings, create=False) == secret
    assert [(p.name, p.stat().st_mode & 0o777) for p in settings.state_path.iterdir()] == [("secret", 0o600)]


def test_the_generated_file_and_the_setting_are_interchangeable(tmp_path):
    secret = deployment_secret(Settings(state_dir=str(tmp_path)), create=True)
    elsewhere = {
        "CHARTGATE_SECRET_FILE": str(tmp_path / "secret"),
        "CHARTGATE_STATE_DIR": str(tmp_path / "x"),
    }

    assert deployment_secret(Settings.load(environ=elsewhere), create=True) == secret
    assert not (tmp_path / "x").exists()


def test_an_emptied_secret_is_neither_used_nor_replaced(tmp_path):
    (tmp_path / "secret").write_text("\n")

    with pytest.raises(SetupError, match="Restore it"):
        deployment_secret(Settings(state_dir=str(tmp_path)), create=True)
    assert (tmp_path / "secret").read_text() == "\n"


def test_keys_differ_by_secret_and_by_purpose():
    assert len({derive_key(secret, purpose) for secret in (b"a", b"b") for purpose in "xy"}) == 4
