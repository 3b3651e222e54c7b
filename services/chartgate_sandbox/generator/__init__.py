"""Made-up patients in the shape of Synthea's output. This is not Synthea, and models no real population."""

from collections.abc import Iterator
from random import Random

from chartgate.fhir.exact_json import Json
from chartgate_sandbox.generator.drugs import DRUGS
from chartgate_sandbox.generator.history import History
from chartgate_sandbox.generator.people import directory, draw_person
from chartgate_sandbox.generator.records import medication


def generate(patients: int, seed: int = 1) -> Iterator[Json]:
    """The shared records, then each patient's. Patient N depends on the seed and N alone."""
    yield from directory()
    yield from map(medication, DRUGS.values())
    for number in range(1, patients + 1):
        random = Random(f"{seed}/{number}")
        yield from History(draw_person(number, random), random).records()
