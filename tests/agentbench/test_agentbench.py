"""FHIR-AgentBench's questions on the MIMIC-IV demo. `pytest -s` lists the misses; docs/aggregates.md explains."""

import ast
import csv
from collections import Counter
from itertools import groupby
from statistics import median

from chartgate_sandbox.files import read_resources
from chartgate_sandbox.server import running_sandbox
from tests.agentbench.scripted_agent import Question, now_of
from tests.real_data import FHIR_DATA, needs_real_data

pytestmark = needs_real_data

# No question is about these, and loading them would double the test's time.
UNUSED = (
    "Administration",
    "Dispense",
    "Statement",
    "Datetimeevents",
    "SpecimenLab",
    "ObservationED",
    "VitalSigns",
)


def expected_of(question):
    rows = ast.literal_eval(question["true_answer"].replace("]\n", "],"))
    return [row[0] for row in rows if row[0] is not None]


def comparable(values):
    """Whole numbers exactly, fractions to the four digits that rows show, and text in any case."""

    def one(value):
        try:
            number = float(str(value).lstrip("≈"))
        except ValueError:
            return str(value).strip().lower()
        return f"{number:.4g}" if number % 1 else number

    return set(map(one, values))


async def test_nine_in_ten_questions_are_answered_in_two_calls(start):
    with (FHIR_DATA / "fhir-agentbench" / "questions.csv").open(newline="") as file:
        questions = sorted(csv.DictReader(file), key=lambda question: now_of(question["assumption"]))
    files = [f for f in (FHIR_DATA / "mimic-iv-demo").glob("*.gz") if not any(n in f.name for n in UNUSED)]
    right, sizes = Counter(), []
    async with running_sandbox(read_resources(*files)) as url:
        for now, asked_then in groupby(questions, lambda question: now_of(question["assumption"])):
            agent = await start(fhir_url=url, access="clinician", now=now)
            for question in asked_then:
                calls = []

                async def call(
                    tool, agent=agent, patient=question["patient_fhir_id"], calls=calls, **arguments
                ):
                    calls.append(arguments)
                    result = await agent.call(tool, patient=patient, **arguments)
                    assert result["coverage"]["state"] == "complete", (arguments, result)
                    sizes.append(len(agent.text))
                    return result

                answer = await Question(question["question"], question["assumption"], call).answer()
                assert 1 <= len(calls) <= 2
                supported = question["true_fhir_ids"] != "{}"
                if comparable(answer) == comparable(expected := expected_of(question)):
                    right[supported] += 1
                else:
                    print("miss", question["question_id"][:8], supported, answer, expected)
    print(f"with a record {right[True]}, without {right[False]}, median {median(sizes)} bytes")
    assert right.total() >= 180
    assert median(sizes) < 2000
