import asyncio
import json
import shutil

import pytest
from click.testing import CliRunner

from chartgate.cli import main
from chartgate.policy.bundle import SHIPPED
from tests.harness import bundle, loinc, observation

WEIGHT = observation("weight", code=loinc("29463-7", "Body weight"))


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def policy(*arguments, exits=0, **settings):
    env = {f"CHARTGATE_{name.upper()}": str(value) for name, value in settings.items()}
    result = CliRunner().invoke(main, ["policy", *map(str, arguments)], env=env, catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result.output


def test_from_nothing_to_a_tested_rule(tmp_path):
    policy("init")
    assert "PASS: 2/2" in policy("test")

    rules = tmp_path / "site-policy/rules.rego"
    rules.write_text(edited := rules.read_text().replace("29463-7", "1-1"))
    assert "test_body_weight_is_withheld: FAIL" in policy("build", exits=1)
    assert not (tmp_path / "bundle.tar.gz").exists()
    assert "Nothing was written" in policy("init", exits=1)
    assert rules.read_text() == edited
    assert "Did you mean 'labs-only'" in policy("init", "--example=labs-olny", exits=1)


def test_confinement_finds_what_the_probes_miss(tmp_path):
    folder = shutil.copytree(
        SHIPPED / "chartgate", tmp_path / "own", ignore=shutil.ignore_patterns("*_test.rego")
    )
    (folder / "query/wide.rego").write_text(
        'package chartgate.query\npermitted if input.query.type == "Condition"'
    )
    assert "ALLOWED: a Condition search for another patient" in policy("test", bundle_dir=folder, exits=1)


def test_explain_a_record(tmp_path):
    policy("init", "mine")
    (tmp_path / "record.json").write_text(json.dumps(WEIGHT))
    output = policy("explain", "--record=record.json", "--policy=mine")
    lines = (tmp_path / "mine/rules.rego").read_text().splitlines()
    row = next(row for row, line in enumerate(lines, 1) if line.startswith("deny_record"))
    assert "Outcome: withheld: body_weight" in output
    assert "http://loinc.org|29463-7" in output
    assert f"rule: mine/rules.rego:{row} (deny_record)" in output


async def test_explain_a_call_is_audited(fhir, tmp_path):
    policy("init", "mine", "--example=emergency-access")
    fhir.add(observation("own"), observation("theirs", "q", code=loinc("marker")))
    output = await asyncio.to_thread(
        policy,
        *("explain", "fhir_search", "resource_type=Observation", "patient=p", "--policy=mine"),
        *("--clinician", "--caller=ada", '--claims={"purpose_of_use": "BTG"}'),
        fhir_url=fhir.url,
        patient="p",
        state_dir=tmp_path / "state",
    )
    assert "Record Observation: allowed (own_record)" in output
    assert "Record Observation: denied (other_patient)" in output
    assert "(flag)" in output
    assert "marker" not in output
    (file,) = (tmp_path / "state/audit").glob("*.jsonl")
    entry = json.loads(file.read_text())
    assert (entry["caller"], entry["flags"]) == ("ada", ["emergency_access"])
    assert entry["client"].startswith("policy explain by local:")


def test_diff(tmp_path, site):
    patient = {"resourceType": "Patient", "id": "p", "address": [{"city": "Ely", "state": "NV"}]}
    (tmp_path / "data.json").write_text(json.dumps(bundle(patient, WEIGHT, observation("a1c"))))
    policy("init", "old")
    new = site(
        'deny_record contains {"index": i, "reason": "x"} if "http://loinc.org|4548-4" in input.records[i].codes\n'
        'remove_element contains {"type": "Patient", "element": "address.city"}'
    )
    output = policy("diff", "old", new, "--data=data.json", "--fail-on-release", exits=1)
    assert [" ".join(line.split()) for line in output.splitlines()[1:] if line] == [
        "Newly released: 1",
        "1 Observation http://loinc.org|29463-7 Body weight",
        "Newly withheld: 1",
        "1 Observation http://loinc.org|4548-4 HbA1c",
        "Element newly removed: 1",
        "1 Patient address.city",
    ]
