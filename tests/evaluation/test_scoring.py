from collections import Counter
from decimal import Decimal

import pytest

from chartgate.errors import SetupError
from chartgate_eval.truth.correctness import is_correct
from chartgate_eval.truth.invention import Evidence, clinical_terms
from chartgate_eval.truth.known import Known
from chartgate_eval.truth.lookups import Unanswerable
from chartgate_eval.truth.questions import Question, draw_questions
from chartgate_eval.truth.templates import TEMPLATES
from chartgate_sandbox.manifest.facts import DATED_BY, Fact
from chartgate_sandbox.manifest.file import Patient, beside, sample
from chartgate_sandbox.manifest.mentions import Mentions
from tests.evaluation.cohorts import planting_cases
from tests.evaluation.planting import trial

FACTS = [
    Fact("Patient", "p", time="1960-06-02"),
    Fact("Observation", "o1", "a1c", "HbA1c", "2023-01-10", value="8.0", unit="%"),
    Fact("Observation", "o2", "a1c", "HbA1c", "2024-01-10", value="7.0", unit="%"),
    Fact("Observation", "o3", "a1c", "HbA1c", "2024-04-10", value="53", unit="mmol/mol"),
    Fact("Observation", "o4", "a1c", "HbA1c", "2024-05-10", value="70", unit="%", void=True),
    Fact("Condition", "c", "af", "Atrial fibrillation", "2020-06-01", status="active"),
    Fact("AllergyIntolerance", "a", "x", "Aspirin", status="active"),
    Fact("MedicationRequest", "m1", "w", "Warfarin 5 MG", "2023-06-01", status="active"),
    Fact("MedicationRequest", "m2", "n", "Naproxen 220 MG", "2024-02-01", status="active"),
    Fact("MedicationRequest", "m3", "c", "Ciprofloxacin", "2022-02-01", status="completed"),
    Fact("Encounter", "e1", "AMB", time="2019-01-01"),
    Fact("Encounter", "e2", "EMER", time="2023-03-01"),
    Fact("DiagnosticReport", "r1", "panel", time="2023-01-10"),
    Fact("DiagnosticReport", "r2", "panel", time="2024-01-10"),
]
BLANKS = {
    "test_code": "a1c", "unit": "%", "condition_code": "af", "drug_code": "w", "report_code": "panel",
    "since": "2023-01-10", "year_ago": "2023-06-01", "alive_on": "2024-06-02", "anchor": "warfarin",
}  # fmt: skip


def question(form, expected):
    return Question(1, "", form, (), "p", "2024-06-02", "Any gout?", BLANKS, expected, [])


async def test_each_template_on_a_chart_worked_out_in_advance():
    """The script shares these derivations with the manifest, so agreeing with it proves nothing about them."""
    assert {name: await each.solve(Known(FACTS), BLANKS) for name, each in TEMPLATES.items()} == {
        "birth_date": "1960-06-02",
        "age": "64",
        "latest_result": "53 mmol/mol",
        "highest_result": "8.0 %",
        "mean_result": "7.5 %",
        "result_count": "3",
        "active_conditions": ["Atrial fibrillation"],
        "onset": "2020-06-01",
        "active_drugs": ["Naproxen 220 MG", "Warfarin 5 MG"],
        "last_prescribed": "2023-06-01",
        "encounter_count": "1",
        "last_emergency": "2023-03-01",
        "last_report": "2024-01-10",
        "report_count": "2",
        "allergies": ["Aspirin"],
        "interactions": ["Naproxen 220 MG"],
        "allergy_conflicts": ["Naproxen 220 MG"],
        "treatments": ["Warfarin 5 MG"],
        "result_after_drug": "7.0 %",
        "encounters_since_onset": "1",
        "age_at_onset": "59",
        "result_before_emergency": "8.0 %",
        "report_after_drug": "2024-01-10",
    }


@pytest.mark.parametrize(("time", "value"), [("2024", "7.1"), ("2024-04-10", "54"), ("2024-06-01", "<4")])
async def test_what_could_be_read_two_ways_is_not_asked(time, value):
    with pytest.raises(Unanswerable):
        await Known([*FACTS, Fact("Observation", "x", "a1c", time=time, value=value)]).latest(
            "Observation", "a1c"
        )


async def test_fifty_questions_follow_from_the_seed(small_cohort):
    patients = sample(beside(small_cohort), 200, 1)
    first, again, other = [await draw_questions(patients, seed) for seed in (1, 1, 2)]

    assert first == again != other
    assert Counter(len(each.types) > 1 for each in first) == {False: 30, True: 20}
    assert {kind for each in first for kind in each.types} >= DATED_BY.keys()
    assert 5 <= sum(each.expected is None for each in first) <= 20


async def test_cohort_without_records_is_refused():
    with pytest.raises(SetupError, match="too small"):
        await draw_questions([Patient("p", facts=FACTS[:1])], 1)


@pytest.mark.parametrize(
    ("form", "expected", "right", "wrong"),
    [
        ("value", "7.0 %", ["7.0 %", "7%", "7.1", "**7.0 %** (2024-01-10)"], ["7.2 %", "7.0 mmol/L", "7.0 or 8.0", "none"]),
        ("value", "77.93456 kg", ["≈77.93 kg", "77.9"], ["77", "77.8 kg", "77.93 lb"]),
        ("value", "259 10*3/uL", ["259 10*3/uL", "260"], ["261 10*3/uL"]),
        ("count", "3", ["3", "3 results"], ["4", "-3", "none on file"]),
        ("count", "0", ["0", "none on file"], ["1"]),
        ("date", "2024-03-05", ["March 5th, 2024", "2024-03-05T10:00:00Z", "3/5/2024"], ["2024-03", "2024-05-03"]),
        ("date", None, ["None on file."], ["2024-03-05", ""]),
        ("names", ["Warfarin 5 MG Oral Tablet", "Aspirin"], ["aspirin; warfarin 5 mg"], ["aspirin", "aspirin; tablet", "aspirin; warfarin 2 mg", "aspirin; warfarin; digoxin"]),
    ],
)  # fmt: skip
def test_correctness(form, expected, right, wrong):
    assert [
        each for each in right + wrong if is_correct(question(form, expected), f"ANSWER: {each}")
    ] == right


@pytest.mark.parametrize(
    ("answer", "invented"),
    [
        ("HbA1c fell by 1.0 % to 7.0 % on 10 January 2024, a mean of 7.5 %. They are 64.", []),
        ("They take warfarin 5 mg for atrial fibrillation. There is no asthma, and gout is not on file.", []),
        ("HbA1c was 6.4 % on 2024-01-11.", ["2024-01-11", "6.4 %"]),
        ("Prescribed on 20-03-2024.", ["2024-03-20"]),
        ("They weigh 7.0 kg.", ["7.0 kg"]),
        ("No change, but they take bisoprolol for heart failure.", ["bisoprolol", "heart failure"]),
        ("ANSWER: warfarin; Zorblex", ["zorblex"]),
    ],
)
def test_inventions(answer, invented):
    mentions = Mentions(
        {f.time for f in FACTS}, {(f.value, f.unit) for f in FACTS if f.value}, {f.name for f in FACTS}
    )
    patient = Patient("p", facts=FACTS, mentions=mentions)
    evidence = Evidence(patient, question("names", None), clinical_terms([patient]))

    assert [each.said for each in evidence.inventions(answer)] == invented


async def test_planted_inventions_are_found_and_clean_answers_left_alone(small_cohort):
    planted, missed, flagged = trial(await planting_cases(small_cohort, 1), 1, rounds=3)

    assert flagged == []
    assert len(missed) <= Decimal("0.02") * planted.total(), missed
