"""The allow-list, as records before and after."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartgate.clinical.deidentify.ages import POOLED
from chartgate.clinical.deidentify.parameters import shown_parameters
from chartgate.clinical.deidentify.pseudonyms import Pseudonyms
from chartgate.clinical.deidentify.walker import Walker
from chartgate.fhir.definitions import PATIENT_LINKS, elements
from chartgate.fhir.references import ServerBase
from tests.harness import loinc, quantity, ref

NAMES = Pseudonyms(b"a secret of some length")
UUID = "0a1b2c3d-0000-4000-8000-00000000ff00"


def after(kind, **given):
    built, _ = Walker(NAMES, ServerBase("https://ehr.test/fhir"), 2030).record(
        {"resourceType": kind, **given}
    )
    return {key: value for key, value in built.items() if key != "resourceType"}


def test_a_patient_keeps_gender_year_and_state():
    assert after(
        "Patient",
        id="p",
        meta={"source": "ward 3", "tag": [{"code": "vip"}], "lastUpdated": "2024-03-15T10:00:00Z"},
        name=[{"family": "Okafor"}],
        identifier=[{"value": "123"}],
        telecom=[{"value": "555-0100"}],
        contact=[{"gender": "male"}],
        extension=[{"url": "birthPlace", "valueString": "Salem"}],
        nickname="Ada",
        gender="female",
        birthDate="1970-03-15",
        _birthDate={"extension": [{"valueDateTime": "1970-03-15T04:00:00Z"}]},
        address=[
            {"line": ["1 Elm St"], "city": "Salem", "postalCode": "01970", "state": "MA"},
            {"state": "Salem"},
        ],
        generalPractitioner=[
            ref("https://ehr.test/fhir/Practitioner/7/_history/2", display="Dr Lee"),
            ref("urn:x"),
        ],
    ) == {
        "id": NAMES.of("Patient", "p"),
        "gender": "female",
        "birthDate": "1970",
        "address": [{"state": "MA"}],
        "generalPractitioner": [ref(f"Practitioner/{NAMES.of('Practitioner', '7')}")],
    }


def test_only_public_codes_keep_a_name():
    def code(*codings, **more):
        return after("Observation", code={"coding": list(codings), **more})["code"]

    (a1c,) = loinc("4548-4", "HbA1c")["coding"]
    local = {"system": "https://lab.test", "code": "A1", "display": "Ada's test"}
    assert code(local, a1c, text="Ada's A1c") == loinc("4548-4", "HbA1c")
    for name in ("HbA1c of 2024-03-15", "call 617-555-0100", "ada@mail.test"):
        assert code(a1c | {"display": name}) == loinc("4548-4")
    hl7 = {"system": "http://terminology.hl7.org/CodeSystem/observation-category", "code": "laboratory"}
    assert code(hl7 | {"display": "Ada"}) == {"coding": [hl7 | {"display": "Laboratory"}]}
    stand_ins = [code(local), code(a1c | {"code": "Ada"}), code(hl7 | {"code": "ada"}), code(text="Ada")]
    assert len({each["coding"][0]["code"] for each in stand_ins}) == 4
    assert all(re.fullmatch(r"hidden-[0-9a-f]{12}", each["coding"][0]["code"]) for each in stand_ins)


def test_uncoded_things_stay_apart():
    unknown = {"system": "http://terminology.hl7.org/CodeSystem/v3-NullFlavor", "code": "UNK"}
    coded = after("Observation", code={"coding": [unknown], "text": "Lithium"})["code"]
    assert coded == {"coding": [{"system": "urn:chartgate:hidden", "code": NAMES.hidden("Lithium")}, unknown]}
    assert after("Observation", code={"coding": [unknown]})["code"]["coding"][0]["display"] == "unknown"


def test_what_changes_a_records_meaning_still_shows():
    changed = after(
        "Condition",
        modifierExtension=[{"url": "https://ehr.test/ada", "valueString": "Ada"}],
        implicitRules="https://ehr.test/ada",
        verificationStatus={"text": "Entered in error"},
    )
    assert changed == {
        "modifierExtension": [{"url": "urn:chartgate:hidden", "valueCode": "masked"}],
        "implicitRules": "urn:chartgate:hidden",
        "verificationStatus": {"coding": [{"code": "entered-in-error"}]},
    }
    assert after("Observation", status="ask ada") == {"status": "masked"}


@pytest.mark.parametrize(
    "unit", ["%", "mg/dL", "mm[Hg]", "10*3/uL", "mL/min/{1.73_m2}", "kg/m²", "beats/minute"]
)
def test_plain_units_survive(unit):
    assert after("Observation", valueQuantity=quantity("7.0", unit))["valueQuantity"] == quantity("7.0", unit)


@pytest.mark.parametrize("unit", ["mg per Ada", "{Ada}", "2024-03-15", "3/15/24", "555 0100"])
def test_other_units_get_a_stand_in(unit):
    assert after("Observation", valueQuantity=quantity("7.0", unit))["valueQuantity"]["unit"] == NAMES.hidden(
        unit
    )


def test_ages_over_89_are_pooled():
    assert after("Patient", birthDate="1941-01-01") == {"birthDate": "1941"}
    assert after("Patient", birthDate="1940-12-31") == {}
    assert after("Patient", birthDate="1930", deceasedDateTime="2010-05-01")["birthDate"] == "1930"
    assert after("Patient", birthDate="1930", deceasedDateTime="2021-05-01") == {"deceasedDateTime": "2021"}
    assert after("Immunization", occurrenceDateTime="1938-02-01") == {}
    assert after("Condition", onsetAge=quantity("89", "a")) == {"onsetAge": quantity("89", "a")}
    assert after("Condition", onsetAge=quantity("95", "d")) == {"onsetAge": quantity("95", "d")}
    for age in (quantity("93", "a"), quantity("1116", "months"), {"value": 93}):
        assert after("Condition", onsetAge=age) == {"onsetAge": POOLED}
    ends = {"low": {"value": 85}, "high": {"value": 95}}
    assert after("Condition", onsetRange=ends) == {"onsetRange": {"low": {"value": 85}}}
    assert after("Observation", valueQuantity=quantity("93", "years")) == {"valueQuantity": POOLED}
    assert after("Observation", code=loinc("30525-0"), valueInteger=93)["valueQuantity"] == POOLED


@pytest.mark.parametrize("id_", ["1", "1234567", UUID, UUID.upper()[:31], "x" * 31])
def test_pseudonyms_are_fhir_ids_that_only_their_secret_reverses(id_):
    pseudonym = NAMES.of("Observation", id_)
    assert re.fullmatch(r"[A-Za-z0-9.-]{48,64}", pseudonym)
    assert Pseudonyms(b"a secret of some length").reveal(pseudonym) == ("Observation", id_)
    assert Pseudonyms(b"another secret, as long").reveal(pseudonym) is None
    assert NAMES.of("Patient", id_) != pseudonym
    assert NAMES.reveal(id_) is None


def test_long_and_odd_ids_come_back_too():
    assert NAMES.reveal(NAMES.of("Patient", "e_" * 100)) == ("Patient", "e_" * 100)
    assert [NAMES.reveal(text) for text in ("", "é", "AAAA")] == [None] * 3


KEYS = st.sampled_from(
    [
        *elements("Observation"),
        *["coding", "system", "display", "reference", "value", "unit", "low", "start", "resourceType"],
    ]
)
SHAPES = st.recursive(
    st.sampled_from(["Ada", "Observation", 1, True, None]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(SHAPES)
def test_no_shape_carries_text_through(shape):
    for kind in ("Observation", "MedicationRequest", "Patient"):
        assert "Ada" not in json.dumps(after(kind, **dict.fromkeys(elements(kind), shape)))


def test_the_policy_lists_the_parameters_that_the_table_implies():
    """If not, run scripts/generate_deidentification.py."""
    listed = Path(__file__).parents[2] / "policies/chartgate/privacy/shown/data.json"
    assert json.loads(listed.read_text()) == {kind: shown_parameters(kind) for kind in PATIENT_LINKS}
