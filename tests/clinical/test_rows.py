import pytest

from chartgate.clinical.rows import (
    COLUMNS,
    concepts_of,
    name_of,
    row,
    show_number,
    status_of,
    time_of,
    value_of,
)
from chartgate.fhir.dates import span_of
from chartgate.fhir.exact_json import Number


def cells(kind, medications=(), modifiers=(), **elements):
    return dict(zip(COLUMNS, row({"resourceType": kind, **elements}, medications, modifiers), strict=True))


def coded(code, display=None, system=None):
    coding = {"code": code, "display": display, "system": system}
    return {"coding": [{key: value for key, value in coding.items() if value}]}


def amount(value, unit, **more):
    return {"value": Number(value), "unit": unit, **more}


def component(code, name, value, **more):
    return {"code": coded(code, name), "valueQuantity": amount(value, "mmHg"), **more}


SYSTOLIC, DIASTOLIC = component("8480-6", "Systolic", "120"), component("8462-4", "Diastolic", "80")


def test_a_lab_result_and_its_pieces():
    code = {
        "text": "Hemoglobin A1c",
        "coding": [{"code": "LAB1"}, {"system": "http://loinc.org", "code": "4548-4"}],
    }
    a1c = {
        "resourceType": "Observation",
        "id": "o1",
        "status": "final",
        "code": code,
        "issued": "2024-03-16T00:00:00Z",
        "effectiveDateTime": "2024-03-15",
        "valueQuantity": amount("7.0", "%"),
    }
    assert row(a1c) == ["o1", "2024-03-15", "Hemoglobin A1c", "4548-4", "7.0 %", "final"]
    assert (time_of(a1c), name_of(a1c), value_of(a1c), status_of(a1c)) == (
        "2024-03-15",
        "Hemoglobin A1c",
        "7.0 %",
        "final",
    )
    assert concepts_of(a1c) == [code]


@pytest.mark.parametrize(
    "written",
    ["7.0", "1.50", "1E-22", "1.2E+2", "9007199254740993", "1.234567891", "0.000000000012", "12345678901.0"],
)
def test_numbers_stay_as_written(written):
    assert show_number(Number(written)) == written


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("77.92857142857", "≈77.93"),
        ("-10.000000707805157", "≈-10.00"),
        ("123456.7890123", "≈123457"),
        ("9999.99999999", "≈10000"),
        ("0.0012345678901", "≈0.001235"),
        ("1.23456789012E-22", "≈1.235E-22"),
    ],
)
def test_float_noise_is_rounded_and_marked(written, shown):
    assert show_number(Number(written)) == shown


@pytest.mark.parametrize(
    ("elements", "shown"),
    [
        ({"valueQuantity": amount("4", "%", comparator="<")}, "<4 %"),
        ({"valueInteger": 0}, "0"),
        ({"valueBoolean": False}, "false"),
        ({"valueCodeableConcept": coded("266919005", "Never smoked")}, "Never smoked"),
        ({"valueRatio": {"numerator": {"value": 1}, "denominator": {"value": 128}}}, "1:128"),
        ({"valueRange": {"low": amount("1", "g"), "high": amount("1500", "mg")}}, "1 g to 1500 mg"),
        ({"dataAbsentReason": coded("error")}, "no value: error"),
        ({"component": [DIASTOLIC, SYSTOLIC]}, "120/80 mmHg"),
        (
            {"component": [SYSTOLIC, DIASTOLIC, component("8478-0", "Mean", "93")]},
            "120/80 mmHg; Mean: 93 mmHg",
        ),
        ({"component": [DIASTOLIC]}, "Diastolic: 80 mmHg"),
        (
            {"component": [{**SYSTOLIC, "interpretation": [coded("H")]}, DIASTOLIC]},
            "Systolic: 120 mmHg (flag H); Diastolic: 80 mmHg",
        ),
        (
            {
                "valueQuantity": amount("4.10", "mg/L"),
                "interpretation": [coded("H", "High")],
                "referenceRange": [{"high": amount("3.0", "mg/L"), "type": coded("therapeutic")}],
            },
            "4.10 mg/L; flag High; ref <=3.0 mg/L (therapeutic)",
        ),
    ],
)
def test_observation_values(elements, shown):
    assert cells("Observation", **elements)["value"] == shown


@pytest.mark.parametrize(
    ("period", "shown"),
    [
        ({"start": "2020", "end": "2021"}, "2020/2021"),
        ({"start": "2020"}, "2020/(no end)"),
        ({"end": "2021"}, "(no start)/2021"),
    ],
)
def test_periods(period, shown):
    assert cells("Encounter", period=period)["time"] == shown
    assert span_of(time_of({"resourceType": "Encounter", "period": period})) == span_of(period)


def test_a_time_that_is_no_date_goes_to_the_value():
    shown = cells(
        "Condition", onsetAge=amount("52", "years"), recordedDate="2012", abatementString="in spring"
    )
    assert (shown["time"], shown["value"]) == ("2012", "onset age 52 years; abated in spring")


ONCE_A_DAY = {"frequency": 1, "period": 1, "periodUnit": "d"}


@pytest.mark.parametrize(
    ("dosage", "shown"),
    [
        (
            {
                "doseAndRate": [{"doseQuantity": amount("5", "mg")}],
                "route": {"text": "oral"},
                "timing": {"repeat": {"period": 4, "periodMax": 6, "periodUnit": "h"}},
                "asNeededBoolean": True,
            },
            "5 mg oral every 4-6 h as needed",
        ),
        ({"doseAndRate": [{"doseQuantity": {"value": 2}}], "timing": {"repeat": ONCE_A_DAY}}, "dose 2 1x/d"),
        ({"timing": {"repeat": ONCE_A_DAY, "code": {"text": "every 6 hr"}}}, "every 6 hr"),
        ({"timing": {"repeat": {**ONCE_A_DAY, "boundsPeriod": {"end": "2024"}}}}, "1x/d until 2024"),
        ({"route": {"text": "oral"}, "text": "Halve after a week"}, "oral (Halve after a week)"),
    ],
)
def test_dosages(dosage, shown):
    assert cells("MedicationRequest", dosageInstruction=[dosage])["value"] == shown


def test_answers_are_found_at_any_depth():
    item = {
        "text": "Smokes",
        "answer": [{"valueBoolean": True, "item": [{"linkId": "n", "answer": [{"valueInteger": 5}]}]}],
    }
    for _ in range(2000):
        item = {"text": "Group", "item": [item]}
    assert cells("QuestionnaireResponse", item=[item])["value"] == "Smokes: true; n: 5"


NAMED = {
    "id": "m",
    "code": coded("0009"),
    "identifier": [{"value": "CATA2"}, {"system": "urn:drug-name", "value": "Clonidine"}],
}
MIX = {
    "ingredient": [
        {"itemReference": {"reference": "Medication/m"}},
        {"itemReference": {"reference": "#gone"}},
    ]
}


@pytest.mark.parametrize(
    ("elements", "medications", "name", "code"),
    [
        ({"medicationCodeableConcept": coded("1", "Warfarin")}, [], "Warfarin", "1"),
        ({"medicationCodeableConcept": coded("Propofol")}, [], "Propofol", "Propofol"),
        ({"medicationReference": {"display": "Old"}}, [{"code": coded("1", "Warfarin")}], "Warfarin", "1"),
        ({}, [NAMED], "Clonidine", "0009"),
        ({}, [MIX, NAMED], "Clonidine + unresolved", None),
        ({"medicationReference": {"display": "Aspirin"}}, [{"code": coded("0009")}], "Aspirin", "0009"),
        ({"medicationReference": {"identifier": {"value": "Heparin"}}}, [], "Heparin", None),
        ({"medicationReference": {"identifier": {"value": "dead-beef-01"}}}, [], "unresolved", None),
        ({"medicationReference": {"reference": "Medication/m"}}, [], "unresolved", None),
    ],
)
def test_drug_names(elements, medications, name, code):
    shown = cells("MedicationRequest", medications, **elements)
    assert (shown["name"], shown["code"]) == (name, code)


def test_a_name_from_an_identifier_is_among_the_concepts():
    assert concepts_of({"resourceType": "MedicationRequest"}, [NAMED]) == [
        coded("0009"),
        {"text": "Clonidine"},
    ]


@pytest.mark.parametrize(
    ("kind", "elements", "shown"),
    [
        ("MedicationRequest", {"status": "active", "intent": "order", "doNotPerform": False}, "active"),
        (
            "MedicationRequest",
            {"status": "active", "intent": "plan", "doNotPerform": True},
            "DO NOT PERFORM, active, intent plan",
        ),
        ("Condition", {"verificationStatus": {**coded("refuted"), "text": "Checked"}}, "refuted"),
        ("DocumentReference", {"docStatus": "preliminary"}, "document preliminary"),
        (
            "Patient",
            {"active": False, "deceasedBoolean": True, "link": [{"type": "replaced-by"}]},
            "inactive, deceased, linked: replaced-by",
        ),
    ],
)
def test_status_marks(kind, elements, shown):
    assert cells(kind, **elements)["status"] == shown


def test_modifiers_outside_the_record_s_own_elements():
    urls = [f"https://example.org/ext/{name}" for name in "aabcde"]
    shown = cells("MedicationRequest", [{"status": "entered-in-error"}], urls)
    assert shown["status"] == "drug entered-in-error, MODIFIED by extension a b c +2"


def test_a_long_mark_pushes_out_no_other():
    shown = cells(
        "Immunization", (), ["urn:negated"], status="x" * 900, implicitRules="y" * 900, isSubpotent=True
    )
    assert len(shown["status"]) <= 300
    assert all(mark in shown["status"] for mark in ("x…", "implicit rules", "subpotent", "urn:negated"))


@pytest.mark.parametrize("filler", ["a", "a "])
def test_a_cut_leaves_a_number_whole_or_drops_it(filler):
    kept = set()
    for length in range(275, 300):
        value = cells(
            "Observation", valueString=(filler * 300)[:length] + " <12.5E+3 mg/dL and so on, and on"
        )["value"]
        assert len(value) <= 300 and value.endswith("…")
        kept.add(value.lstrip("a ").removesuffix("…").partition(" and")[0])
    assert kept == {"", "<12.5E+3 mg/dL"}
