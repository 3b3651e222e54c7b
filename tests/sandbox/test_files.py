import gzip
import json
from collections import Counter

import pytest

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import dumps
from chartgate_sandbox.files import read_resources
from tests.real_data import FHIR_DATA, needs_real_data

PATIENT = '{"resourceType":"Patient","id":"p"}'
RESULT = '{"resourceType":"Observation","id":"o","valueQuantity":{"value":1.50}}'


def write(path, *resources):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, resources)))


def bundle(*entries):
    return {"resourceType": "Bundle", "entry": [{"fullUrl": url, "resource": each} for url, each in entries]}


def doctor(name, npi="1"):
    return {"resourceType": "Practitioner", "id": name, "identifier": [{"system": "npi", "value": npi}]}


def pointing(name, reference):
    return {"resourceType": "Basic", "id": name, "author": {"reference": reference}}


def authors(*paths):
    return {each["id"]: each["author"]["reference"] for each in read_resources(*paths) if "author" in each}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ndjson", f"{PATIENT}\n{RESULT}".encode()),
        ("A.NDJSON", f"\ufeff\r\n{PATIENT}\r\n \r\n{RESULT}\r\n\r\n".encode()),
        ("a.jsonl", f"{PATIENT}\r{RESULT}\r".encode()),
        ("a.ndjson.GZ", gzip.compress(f"\ufeff{PATIENT}\n{RESULT}\n{PATIENT}\n".encode(), mtime=0)),
        ("a.json", f"\ufeff[{PATIENT},\r\n{RESULT}]".encode()),
    ],
)
def test_every_way_of_saving_gives_the_same_records(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert [dumps(each).decode() for each in read_resources(tmp_path)] == [PATIENT, RESULT]


def test_references_resolve_whatever_the_order(tmp_path):
    references = {
        "same-bundle": "urn:uuid:1",
        "other-bundle": "urn:uuid:2",
        "conditional": "Practitioner?identifier=npi|1",
        "encoded": "Practitioner?identifier=npi%7C1",
        "unknown": "Practitioner?identifier=npi|9",
        "lost": "urn:uuid:9",
    }
    entries = [(None, pointing(*each)) for each in references.items()]
    write(tmp_path / "a.json", bundle(*entries, ("urn:uuid:1", {"resourceType": "Patient"})))
    write(tmp_path / "z.json", bundle(("urn:uuid:2", doctor("d"))))

    resolved = dict.fromkeys(["other-bundle", "conditional", "encoded"], "Practitioner/d")
    assert authors(tmp_path) == references | resolved | {"same-bundle": "Patient/1"}


def test_each_run_keeps_its_own_practitioner_and_a_tie_is_not_guessed(tmp_path):
    conditional = "Practitioner?identifier=npi|1"
    for run in ("one", "two"):
        write(tmp_path / run / "a.json", pointing(run, conditional))
        write(tmp_path / run / "practitionerInformation.json", doctor(run))
    write(tmp_path / "tie.json", pointing("tie", conditional))

    assert authors(tmp_path) == {"one": "Practitioner/one", "two": "Practitioner/two", "tie": conditional}
    assert [each["resourceType"] for each in read_resources(tmp_path)][:2] == ["Practitioner"] * 2


def test_a_repeated_practitioner_is_one_record_unless_the_identifiers_differ(tmp_path, caplog):
    write(tmp_path / "a.ndjson", doctor("d"), doctor("d") | {"active": True})
    assert list(read_resources(tmp_path)) == [doctor("d")]
    assert "The first copy of each is kept" in caplog.text

    write(tmp_path / "b.json", doctor("d", npi="2"))
    with pytest.raises(SetupError, match=r"b\.json: Practitioner/d differs .*a\.ndjson, line 1"):
        list(read_resources(tmp_path))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ndjson", f"{PATIENT}\n\n{{oops", "line 3: not valid JSON"),
        ("a.json", '{\n"a": 1,\n"b": }\n\n', "line 3: not valid JSON"),
        ("a.json", f"{PATIENT}\n{RESULT}", "line 2: .*an .ndjson file one on each line"),
        ("a.json", b'{\n"name": "Jos\xe9"}', "line 2: not UTF-8"),
        ("a.json.gz", PATIENT, "cannot be read"),
        ("a.json.gz", gzip.compress(PATIENT.encode(), mtime=0)[:-12], "cannot be read"),
        ("a.ndjson", f'{{"id":"x"}}\n{PATIENT}', "line 1: .*no resourceType"),
        ("a.ndjson", f"{PATIENT}\n7", "line 2: .*no resourceType"),
        ("a.json", '{"resourceType":"patient"}', "Did you mean 'Patient'"),
        ("a.json", '{"resourceType":"Patient","id":"a/b"}', "has the id 'a/b'"),
        ("a.json", '{"resourceType":"Bundle","entry":[{"resource":{}}]}', "entry 1: .*no resourceType"),
        ("a.ndjson", f"{RESULT}\n{RESULT.replace('1.50', '1.5')}", "line 2: Observation/o differs"),
        ("a.json", "{}", "holds no FHIR records"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
    with pytest.raises(SetupError, match=f"{name}.*{message}"):
        list(read_resources(tmp_path / name))


def test_a_log_beside_the_data_is_skipped_aloud(tmp_path, caplog):
    write(tmp_path / "log.ndjson", {"eventId": "kickoff"})
    write(tmp_path / "Practitioner.ndjson", doctor("d"))
    assert list(read_resources(tmp_path)) == [doctor("d")]
    assert "log.ndjson" in caplog.text


@needs_real_data
def test_published_samples_load_together_with_every_reference_resolved():
    folders = ["synthea-2019", "synthea-2021", "synthea-2024", "bulk-export", "mimic-iv-demo"]
    types = Counter()
    for resource in read_resources(*(FHIR_DATA / name for name in folders)):
        types[resource["resourceType"]] += 1
        written = dumps(resource)
        assert b'"reference":"urn:' not in written and b"?identifier=" not in written
    assert types["Patient"] == 7 + 14 + 10 + 13 + 67
