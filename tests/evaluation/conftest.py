import pytest

from chartgate_sandbox.cohort import Cohort
from tests.evaluation.cohorts import seeded


@pytest.fixture(scope="session")
def small_cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    return seeded(Cohort.generated(8, 1, folder), folder / "small.db")
