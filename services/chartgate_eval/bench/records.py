"""The patients to measure on: published ones if there is a folder of them, else generated ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import cycle
from pathlib import Path
from uuid import NAMESPACE_OID, uuid5

from chartgate.errors import SetupError
from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json, dumps, loads
from chartgate_sandbox.files import read_resources
from chartgate_sandbox.generator import generate

GENERATED_PATIENTS = 5


@dataclass(frozen=True)
class Patient:
    """Records stay serialized, so that the load generator's garbage collector has little to walk."""

    id: str
    lines: list[bytes]

    def records(self, resource_type: str) -> list[Json]:
        return [record for record in map(loads, self.lines) if record["resourceType"] == resource_type]

    def commonest_measure(self) -> list[Json]:
        """The numeric Observations of the code that has most of them."""
        numeric = [record for record in self.records("Observation") if "valueQuantity" in record]
        commonest = [code for code, _ in Counter(map(code_of, numeric)).most_common(1)]
        return [record for record in numeric if code_of(record) in commonest]

    def with_observations(self, observations: Iterable[Json]) -> "Patient":
        return Patient(self.id, [*map(dumps, self.records("Patient")), *map(dumps, observations)])


class Cohort:
    def __init__(self, name: str, resources: Iterable[Json]) -> None:
        self.name = name
        by_patient: dict[str, list[bytes]] = defaultdict(list)
        for resource in resources:
            by_patient[_patient_of(resource)].append(dumps(resource))
        self.shared = by_patient.pop("", [])
        self.by_size = sorted(map(Patient, by_patient, by_patient.values()), key=lambda p: len(p.lines))


class Records:
    def __init__(self, folder: Path | None) -> None:
        self._synthea = sorted(folder.glob("synthea*")) if folder else []
        self._mimic = sorted(folder.glob("mimic*")) if folder else []
        if folder and not self._synthea:
            raise SetupError(f"{folder} holds no folder whose name starts with synthea.")

    @cached_property
    def main(self) -> Cohort:
        if self._synthea:
            return Cohort("Synthea", read_resources(*self._synthea))
        return Cohort("generated", generate(GENERATED_PATIENTS))

    def cohorts(self) -> list[Cohort]:
        return [self.main, *([Cohort("MIMIC", read_resources(*self._mimic))] if self._mimic else [])]

    def page(self, count: int) -> Patient:
        """The largest patient, with only the first Observations."""
        patient = self.main.by_size[-1]
        return patient.with_observations(_repeated(patient.records("Observation"), count))

    def series(self, count: int) -> Patient:
        """The largest patient, with one measure repeated every hour."""
        patient, first = self.main.by_size[-1], datetime(2015, 1, 1, tzinfo=UTC)
        return patient.with_observations(
            record | {"effectiveDateTime": (first + timedelta(hours=hour)).isoformat()}
            for hour, record in enumerate(_repeated(patient.commonest_measure(), count))
        )


def code_of(observation: Json) -> str:
    return "".join(texts(observation, "code", "coding", "code")[:1])


def _repeated(records: list[Json], count: int) -> Iterable[Json]:
    for number, record in zip(range(count), cycle(records)):
        yield record | {"id": str(uuid5(NAMESPACE_OID, str(number)))}


def _patient_of(resource: Json) -> str:
    if resource["resourceType"] == "Patient":
        return str(resource["id"])
    link = PATIENT_LINKS.get(resource["resourceType"])
    subjects = texts(resource, link.element, "reference") if link else []
    return next((s.removeprefix("Patient/") for s in subjects if s.startswith("Patient/")), "")
