"""The whole evaluation, on generated cohorts and on Synthea's. It takes minutes; -s shows the figures."""

import gzip
import json
from collections import Counter

import pytest

from chartgate_eval.evaluation import Options, evaluate
from chartgate_sandbox.cohort import Cohort
from tests.evaluation.cohorts import planting_cases, seeded
from tests.evaluation.planting import trial
from tests.real_data import FHIR_DATA, needs_real_data

SYNTHEA = [pytest.param(f"synthea-{year}", marks=needs_real_data) for year in (2019, 2021, 2024)]


@pytest.fixture(scope="module", params=[2, 3, 4, *SYNTHEA])
def cohort(request, tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("cohort"), request.param
    source = Cohort.generated(40, name, folder) if type(name) is int else Cohort(FHIR_DATA / name)
    return seeded(source, folder / "cohort.db"), name if type(name) is int else 5


async def test_script_gets_all_fifty_in_both_eras(cohort, tmp_path):
    data, seed = cohort
    report = await evaluate(
        Options(out=tmp_path, data=data, seed=seed, arms=["chartgate", "chartgate-legacy"])
    )

    assert [(arm.correct, arm.invented, arm.failed_assertions) for arm in report.arms] == [(50, 0, [])] * 2


async def test_planted_inventions_are_found(cohort):
    data, seed = cohort
    planted, missed, flagged = trial(await planting_cases(data, seed), seed, rounds=4)

    print(f"\nPlanted {planted.total()}, missed {len(missed)}: {missed}")
    assert flagged == []
    assert len(missed) <= 0.02 * planted.total()


@needs_real_data
async def test_names_from_a_hospital_are_found_less_often(small_cohort):
    """Names that neither side of the check was written with."""

    def names(pattern, read):
        files = sorted((FHIR_DATA / "mimic-iv-demo").rglob(pattern))
        found = (read(json.loads(line)) for file in files for line in gzip.open(file))  # noqa: SIM115
        return sorted({name for each in found for name in each if name[0].isalpha()})

    hospital = {
        "drug": names(
            "*Medication.ndjson.gz", lambda r: [i["value"] for i in r["identifier"] if "name" in i["system"]]
        ),
        "diagnosis": names(
            "*Condition.ndjson.gz", lambda r: [c["display"] for c in r["code"]["coding"] if "display" in c]
        ),
    }
    planted, missed, _ = trial(await planting_cases(small_cohort, 1), 1, hospital, rounds=10)

    lost = Counter(kind for kind, _ in missed)
    print("\n", {kind: f"{planted[kind] - lost[kind]} of {planted[kind]}" for kind in hospital})
    assert all(lost[kind] < 0.7 * planted[kind] for kind in hospital)
