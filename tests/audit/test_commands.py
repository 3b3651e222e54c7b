import csv
import io
import json

import pytest
from click.testing import CliRunner
from fhir.resources.R4B.auditevent import AuditEvent

from chartgate.audit.lines import Keys
from chartgate.cli import main
from tests.audit.logs import SECRET, entry, write_log

digest = Keys(SECRET).digest
P1, P2 = digest("Patient/p1"), digest("Patient/p2")
CALLS = [
    entry(
        "search",
        time="2027-01-02T10:00:00Z",
        scopes=["patient/*.rs"],
        patient=P1,
        released={"Observation": [digest("Observation/o1"), digest("Observation/o2")]},
        counted={"Observation": 7},
        withheld={"Observation": {"restricted": 1}},
        result=digest(b"{}"),
        flags=["emergency_access"],
        revision="abc",
    ),
    entry("other", patient=P2, released={"Condition": [digest("Condition/c1")]}),
    entry("refused", time="2027-01-02T10:30:00+01:00", patient=P1, outcome="not_found"),
    entry("find", time="2027-01-02T11:00:00Z", tool="find_patient", released={"Patient": [P1, P2]}),
]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "audit"


@pytest.fixture
def audit(tmp_path):
    (tmp_path / "secret").write_bytes(SECRET)
    config = tmp_path / "chartgate.toml"
    config.write_text(f"state_dir = '{tmp_path}'")
    return lambda *words: CliRunner().invoke(
        main, ["audit", *map(str, words), "--config", str(config)], catch_exceptions=False
    )


@pytest.fixture
def kept(audit, folder, tmp_path):
    """A checkpoint of four records in two files."""
    write_log(folder, CALLS[:2])
    write_log(folder, CALLS[2:3], part_bytes=1)
    write_log(folder, CALLS[3:])
    (tmp_path / "kept.json").write_text(audit("checkpoint").stdout)
    return tmp_path / "kept.json"


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_a_wrong_state_folder_is_an_error_and_nothing_is_created(audit, tmp_path):
    assert "Cannot read the audit log" in audit("verify").stderr
    (tmp_path / "secret").unlink()

    assert "There is no secret" in audit("verify").stderr
    assert [path.name for path in tmp_path.iterdir()] == ["chartgate.toml"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_checkpoint_holds_as_the_log_grows(audit, folder, kept, encoding):
    kept.write_text(json.dumps(json.loads(kept.read_text()), indent=2, sort_keys=True), encoding)
    write_log(folder, [entry()])
    result = audit("verify", "--checkpoint", kept)

    assert result.exit_code == 0
    assert "Verified 5 records in 1 chain." in result.stdout


def cut_tail(files):
    files[-1].write_bytes(files[-1].read_bytes().splitlines(keepends=True)[0])


def cut_and_continue(files):
    cut_tail(files)
    write_log(files[0].parent, map(entry, "xy"))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (cut_tail, "ends at record 3, but the checkpoint has 4"),
        (cut_and_continue, "line 2: it differs from the checkpoint"),
        (lambda files: files[-1].unlink(), "ends at record 2"),
        (lambda files: [path.unlink() for path in files], "was deleted"),
    ],
)
def test_only_a_checkpoint_finds_a_lost_end(audit, folder, kept, damage, complaint):
    damage(sorted(folder.glob("*.jsonl")))
    result = audit("verify", "--checkpoint", kept)

    assert audit("verify").exit_code == 0
    assert result.exit_code == 1
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [("[4,", "[3,", "signature"), ('"v":1', '"v":2', "version 2"), ("{", "", "does not hold one checkpoint")],
)
def test_an_edited_checkpoint_is_refused(audit, kept, old, new, complaint):
    kept.write_text(kept.read_text().replace(old, new))

    assert complaint in audit("verify", "--checkpoint", kept).stderr


def test_export_is_valid_audit_events(audit, folder):
    odd = [
        entry(caller="", client=" ", tool="", revision=""),
        entry(client="a\x00\n", tool=" no  such\ttool "),
    ]
    write_log(folder, CALLS + odd)
    lines = audit("export").stdout.splitlines()
    events = [AuditEvent.model_validate_json(line) for line in lines]
    patient, _, observations = events[0].entity

    assert len({event.id for event in events}) == 6
    assert not any(empty in line for line in lines for empty in ('""', "[]", "{}", "null"))
    assert [event.outcome for event in events[:3]] == ["0", "0", "4"]
    assert [agent.name for agent in events[0].agent] == ["ana", "host"]
    assert events[0].purposeOfEvent[0].coding[0].code == "BTG"
    assert patient.what.identifier.value == P1
    assert {detail.type: detail.valueString for detail in observations.detail} == {
        "released": "2",
        "released-hashes": " ".join(CALLS[0].released["Observation"]),
        "counted": "7",
        "withheld:restricted": "1",
    }


@pytest.mark.parametrize("spelling", ["p1", "Patient/p1", " patient/p1 "])
def test_report_has_one_patients_calls_in_order_of_time(audit, folder, spelling):
    write_log(folder, CALLS)
    rows = rows_of(audit("report", "--patient", spelling, "--csv"))

    assert [(row["request"], row["released"], row["withheld"]) for row in rows] == [
        ("refused", "", ""),
        ("search", "2 Observation", "1 Observation (restricted)"),
        ("find", "1 Patient", ""),
    ]


def test_report_on_one_record(audit, folder):
    write_log(folder, CALLS)
    seen = audit("report", "--patient", "p1", "--record", "observation/o2", "--csv")
    unseen = audit("report", "--patient", "p1", "--record", "Observation/o3")

    assert [row["request"] for row in rows_of(seen)] == ["search"]
    assert "No call" in unseen.stderr
    assert audit("report", "--patient", "p1", "--record", "o2").exit_code == 2
    assert audit("report", "--patient", "Observation/o2").exit_code == 2


def test_client_names_stay_text(audit, folder):
    names = ["=1+1", " @SUM(A1)", "x;-2", "\t=1", "a\x1b[2J\nb\u202e", 'José, "the" host']
    write_log(folder, [entry(patient=P1, client=name) for name in names])
    table = audit("report", "--patient", "p1").stdout.splitlines()
    cells = [row["client"] for row in rows_of(audit("report", "--patient", "p1", "--csv"))]

    assert cells == ["'=1+1", "' @SUM(A1)", "x;'-2", r"\t=1", r"a\x1b[2J\nb\u202e", 'José, "the" host']
    assert len(table) == 1 + len(names)
    assert all(line.isprintable() for line in table)


@pytest.mark.parametrize("command", [["verify"], ["checkpoint"], ["export"], ["report", "--patient", "p1"]])
def test_a_broken_log_gives_no_output(audit, folder, command):
    [path] = write_log(folder, CALLS)
    assert audit(*command).stdout
    path.write_bytes(path.read_bytes().replace(b"find_patient", b"fhir_search"))
    result = audit(*command)

    assert (result.exit_code, result.stdout) == (1, "")
    assert f"{path.name}, line 4" in result.stderr
