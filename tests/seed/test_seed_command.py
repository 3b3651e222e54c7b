import pytest
from click.testing import CliRunner

from chartgate.cli import main


def run(*arguments, secret=None):
    return CliRunner().invoke(main, ["seed", *map(str, arguments)], env={"FHIR_CLIENT_SECRET": secret})


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "Patient.ndjson"
    path.write_text('{"resourceType": "Patient", "id": "p"}\n')
    return path


@pytest.fixture
def as_admin(medplum):
    medplum.clients["admin"] = "right-secret"
    return ["--to", medplum.url, "--token-url", medplum.token_url, "--client-id", "admin"]


def test_prints_the_ids_that_the_server_chose(medplum, source):
    result = run("--from", source, "--to", medplum.url + "/")

    assert result.stdout == f"{medplum.of_type('Patient')[0]['id']}\tp\n"
    assert "Records written: 1." in result.stderr


def test_generated_patients_are_loaded_once(hapi):
    first, second = (run("--generate", 2, "--seed", 7, "--to", hapi.url) for _ in range(2))

    assert len(hapi.of_type("Patient")) == 2
    assert first.stdout == second.stdout
    assert "Records written: 0." in second.stderr


def test_secret_file_may_be_saved_by_a_windows_editor(as_admin, source, tmp_path):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbfright-secret\r\n")

    assert run("--from", source, *as_admin, "--client-secret-file", tmp_path / "secret").exit_code == 0


@pytest.mark.parametrize(
    ("secret", "cause"), [("wrong-secret", "Invalid secret"), (None, "FHIR_CLIENT_SECRET")]
)
def test_failed_sign_in_says_why(as_admin, source, secret, cause):
    result = run("--from", source, *as_admin, secret=secret)

    assert result.exit_code != 0
    assert cause in result.stderr
    assert "wrong-secret" not in result.output


def test_medplum_setup_is_repeatable_and_loads_as_the_new_client(medplum, as_admin, source, tmp_path):
    folder = tmp_path / "client"

    assert run(*as_admin, "--medplum-setup", folder, secret="right-secret").exit_code == 0
    assert run(*as_admin, "--medplum-setup", folder, "--from", source, secret="right-secret").exit_code == 0

    [project], [client] = medplum.of_type("Project"), medplum.of_type("ClientApplication")
    assert client["meta"]["project"] == project["id"]
    assert medplum.writers == {client["id"]}
    saved = {file.name: file.read_text() for file in folder.iterdir()}
    assert saved == {"client-id": client["id"], "client-secret": client["secret"]}
    assert (folder / "client-secret").stat().st_mode & 0o777 == 0o600


def test_damaged_file_stops_the_load_before_any_write(hapi, source):
    source.write_text(source.read_text() + '{"resourceType": \n')

    result = run("--from", source, "--to", hapi.url)

    assert "Patient.ndjson" in result.stderr
    assert (result.exit_code, hapi.stored) == (1, {})


@pytest.mark.parametrize("scheme", ["", "ftp://", "http://user:password@"])
def test_unusable_url_is_refused(hapi, source, scheme):
    result = run("--from", source, "--to", hapi.url.replace("http://", scheme))

    assert "--to must be an http:// or https:// URL" in result.stderr


def test_needs_exactly_one_source(hapi, source):
    for sources in [], ["--from", source, "--generate", 1]:
        assert "either --from PATH or --generate N" in run("--to", hapi.url, *sources).stderr
