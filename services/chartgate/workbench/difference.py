"""What one policy releases of sample patients and another does not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from chartgate.chart.call import Backends
from chartgate.chart.chart import Chart
from chartgate.chart.record import Record
from chartgate.chart.refusals import QueryRefused
from chartgate.chart.together import together
from chartgate.errors import CallError, SetupError
from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.elements import objects
from chartgate.fhir.exact_json import Json
from chartgate.policy.bundle import PolicySource
from chartgate.workbench.caller import Caller
from chartgate.workbench.samples import sample_backends, sample_call
from chartgate_sandbox.loading import open_or_load
from chartgate_sandbox.server import listen, serving

RELEASED, WITHHELD = "newly released", "newly withheld"
SHOWN, REMOVED = "element newly shown", "element newly removed"
_CODE_ELEMENTS = ("code", "medicationCodeableConcept", "vaccineCode", "type", "category")


class Change(NamedTuple):
    change: str
    type: str
    code: str  # Or the path of an element.
    name: str = ""


@dataclass
class Difference:
    patients: int
    released_before: int = 0
    released_after: int = 0
    changes: Counter[Change] = field(default_factory=Counter)

    def add(self, kind: str, before: dict[str, Record], after: dict[str, Record]) -> None:
        self.released_before += len(before)
        self.released_after += len(after)
        for key in before.keys() | after.keys():
            if key not in before or key not in after:
                record = before.get(key) or after[key]
                self.changes[Change(WITHHELD if key in before else RELEASED, kind, *_code(record))] += 1
            elif before[key].resource != after[key].resource:
                old, new = Counter(_paths(before[key].resource)), Counter(_paths(after[key].resource))
                self.changes.update(Change(REMOVED, kind, path) for path in _outermost(old - new))
                self.changes.update(Change(SHOWN, kind, path) for path in _outermost(new - old))


async def compare(old: PolicySource, new: PolicySource, data: Sequence[Path], caller: Caller) -> Difference:
    """Search every type of every patient under both. Without `data`, on generated patients."""
    with listen("127.0.0.1", 0) as listener, closing(open_or_load(data, None)) as database:
        patients = [key for key, _ in database.at(database.positions("Patient"))]
        if not patients:
            raise SetupError("The data holds no Patient, so there is no chart to compare.")
        kinds = [kind for kind in database.counts() if kind in PATIENT_LINKS]
        difference = Difference(len(patients))
        async with (
            serving(database, listener) as url,
            sample_backends(old, url) as before,
            sample_backends(new, url) as after,
        ):
            for patient in patients:
                for kind in kinds:
                    both = (_released(backends, caller, patient, kind) for backends in (before, after))
                    difference.add(kind, *await together(both))
    return difference


async def _released(backends: Backends, caller: Caller, patient: str, kind: str) -> dict[str, Record]:
    try:
        scan = await Chart(await sample_call(backends, caller, patient, "fhir_search")).scan(kind)
        return {_fetched(record)["id"]: record async for records in scan for record in records}
    except QueryRefused:
        return {}
    except CallError as error:
        revision = backends.policy.revision
        raise SetupError(
            f"A search for {kind} failed under policy revision {revision}. {error.message}"
        ) from None


def _fetched(record: Record) -> Json:
    return record.fetched or record.resource


def _code(record: Record) -> tuple[str, str]:
    for resource in (*record.medications[:1], _fetched(record)):
        for element in _CODE_ELEMENTS:
            for coding in objects(resource, element, "coding"):
                return f"{coding.get('system', '')}|{coding.get('code', '')}", str(coding.get("display", ""))
    return "", ""


def _paths(node: Any, path: str = "") -> Iterator[str]:
    """Once for each occurrence, so that the loss of one item of a list shows."""
    for item in node if type(node) is list else [node]:
        if path:
            yield path
        if type(item) is dict:
            for key, value in item.items():
                yield from _paths(value, f"{path}.{key}" if path else key)


def _outermost(paths: Counter[str]) -> list[str]:
    return [path for path in paths if path.rpartition(".")[0] not in paths]
