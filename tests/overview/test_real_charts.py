"""The clinical tools on Synthea and MIMIC charts. Expectations come from the files, by no gateway code."""

import gc
import gzip
import json
import re
from collections import Counter
from datetime import datetime
from decimal import Decimal
from statistics import median

import pytest

from chartgate_sandbox.files import read_resources
from chartgate_sandbox.server import running_sandbox
from tests.gate.test_real_patients import COHORTS, charts_in
from tests.harness import ids, parse
from tests.overview.charts import notes, table
from tests.real_data import FHIR_DATA, needs_real_data

pytestmark = needs_real_data
LARGEST_MIMIC = 4
OVER = {"resolved", "inactive", "completed", "stopped", "cancelled"}


def current(chart, *kinds):
    def status(record):
        return record.get("status") or record.get("clinicalStatus", {"coding": [{}]})["coding"][0].get("code")

    return {id_ for kind in kinds for id_, record in chart[kind].items() if status(record) not in OVER}


def has_code(concept, code):
    return any(coding["code"] == code for coding in concept.get("coding", ()))


def readings(chart, code):
    """(instant, id, value), oldest first."""
    return sorted(
        (datetime.fromisoformat(record["effectiveDateTime"]), id_, Decimal(part["valueQuantity"]["value"]))
        for id_, record in chart["Observation"].items()
        for part in (record, *record.get("component", ()))
        if has_code(part["code"], code) and "value" in part.get("valueQuantity", ())
    )


def is_near(shown, expected):
    number = Decimal(shown.split()[0].lstrip("≈"))
    return abs(number - expected) <= abs(expected) / 1000 if shown[0] == "≈" else number == expected


async def check_lists(call, chart):
    expected = {
        "get_conditions": current(chart, "Condition"),
        "get_medications": current(chart, "MedicationRequest", "MedicationStatement"),
        "get_allergies": current(chart, "AllergyIntolerance"),
    }
    for tool, wanted in expected.items():
        pages = [await call(tool)]
        while "cursor" in pages[-1]:
            pages.append(await call("fhir_page", cursor=pages[-1]["cursor"]))
        assert sorted(ids(*pages)) == sorted(wanted)
    for tool, kind, time in (
        ("get_encounters", "Encounter", lambda record: record["period"]["start"]),
        ("get_reports", "DiagnosticReport", lambda record: record["effectiveDateTime"]),
    ):
        times = {id_: datetime.fromisoformat(time(record)) for id_, record in chart[kind].items()}
        assert [times[id_] for id_ in ids(await call(tool))] == sorted(times.values(), reverse=True)[:10]


async def check_summary(call, chart):
    summary = await call("get_patient_summary")
    shown = {
        name: {row["id"] for row in table(summary) if row["section"] == name} for name in summary["sections"]
    }
    assert shown["allergies"] == current(chart, "AllergyIntolerance")
    assert shown["problems"] <= current(chart, "Condition")
    assert shown["medications"] <= (drugs := current(chart, "MedicationRequest", "MedicationStatement"))
    if not summary["sections"]["medications"].get("cut"):
        named = {
            id_: r.get("medicationCodeableConcept", {}).get("text")
            for id_, r in chart["MedicationRequest"].items()
        }
        assert set(map(named.get, shown["medications"])) == set(map(named.get, drugs))
    (patient,) = chart["Patient"].values()
    assert summary["patient"].get("deceased") == patient.get("deceasedDateTime")
    assert not {"deceased", "age"} <= summary["patient"].keys()


async def check_trend(call, chart, text, code):
    expected = readings(chart, code)
    found = [s for s in (await call("get_observation_trend", text=text))["series"] if s["code"] == code]
    assert len(found) == bool(expected)
    if expected:
        (series,), values = found, [value for _, _, value in expected]
        assert (series["count"], series["first"]["id"], series["last"]["id"]) == (
            len(values),
            expected[0][1],
            expected[-1][1],
        )
        assert is_near(series["min"]["value"], min(values))
        assert is_near(series["max"]["value"], max(values))
        assert is_near(series["mean"], sum(values) / len(values))
        assert len(values) == 1 or is_near(series["change"], values[-1] - values[0])


async def check_codes(call, chart):
    expected = [record for record in chart["Observation"].values() if has_code(record["code"], "4548-4")]
    counts = [
        row["count"] for row in table(await call("search_codes", text="a1c")) if row["code"] == "4548-4"
    ]
    assert counts == [str(len(expected))] * bool(expected)
    latest = ids(await call("get_observations", code="4548-4"))[:1]
    assert latest == [id_ for _, id_, _ in readings(chart, "4548-4")[-1:]]


def only_the_largest(source, target):
    """The files without the other patients' lines, which would take most of the time to load."""
    files = {file.name: gzip.decompress(file.read_bytes()).splitlines() for file in source.glob("*.gz")}
    owner = re.compile(rb'"Patient/([\w-]+)"').search
    counts = Counter(found[1] for lines in files.values() for line in lines if (found := owner(line)))
    largest = dict(counts.most_common(LARGEST_MIMIC))
    for name, lines in files.items():
        kept = [line for line in lines if not (found := owner(line)) or found[1] in largest]
        (target / name).write_bytes(gzip.compress(b"\n".join(kept), 1))
    return target


@pytest.mark.parametrize("cohort", COHORTS)
async def test_answers_equal_the_files_and_stay_small(start, cohort, record_property, tmp_path):
    folder = only_the_largest(FHIR_DATA / cohort, tmp_path) if "mimic" in cohort else FHIR_DATA / cohort
    charts, sizes = charts_in(folder), {}
    patients = sorted(charts, key=lambda patient: -sum(map(len, charts[patient].values())))
    gc.freeze()  # Or every collection walks all of the charts.
    async with running_sandbox(read_resources(folder)) as url:
        agent = await start(fhir_url=url, access="clinician")
        for patient in patients[: LARGEST_MIMIC if "mimic" in cohort else None]:

            async def call(tool, patient=patient, **arguments):
                result = await agent.call(tool, patient=patient, **arguments)
                sizes.setdefault(tool, []).append(len(agent.text.encode()))
                return result

            await check_lists(call, charts[patient])
            await check_summary(call, charts[patient])
            await check_trend(call, charts[patient], "HbA1c", "4548-4")
            await check_trend(call, charts[patient], "systolic", "8480-6")
            await check_codes(call, charts[patient])
    record_property("text_bytes", json.dumps(sizes))
    assert max(sizes["get_patient_summary"]) <= 8000
    assert median(size for each in sizes.values() for size in each) <= (4096 if "mimic" in cohort else 2560)


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("vendor-sandboxes/epic/allergyintolerance-eq081-VQEgP8drUUqCWzHfw3.json", "not asked"),
        ("vendor-sandboxes/cerner/allergyintolerance-12724066.json.gz", "entered-in-error"),
        ("hl7-r4-examples/AllergyIntolerance-nka.json", 'Recorded as "no known allergy"'),
        ("hl7-r4-examples/AllergyIntolerance-nkla.json", "Other kinds are unknown"),
    ],
)
async def test_absent_allergies_as_others_code_them(agent, fhir, file, said):
    content = (FHIR_DATA / file).read_bytes()
    body = parse(gzip.decompress(content) if file.endswith(".gz") else content)
    for entry in body.get("body", body).get("entry", [{"resource": body}]):
        fhir.add(
            entry["resource"]
            | {"id": entry["resource"].get("id", "x"), "patient": {"reference": "Patient/p"}}
        )

    assert said in notes(await agent.call("get_allergies"))
