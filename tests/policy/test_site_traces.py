"""Two charts that differ only in withheld records must give the same answers."""

import re

import pytest

from tests.harness import loinc, observation, quantity, record, ref, running_opa

RULES = """package chartgate.site

deny_record contains {"index": i, "reason": "sensitive"} if {
	some i, record in input.records
	"http://loinc.org|0-0" in record.codes
}
"""
SECRET = loinc("0-0", "Secret hemoglobin")
LAB = [{"coding": [{"code": "laboratory"}]}]
ACTIVE = {"coding": [{"code": "active"}]}

CALLS = [
    ("fhir_search", {"resource_type": "Observation", "page_size": 2}),
    ("fhir_search", {"resource_type": "Observation", "page_size": 3, "format": "fhir"}),
    ("fhir_search", {"resource_type": "Observation", "page_size": 2, "params": ["_sort=-date"]}),
    ("fhir_search", {"resource_type": "Observation", "params": ["code=0-0"]}),
    ("fhir_search", {"resource_type": "MedicationRequest", "params": ["code=0-0"]}),
    ("fhir_search", {"resource_type": "Procedure"}),
    ("fhir_read", {"resource_type": "Observation", "id": "h0"}),
    ("fhir_read", {"resource_type": "DiagnosticReport", "id": "r"}),
    ("fhir_read", {"resource_type": "Medication", "id": "hm", "via": "MedicationRequest/ho"}),
    *(("fhir_aggregate", {"resource_type": "Observation", "op": op}) for op in ("count", "last", "mean")),
    ("fhir_aggregate", {"resource_type": "Observation", "op": "count", "encounter": "last"}),
    ("get_observation_trend", {"text": "hemoglobin"}),
    ("get_observations", {"text": "secrte"}),
    *(("search_codes", {"text": text}) for text in ("secret", "secrte", "hemoglobin")),
    *((f"get_{name}", {}) for name in ("observations", "conditions", "medications", "allergies")),
    *((f"get_{name}", {}) for name in ("encounters", "reports", "patient_summary")),
]


@pytest.fixture(scope="module")
async def opa(tmp_path_factory):
    async with running_opa(tmp_path_factory.mktemp("site"), RULES) as process:
        yield process


def result(id_, day, code, **more):
    when = f"2024-01-{day:02}"
    return observation(
        id_, code=code, category=LAB, effectiveDateTime=when, valueQuantity=quantity(str(day)), **more
    )


def chart(*, with_secrets):
    """Withheld records come first, between and last."""
    records = []
    for n in range(7):
        records += [result(f"h{n}", 20 + n, SECRET), observation(f"u{n}", code=SECRET)] * with_secrets
        records += [result(f"o{n}", 1 + n, loinc("718-7", "Hemoglobin"))] * (n < 6)
    records += [
        record(
            "DiagnosticReport",
            "r",
            code=loinc("1", "Panel"),
            result=[ref("Observation/h0", display="Secret")],
        ),
        record("Encounter", "e", status="finished", period={"start": "2024-01-01", "end": "2024-01-03"}),
        record("MedicationRequest", "m", status="active", medicationCodeableConcept=loinc("2", "Aspirin")),
    ]
    secrets = [
        {"resourceType": "Medication", "id": "hm", "code": SECRET},
        record("MedicationRequest", "ho", status="active", medicationReference=ref("Medication/hm")),
        record(
            "MedicationRequest",
            "hg",
            status="stopped",
            medicationReference=ref("Medication/gone"),
            reasonCode=[SECRET],
        ),
        record("Encounter", "he", status="finished", period={"start": "2024-01-20"}, reasonCode=[SECRET]),
        record("Observation", "hv", code=SECRET, status="entered-in-error", effectiveDateTime="never"),
        {"resourceType": "Observation", "id": "hs", "code": SECRET, "subject": {"display": "someone"}},
        {"resourceType": "Procedure", "subject": ref("Patient/p"), "code": SECRET, "id": "not an id"},
        *(
            record(kind, "h", code=SECRET, clinicalStatus=ACTIVE)
            for kind in ("Condition", "AllergyIntolerance")
        ),
    ]
    return records + secrets * with_secrets


async def transcript(agent):
    answers = []
    for tool, arguments in CALLS:
        pages = await agent.pages(await agent.call(tool, **arguments))
        for handle in [page["handle"] for page in pages if "handle" in page]:
            pages.append(await agent.call("fhir_result", handle=handle, action="inspect"))
        answers.append(re.sub(r"'[cr][0-9a-f]{12}'|'fetched': '[^']*'", "", str(pages)))
    return answers


async def test_withheld_records_leave_no_trace(start, fhir):
    fhir.page_size, patients, worlds = 4, dict(fhir.records), []
    for with_secrets in (False, True):
        fhir.records = dict(patients)
        fhir.add(*chart(with_secrets=with_secrets))
        worlds.append(await transcript(await start(now="2025-01-01")))

    for call, plain, secretive in zip(CALLS, *worlds, strict=True):
        assert plain == secretive, call
    assert "o5" in worlds[1][0] and "Secret" not in str(worlds[1])
    assert "invalid_argument" not in str(worlds[1])
