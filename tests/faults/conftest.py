import pytest

from tests.faults.rig import OWN
from tests.harness import observation


@pytest.fixture(autouse=True)
def chart(fhir):
    fhir.add(*map(observation, OWN), observation("stranger", "q"))
