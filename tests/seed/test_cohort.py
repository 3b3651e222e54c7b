import gzip
import json
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from chartgate.cli import main
from chartgate_sandbox.database import Database
from chartgate_sandbox.manifest.file import sample, write_manifest

PATIENT = '{"resourceType": "Patient", "id": "p", "birthDate": "1960-06-02"}'
RESULT = (
    '{"resourceType": "Observation", "id": "o", "subject": {"reference": "Patient/p"}, "status": "final",'
    ' "code": {"text": "HbA1c"}, "valueQuantity": {"value": 7.0, "unit": "%"}}'
)
REQUEST = (
    '{"resourceType": "MedicationRequest", "id": "m", "subject": {"reference": "urn:uuid:p"},'
    ' "medicationReference": {"reference": "Medication/w"}}'
)
DRUG = '{"resourceType": "Medication", "id": "w", "code": {"text": "Warfarin"}}'
STAND_IN = """
import java.nio.file.*;
public class App {
    public static void main(String[] arguments) throws Exception {
        Files.writeString(Path.of("arguments"), String.join(" ", arguments));
        Files.writeString(Files.createDirectory(Path.of("fhir")).resolve("p.json"), %s);
    }
}"""


def seed(*arguments):
    return CliRunner().invoke(main, ["seed", *map(str, arguments)])


def test_generated_cohort_goes_into_a_database_with_the_same_manifest_as_its_files(tmp_path):
    assert seed("--generate", 2, "--to", tmp_path / "a.db", "--keep-files", tmp_path / "raw").exit_code == 0
    assert seed("--from", tmp_path / "raw", "--to", tmp_path / "b.db").exit_code == 0

    first, second = (gzip.decompress((tmp_path / f"{name}.manifest.ndjson.gz").read_bytes()) for name in "ab")
    assert first == second
    facts = [fact for line in first.splitlines() for fact in json.loads(line)["facts"]]
    counts = Database.open(tmp_path / "a.db").counts()
    assert (counts["Patient"], counts["Observation"]) == (2, sum(f["type"] == "Observation" for f in facts))


def test_existing_database_is_left_alone(tmp_path):
    (tmp_path / "a.db").write_text("mine")

    assert "exists already" in seed("--generate", 1, "--to", tmp_path / "a.db").stderr
    assert (tmp_path / "a.db").read_text() == "mine"


def test_manifest_is_written_for_a_server_too(hapi, tmp_path):
    assert seed("--generate", 1, "--to", hapi.url, "--manifest", tmp_path / "m.gz").exit_code == 0

    assert [patient.id for patient in sample(tmp_path / "m.gz", 5, 1)] == ["patient-1"]


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n\r\n"), ("", "\r")])
def test_manifest_gathers_a_chart_from_scattered_and_repeated_lines(tmp_path, start, end):
    (tmp_path / "a.NDJSON").write_bytes((start + end.join([RESULT, REQUEST, DRUG, RESULT, PATIENT])).encode())
    write_manifest(tmp_path, tmp_path / "manifest.gz")

    (patient,) = sample(tmp_path / "manifest.gz", 5, 1)
    facts = sorted((fact.id, fact.name, fact.value) for fact in patient.facts)
    assert facts == [("m", "Warfarin", ""), ("o", "HbA1c", "7.0"), ("p", "", "")]


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_given_jar_is_run_seeded_for_massachusetts(tmp_path):
    (tmp_path / "App.java").write_text(STAND_IN % json.dumps(PATIENT))
    subprocess.run(
        "javac App.java && jar cfe stand-in.jar App App.class", shell=True, cwd=tmp_path, check=True
    )
    options = ["--synthea-jar", tmp_path / "stand-in.jar", "--seed", 7, "--keep-files", tmp_path / "raw"]

    assert "Patients: 1." in seed("--synthea", 3, *options, "--to", tmp_path / "a.db").stdout
    arguments = (tmp_path / "raw/arguments").read_text()
    assert arguments.startswith("-p 3 -s 7 -cs 7 ") and arguments.endswith(" Massachusetts")


def test_synthea_without_java_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "use --generate" in seed("--synthea", 1, "--to", tmp_path / "a.db").stderr
