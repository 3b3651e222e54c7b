"""What the summary holds: its sections, and which records stand for each."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from chartgate.chart.record import Record
from chartgate.clinical.absence import allergy_absence
from chartgate.clinical.drugs import UNRESOLVED
from chartgate.clinical.labels import labels_of
from chartgate.clinical.lifecycle import CURRENT, never_happened, standing, states_of
from chartgate.clinical.measurements import identity
from chartgate.clinical.rows import row
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.search import Param
from chartgate.tools.overview.gathering import Gathered, place_in_time

ALL = sys.maxsize

_CLOCK = re.compile(r"(?<=\d{4}-\d\d-\d\d)T[\d:.+Z-]+")


def _same_words(record: Record) -> Hashable:
    id_, _, name, code, *rest = row(record.resource, record.medications, record.modifiers)
    return (name, code, *rest) if name not in (None, UNRESOLVED) else id_


def _same_test(record: Record) -> Hashable:
    return identity(labels_of(record.resource)[0], record.resource["resourceType"]) or _own_id(record)


def _same_vaccine(record: Record) -> Hashable:
    return _same_test(record), *states_of(record.resource)


def _own_id(record: Record) -> Hashable:
    return str(record.resource["id"])


class Section(NamedTuple):
    """Of records with the same `kind`, the latest stands for all.

    Every section gets its `assured` rows, in order, before any grows to its `most`.
    """

    name: str
    types: tuple[str, ...]
    kind: Callable[[Record], Hashable]
    assured: int
    most: int
    category: str = ""

    def searches(self) -> list[tuple[str, list[Param]]]:
        params = [Param("category", "", self.category)] if self.category else []
        return [(kind, params) for kind in self.types]


SECTIONS = (
    Section("allergies", ("AllergyIntolerance",), _same_words, ALL, ALL),
    Section("medications", ("MedicationRequest", "MedicationStatement"), _same_words, 20, ALL),
    Section("problems", ("Condition",), _same_words, 10, ALL),
    Section("vitals", ("Observation",), _same_test, 4, 10, "vital-signs"),
    Section("labs", ("Observation",), _same_test, 4, 12, "laboratory"),
    Section("visits", ("Encounter",), _own_id, 2, 3),
    Section("immunizations", ("Immunization",), _same_vaccine, 2, 5),
)
# No section of its own: these only replace an older vital sign or lab of the same test.
UNCATEGORISED = Section("uncategorised", ("Observation",), _same_test, 0, 0, "none")


class Entry(NamedTuple):
    rank: tuple[bool, float, bool, str]
    record: Record

    def as_row(self, section: str) -> list[str | None]:
        record = self.record
        id_, time, name, code, value, status = row(record.resource, record.medications, record.modifiers)
        if record.resource["resourceType"] == "MedicationStatement":
            status = f"statement, {status or 'no status'}"
        days = time and "/".join(dict.fromkeys(_CLOCK.sub("", time).split("/")))
        return [section, id_, days, name or code, value, status]


@dataclass
class Findings:
    section: Section
    now: str
    gathered: Gathered = field(default_factory=Gathered)
    left_out: Counter[str] = field(default_factory=Counter)
    _latest: dict[Hashable, Entry] = field(default_factory=dict)

    def take(self, record: Record) -> None:
        resource = record.resource
        if (state := standing(resource, self.now)) != CURRENT:
            self.left_out[state] += 1
        elif resource["resourceType"] in ("Observation", "Encounter") and (why := never_happened(resource)):
            self.left_out[why] += 1
        elif self.section.category and not _has_result(record):
            self.left_out["without a value"] += 1
        else:
            time, kind = place_in_time(record), self.section.kind(record)
            rank = (_comes_first(record), -inf if time is None else time, _stands_out(record), resource["id"])
            if kind not in self._latest or rank > self._latest[kind].rank:
                self._latest[kind] = Entry(rank, record)

    def update(self, other: "Findings") -> None:
        """Take those of `other` that are newer than the one here of their kind."""
        for kind, entry in other._latest.items():
            if kind in self._latest and entry.rank > self._latest[kind].rank:
                self._latest[kind] = entry
                self.gathered.scans += [s for s in other.gathered.scans if s not in self.gathered.scans]

    def entries(self) -> list[Entry]:
        return sorted(self._latest.values(), key=lambda entry: entry.rank, reverse=True)


def _has_result(record: Record) -> bool:
    parts = [record.resource, *objects(record.resource, "component")]
    return any(key.startswith("value") for part in parts for key in part)


def _stands_out(record: Record) -> bool:
    """Among results of one time: those that are flagged, and blood pressure."""
    flags = texts(record.resource, "interpretation", "coding", "code")
    return "component" in record.resource or any(flag != "N" for flag in flags)


def _comes_first(record: Record) -> bool:
    """So that a cut never keeps a drug of unknown status, or "no known allergy", and drops a real one."""
    resource = record.resource
    if resource["resourceType"] == "AllergyIntolerance":
        return allergy_absence(resource) is None
    return "active" in states_of(resource)
