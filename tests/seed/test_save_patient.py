import pytest
from click.testing import CliRunner

from chartgate import Settings
from chartgate.cli import main


@pytest.fixture
def load(medplum, tmp_path):
    def run(resource_type):
        (tmp_path / "in.ndjson").write_text(f'{{"resourceType": "{resource_type}", "id": "x"}}\n')
        files = [f"--from={tmp_path / 'in.ndjson'}", f"--save-patient={tmp_path / 'patient.toml'}"]
        return CliRunner().invoke(main, ["seed", "--to", medplum.url, *files])

    return run


def test_the_saved_settings_bind_the_id_that_the_server_chose(load, medplum, tmp_path):
    assert load("Patient").exit_code == 0
    assert Settings.load(tmp_path / "patient.toml").patient == medplum.of_type("Patient")[0]["id"]


def test_a_source_without_a_patient_is_an_error(load, tmp_path):
    result = load("Organization")
    assert (result.exit_code, (tmp_path / "patient.toml").exists()) == (1, False)
    assert "no Patient" in result.stderr
