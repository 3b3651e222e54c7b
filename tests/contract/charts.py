"""What is loaded: a Synthea chart (generated, where the samples are absent), and one of awkward cases."""

from collections import Counter
from functools import cache

from chartgate_sandbox.files import read_resources
from chartgate_sandbox.generator import generate
from chartgate_sandbox.seed_order import references_in
from tests.harness import labelled, loinc, observation, quantity, record, ref
from tests.real_data import FHIR_DATA

EDGE, STRANGER = "edge", "stranger"
RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"
TIMES = {
    "tokyo": {"effectiveDateTime": "2024-01-01T00:30:00+09:00"},
    "boston": {"effectiveDateTime": "2023-12-31T22:00:00-05:00"},
    "day": {"effectiveDateTime": "2022-06-15"},
    "month": {"effectiveDateTime": "2021-03"},
    "year": {"effectiveDateTime": "2018"},
    "instant": {"effectiveInstant": "2017-02-01T10:00:00.123Z"},
    "period": {"effectivePeriod": {"start": "2019-01-01T00:00:00Z", "end": "2020-12-31T00:00:00Z"}},
    "open": {"effectivePeriod": {"start": "2016-06-01T00:00:00Z"}},
    "undated": {},
}


def _drug(id_, name, code):
    return {
        "resourceType": "Medication",
        "id": id_,
        "code": {"coding": [{"system": RXNORM, "code": code}], "text": name},
    }


def _order(id_, target, **elements):
    return record(
        "MedicationRequest",
        id_,
        EDGE,
        status="active",
        intent="order",
        medicationReference=ref(target),
        **elements,
    )


AWKWARD = [
    *({"resourceType": "Patient", "id": id_} for id_ in (EDGE, STRANGER)),
    *(observation(id_, EDGE, valueQuantity=quantity("7.25"), **time) for id_, time in TIMES.items()),
    observation("restricted", EDGE, meta=labelled("R"), effectiveDateTime="2025-01-01"),
    observation("theirs", STRANGER, code=loinc("2339-0"), performer=[ref(f"Patient/{EDGE}")]),
    _drug("warfarin", "Warfarin", "11289"),
    _drug("insulin", "Insulin", "5856"),
    _order("first", "Medication/warfarin"),
    _order("second", "Medication/insulin"),
    _order("third", "#m", contained=[_drug("m", "Aspirin", "1191")]),
]


@cache
def _synthea():
    folder = FHIR_DATA / "synthea-2021"
    if not folder.is_dir():
        return list(generate(1))
    found = list(read_resources(*folder.glob("*Information*"), *folder.glob("Armando772*")))
    # Medplum's in-memory router slows down with every record, so what nothing refers to is left out.
    chart = [r for r in found if r["resourceType"] == "Patient" or r.keys() & {"subject", "patient"}]
    chart = [r for r in chart if r["resourceType"] not in ("Claim", "ExplanationOfBenefit")]
    kept = {id(r) for r in chart}
    named = {reference["reference"] for r in chart for reference in references_in(r)}
    return [r for r in found if id(r) in kept or f"{r['resourceType']}/{r['id']}" in named]


def records():
    return [*_synthea(), *AWKWARD]


def synthea_patient():
    return next(r["id"] for r in _synthea() if r["resourceType"] == "Patient")


def synthea_chart():
    """The patient's records, by type."""
    chart = {}
    for resource in _synthea():
        if resource.keys() & {"subject", "patient"}:
            chart.setdefault(resource["resourceType"], []).append(resource)
    return chart


def commonest_code():
    return Counter(r["code"]["coding"][0]["code"] for r in synthea_chart()["Observation"]).most_common(1)[0][
        0
    ]
