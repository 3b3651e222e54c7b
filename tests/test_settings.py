import re
from pathlib import Path

import pytest

from chartgate import Settings
from chartgate.errors import SetupError
from chartgate.settings import SECRETS

USUAL = {"FHIR_URL": "https://fhir.example/r4/", "PATIENT": "Patient/p"}


def load(config=None, **names):
    return Settings.load(
        config, {f"CHARTGATE_{name}": value for name, value in (USUAL | names).items()}
    ).checked()


def test_environment_overrides_a_file_as_people_save_it(tmp_path):
    config = tmp_path / "chartgate.toml"
    config.write_bytes(b'\xef\xbb\xbf\r\nTimeout-S = 5\r\n\r\nmax_bytes = "9000"\r\ntoken_file = "token"\r\n')
    (tmp_path / "token").write_text("0123456789abcdef\n")

    settings = load(config, TIMEOUT_S=" 7 ", ACCESS="Patient", PRIVATE_HOSTS="a, b", PROXY="")

    assert (settings.timeout_s, settings.max_bytes, settings.default_bytes) == (7, 9000, 9000)
    assert (settings.fhir_url, settings.patient) == ("https://fhir.example/r4", "p")
    assert (settings.private_hosts, settings.token) == (("a", "b"), "0123456789abcdef")
    assert "0123" not in repr(settings)


@pytest.mark.parametrize(
    ("names", "named"),
    [
        ({"FHIR_URL": ""}, "fhir_url"),
        ({"FHIR_URL": "http://fhir.example"}, "private_hosts"),
        ({"FHIR_URL": "https://user:pw@fhir.example"}, "fhir_url"),
        ({"FHIR_URL": "fhir.example"}, "fhir_url"),
        ({"PATIENT": ""}, "patient"),
        ({"PATIENT": "p,q"}, "patient"),
        ({"ACCESS": "clinician"}, "access"),
        ({"ACCESS": "admin"}, "access"),
        ({"TIMEOUT_S": "soon"}, "timeout_s"),
        ({"MAX_BYTES": "1"}, "max_bytes"),
        ({"TOKEN": "short"}, "token"),
        ({"TOKEN_FILE": "missing"}, "token_file"),
        ({"OPA_URL": "http://localhost:8181", "POLICY_DIR": "rules"}, "policy_dir"),
        ({"TIMEOUT": "1"}, "'timeout_s'"),
        ({"CONFIG": "missing.toml"}, "missing.toml"),
    ],
)
def test_bad_setting_is_named(names, named):
    with pytest.raises(SetupError, match=named):
        load(**names)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1:8080", "[::1]", "HAPI"])
def test_plain_http_for_loopback_and_private_hosts(host):
    assert load(FHIR_URL=f"http://{host}/fhir", PRIVATE_HOSTS="hapi").fhir_url == f"http://{host}/fhir"


def test_the_manual_names_every_setting_and_no_other():
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(Settings.__struct_fields__)
    assert set(re.findall(r"`(\w+)`†", first_cells)) == set(SECRETS)
