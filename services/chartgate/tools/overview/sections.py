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
from chartgate.clinical.lifecycle import CURRENT, standing, states_of
from chartgate.clinical.rows import COLUMNS, row
from chartgate.fhir.elements import objects
from chartgate.fhir.search import Param
from chartgate.tools.overview.gathering import Gathered, place_in_time

ALL = sys.maxsize
Cells = dict[str, str | None]

_CLOCK = re.compile(r"(?<=\d{4}-\d\d-\d\d)T[\d:.+Z-]+")


def _same_words(cells: Cells) -> Hashable:
    return cells["name"], cells["code"], cells["value"], cells["status"]


def _same_test(cells: Cells) -> Hashable:
    return cells["code"] or cells["name"]


def _same_vaccine(cells: Cells) -> Hashable:
    return _same_test(cells), cells["status"]


class Section(NamedTuple):
    """Of records with the same `kind`, the latest stands for all.

    Every section gets its `assured` rows, in order, before any grows to its `most`.
    """

    name: str
    types: tuple[str, ...]
    kind: Callable[[Cells], Hashable]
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
    Section("vitals", ("Observation",), _same_test, 4, 8, "vital-signs"),
    Section("labs", ("Observation",), _same_test, 4, 10, "laboratory"),
    Section("visits", ("Encounter",), lambda cells: cells["id"], 2, 3),
    Section("immunizations", ("Immunization",), _same_vaccine, 2, 5),
)


class Entry(NamedTuple):
    rank: tuple[bool, float, str]
    record: Record
    cells: Cells

    def as_row(self, section: str) -> list[str | None]:
        cells = self.cells
        status = cells["status"]
        if self.record.resource["resourceType"] == "MedicationStatement":
            status = f"statement, {status or 'no status'}"
        day = cells["time"] and _CLOCK.sub("", cells["time"])
        return [section, cells["id"], day, cells["name"] or cells["code"], cells["value"], status]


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
        elif self.section.category and not _has_result(record):
            self.left_out["without a value"] += 1
        else:
            cells = dict(zip(COLUMNS, row(resource, record.medications, record.modifiers), strict=True))
            time = place_in_time(record)
            entry = Entry(
                (_comes_first(record), -inf if time is None else time, resource["id"]), record, cells
            )
            kind = self.section.kind(cells) if cells["name"] or cells["code"] else resource["id"]
            if kind not in self._latest or entry.rank > self._latest[kind].rank:
                self._latest[kind] = entry

    def entries(self) -> list[Entry]:
        return sorted(self._latest.values(), key=lambda entry: entry.rank, reverse=True)


def _has_result(record: Record) -> bool:
    parts = [record.resource, *objects(record.resource, "component")]
    return any(key.startswith("value") for part in parts for key in part)


def _comes_first(record: Record) -> bool:
    """So that a cut never keeps a drug of unknown status, or "no known allergy", and drops a real one."""
    resource = record.resource
    if resource["resourceType"] == "AllergyIntolerance":
        return allergy_absence(resource) is None
    return "active" in states_of(resource)
