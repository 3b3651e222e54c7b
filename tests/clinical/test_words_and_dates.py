import pytest

from chartgate.clinical.labels import Label
from chartgate.clinical.matching import How, Matcher
from chartgate.clinical.passages import passages
from chartgate.clinical.windows import Window
from chartgate.errors import CallError
from chartgate.fhir.dates import parse_date

NOW = "2024-03-31T10:00:00Z"


@pytest.mark.parametrize(
    ("text", "name", "how"),
    [
        ("A1C", "Hemoglobin A1c/Hemoglobin.total in Blood", How.WORDS),
        ("HbA1c", "Hemoglobin A1c", How.SYNONYM),
        ("systolic BP", "Systolic Blood Pressure", How.SYNONYM),
        ("BP", "Subpleural nodule", None),
        ("INR", "Inrush", None),
        ("blood sugar", "Glucose", How.SYNONYM),
        ("blood sugar", "Glucose [Presence] in Urine", None),
        ("coumadin 5mg", "Warfarin Sodium 5 MG Oral Tablet", How.SYNONYM),
        ("warfarin 5 mg", "Warfarin Sodium 2.5 MG Oral Tablet", None),
        ("disease meniere", "Ménière's disease", How.WORDS),
        ("metfor", "Metformin", How.PREFIX),
        ("diabetes", "Prediabetes", None),
        ("vitamin k", "Vitamin with potassium", None),
        ('"heparin"', "Heparin Flush", None),
        ('"heparin" | "asthma"', "Asthma (disorder)", How.NAME),
        ("anticoagulant", "Eliquis 5 MG", How.SYNONYM),
        ("statin", "Lipitor 20 MG", How.SYNONYM),
        ("nsaid", "Advil", How.SYNONYM),
        ("insulin", "Lantus", How.SYNONYM),
        ("insulin", "NovoLOG FlexPen", How.SYNONYM),
        ("insulin glargine", "Humalog", None),
        ("opioid", "Percocet 5/325", How.SYNONYM),
        ("opioid", "Tylenol", None),
        ("penicillin", "PCN", How.SYNONYM),
        ("pcn", "Amoxicillin", How.SYNONYM),
        ("amoxicillin", "Penicillin V", None),
        ("sulfa", "Bactrim", How.SYNONYM),
        ("sulfa", "Morphine sulfate", None),
        ("potassium", "K", How.SYNONYM),
        ("potassium", "Vitamin K", None),
        ("sodium", "NA", How.SYNONYM),
        ("cancer", "Family history of malignant neoplasm", None),
        ("family history of cancer", "Family history of malignant neoplasm", How.SYNONYM),
        ("cancer", "Malignant hypertension", None),
        ("hypertension", "Portal hypertension", None),
        ("hypertension", "Essential hypertension", How.WORDS),
        ("pulmonary hypertension", "Other secondary pulmonary hypertension", How.WORDS),
        ("hypertension | portal", "Portal hypertension", How.WORDS),
        ("stroke", "Occlusion of carotid artery without mention of cerebral infarction", None),
        ("stroke", "Cerebral infarction without residual deficits", How.SYNONYM),
        ("type 2 diabetes", "Diabetes mellitus without mention of complication, type II", How.SYNONYM),
        ("type 2 diabetes", "Type 1 diabetes mellitus with stage 2 chronic kidney disease", None),
        ("ckd stage 2", "Type 1 diabetes mellitus with stage 2 chronic kidney disease", How.SYNONYM),
        ("BP", "Oxygen [Partial pressure] in Arterial blood", None),
        ("pulse", "Oxygen saturation in Arterial blood by Pulse oximetry", None),
        ("pulse ox", "Oxygen saturation in Arterial blood by Pulse oximetry", How.SYNONYM),
        ("creatinine", "Creatinine renal clearance", None),
        ("hdl", "Cholesterol non HDL", None),
        ("non-hdl", "Cholesterol non HDL", How.WORDS),
        ("heart attack", "Subendocardial infarction", How.SYNONYM),
    ],
)
def test_words_as_people_say_them(text, name, how):
    assert Matcher(text).how(Label((name,), ())) == how


def test_a_code_matches_in_its_own_system_only():
    label = Label((), (("http://loinc.org", "4548-4"),))
    assert Matcher(code="1-1, http://loinc.org|4548-4").how(label) == How.CODE
    assert Matcher(code="urn:other|4548-4").how(label) is None
    assert Matcher("a1c").how(label) == How.SYNONYM
    assert Matcher("potassium").how(Label((), (("http://loinc.org", "6298-4"),))) == How.SYNONYM


def test_passages_are_found_by_whole_synonyms():
    assert passages("Takes Coumadin.", "warfarin") == [(0, 15)]
    assert passages("BP 120/80", "blood pressure") and not passages("Subpleural nodule", "blood pressure")


@pytest.mark.parametrize(
    ("said", "date"),
    [
        ("2024/03", "2024-03"),
        ("3/2024", "2024-03"),
        ("15.03.2024", "2024-03-15"),
        ("03/15/2024", "2024-03-15"),
        ("March 5th, 2024", "2024-03-05"),
        ("2024-03-15 9:30:00-05:00", "2024-03-15T09:30:00-05:00"),
        ("90 days ago", "2024-01-01"),
        ("-1 month", "2024-02-29"),
        ("Last Year", "2023"),
        ("past year", "2023-03-31"),
        ("this month", "2024-03"),
        ("today", "2024-03-31"),
        ("24 hours ago", "2024-03-30T10:00:00+00:00"),
    ],
)
def test_dates_as_people_write_them(said, date):
    assert Window(said, "", NOW).since == date


@pytest.mark.parametrize(
    ("since", "until", "why"),
    [("01/02/2024", "", "2024-01-02 or 2024-02-01"), ("2023-02-29", "", "not a date"),
     ("99999 years ago", "", "not a date"), ("2024", "2023", "after until")],
)  # fmt: skip
def test_unclear_dates_are_refused(since, until, why):
    with pytest.raises(CallError, match=why):
        Window(since, until, NOW)


def test_until_is_inclusive_on_the_records_own_clock():
    window = Window("", "2023", NOW)
    assert window.overlaps(parse_date("2023-12-31T23:30:00-08:00"))
    assert not window.overlaps(parse_date("2024-01-01T00:30:00+09:00"))
