import re
from base64 import b64decode

import pytest

from chartgate.fhir.definitions import elements
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import dumps
from chartgate_sandbox.generator import generate


@pytest.fixture(scope="module")
def cohort():
    return list(generate(60))


def chart(records, number, resource_type):
    owner = {"reference": f"Patient/patient-{number}"}
    return [
        each
        for each in records
        if each["resourceType"] == resource_type and each.get("subject", each.get("patient")) == owner
    ]


def test_a_patient_depends_on_the_seed_and_not_on_the_count(cohort):
    few = list(generate(7))
    assert few == cohort[: len(few)]
    assert few != list(generate(7, seed=2))


@pytest.mark.parametrize("seed", range(1, 9))
def test_the_first_patients_show_the_same_things_under_every_seed(seed):
    records = list(generate(5, seed))
    a1c = [
        each["valueQuantity"]["value"]
        for each in chart(records, 1, "Observation")
        if texts(each, "code", "coding", "code") == ["4548-4"] and each["status"] != "entered-in-error"
    ]
    assert len(a1c) >= 12 and any(value.endswith(".0") for value in a1c)
    assert len(chart(records, 1, "AllergyIntolerance")) == 2
    assert [each["id"] for each in records if "deceasedDateTime" in each] == ["patient-4"]
    drugs = dumps(chart(records, 2, "MedicationRequest"))
    assert b"855332" in drugs and b"198335" in drugs
    assert b'"code":"R"' in dumps(chart(records, 5, "Condition"))


def test_every_reference_leads_to_an_earlier_record(cohort):
    known = set()
    for record in cohort:
        assert set(re.findall(r'"reference":"(.*?)"', dumps(record).decode())) <= known
        known.add(f"{record['resourceType']}/{record['id']}")
    assert len(known) == len(cohort)
    assert 170 < len(cohort) / 60 < 230


def test_every_element_is_one_that_r4_defines(cohort):
    def check(node, structure):
        for name, value in node.items():
            if name != "resourceType":
                element = elements(structure)[name]
                assert value not in ([], {}, "", None) and (type(value) is list) == element.repeats
                for each in value if element.repeats else [value]:
                    if type(each) is dict:
                        check(each, element.type)

    for record in cohort[:3000]:
        check(record, record["resourceType"])


@pytest.mark.parametrize(
    "mess",
    ['"[lb_av]"', '"umol/L"', '"corrected"', '"entered-in-error"', '"medicationReference"', '"716186003"'],
)
def test_charts_are_untidy(cohort, mess):
    assert any(mess.encode() in dumps(record) for record in cohort)


def test_nothing_happens_after_death(cohort):
    for patient in (each for each in cohort if "deceasedDateTime" in each):
        number = patient["id"].removeprefix("patient-")
        last_visit = max(each["period"]["end"] for each in chart(cohort, number, "Encounter"))
        assert last_visit < patient["deceasedDateTime"]
        assert all(each["status"] != "active" for each in chart(cohort, number, "MedicationRequest"))


def test_only_restricted_records_speak_of_a_restricted_condition(cohort):
    secret = re.compile(rb"depressi|sertraline|312941|phq", re.IGNORECASE)
    for record in cohort:
        note = b"".join(map(b64decode, texts(record, "content", "attachment", "data")))
        told = secret.search(note or dumps(record | {"id": "", "encounter": ""}))
        assert bool(told) == ("meta" in record) or record["resourceType"] == "Medication"
