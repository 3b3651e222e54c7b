"""The `encounter` argument: one encounter and those that are part of it, and which records belong there."""

from collections import defaultdict
from math import inf
from typing import NamedTuple

from chartgate.chart.chart import Chart
from chartgate.chart.paging import Citation, citation
from chartgate.chart.record import Record
from chartgate.chart.scan import Scan
from chartgate.clinical.measurements import void_status
from chartgate.clinical.values import show_time
from chartgate.clinical.windows import seconds_between
from chartgate.fhir.dates import DAY, Span, instant_of, span_of
from chartgate.fhir.elements import texts
from chartgate.fhir.references import ServerBase, is_id
from chartgate.tools.arguments import invalid_argument

_POSITIONS = {"first": "first", "last": "last", "latest": "last", "current": "current"}
# https://hl7.org/fhir/R4/v3/ActEncounterCode/vs.html
_CLASSES = {
    **dict.fromkeys(("inpatient", "hospital", "admission"), ("imp", "acute", "nonac")),
    **dict.fromkeys(("emergency", "er", "ed"), ("emer",)),
    **dict.fromkeys(("ambulatory", "outpatient"), ("amb",)),
    "observation": ("obsenc",),
    "virtual": ("vr",),
    "home": ("hh",),
}
_NOUNS = ("encounter", "visit", "stay")
_UNDER_WAY = ("arrived", "triaged", "in-progress", "onleave")
_NEVER_BEGAN = ("planned", "cancelled")
_LINKS = (("encounter",), ("context",), ("context", "encounter"), ("item", "encounter"))


class _Visit(NamedTuple):
    id: str
    parent: str | None
    classes: frozenset[str]
    status: str
    time: str
    span: Span | None
    citation: Citation


class Stay:
    def __init__(self, chart: Chart, text: str, now: Span) -> None:
        first, *rest = text.lower().replace(",", " ").replace(":", " ").split() or [""]
        self._position = _POSITIONS.get(first)
        self._classes = {code for w in rest if w not in _NOUNS for code in (w, *_CLASSES.get(w, ()))}
        self._id = text.removeprefix("Encounter/")
        if not (self._position or is_id(self._id)):
            fix = "Give an Encounter's id, or first, last or current, as in: last inpatient."
            raise invalid_argument("Argument encounter is not an id or a position.", fix)
        self._base = ServerBase(chart.settings.fhir_url, chart.settings.fhir_aliases)
        # A true period held against the clock would give its days away.
        self._now = None if chart.deidentified else now
        self._visits: list[_Visit] = []
        self._family: set[str] = set()
        self._by_time = 0
        self._unplaced = 0
        self.chosen: _Visit | None = None

    async def find(self, scan: Scan) -> None:
        async for records in scan:
            self._visits += [self._visit(r) for r in records if not void_status(r.resource)]
        if self._position:
            dated = (visit for visit in self._candidates() if visit.span or self._position == "current")
            candidates = sorted(dated, key=_start)
            self.chosen = candidates[0 if self._position == "first" else -1] if candidates else None
        else:
            self.chosen = next((visit for visit in self._visits if visit.id == self._id), None)
        children = defaultdict(list)
        for visit in self._visits:
            children[visit.parent].append(visit.id)
        waiting = [self.chosen.id] if self.chosen else []
        while waiting:
            self._family.add(id_ := waiting.pop())
            waiting += children.pop(id_, [])

    def holds(self, record: Record, span: Span | None) -> bool:
        """By its reference. A record that has none goes by its time."""
        resource = record.resource
        if resource["resourceType"] == "Encounter":
            return resource["id"] in self._family
        named = [self._encounter(link) for path in _LINKS for link in texts(resource, *path, "reference")]
        if any(named):
            return not self._family.isdisjoint(named)
        if not (span and self.chosen and self.chosen.span):
            self._unplaced += 1
            return False
        inside = _covers(self.chosen, span)
        self._by_time += inside
        return inside

    def notes(self) -> list[str]:
        if not (chosen := self.chosen):
            classes = sorted({name[:20] for visit in self._visits for name in visit.classes})[:12]
            known = f" Classes on this chart: {', '.join(classes)}." if self._classes and classes else ""
            notes = [f"No such encounter is on file that you may see.{known}"]
            if self._position == "current" and any(self._spans_now(visit) for visit in self._visits):
                notes.append(
                    "One that is marked finished, or of another class, spans now: try encounter=last."
                )
            return notes
        notes = [
            f"Encounter {chosen.id} ({chosen.time[:80]}), with {len(self._family) - 1} that are part of it."
        ]
        if self._position:
            candidates = self._candidates()
            if tied := sum(_start(visit) == _start(chosen) for visit in candidates) - 1:
                notes.append(f"{tied} other encounters start at the same time; give an id to choose.")
            if undated := sum(not visit.span for visit in candidates):
                notes.append(f"{undated} undated encounters could not be placed.")
        if self._by_time:
            notes.append(f"{self._by_time} records name no encounter, and were included by their time.")
        if self._unplaced:
            notes.append(f"Left out: {self._unplaced} with neither an encounter nor a time to go by.")
        return notes

    def _candidates(self) -> list[_Visit]:
        visits = [visit for visit in self._visits if visit.status not in _NEVER_BEGAN]
        if self._classes:
            visits = [visit for visit in visits if visit.classes & self._classes]
        if self._position == "current":
            visits = [visit for visit in visits if self._is_current(visit)]
        # A ward stay within an admission is not another admission.
        ids = {visit.id for visit in visits}
        return [visit for visit in visits if visit.parent not in ids or visit.parent == visit.id]

    def _is_current(self, visit: _Visit) -> bool:
        """The status decides, as it does for drugs and problems. The period stands in for an unknown one."""
        return visit.status in _UNDER_WAY or (visit.status != "finished" and self._spans_now(visit))

    def _spans_now(self, visit: _Visit) -> bool:
        return self._now is not None and _covers(visit, self._now)

    def _visit(self, record: Record) -> _Visit:
        resource = record.resource
        classes = texts(resource, "class", "code") + texts(resource, "class", "display")
        return _Visit(
            resource["id"],
            self._encounter("".join(texts(resource, "partOf", "reference"))),
            frozenset(name.lower() for name in classes),
            str(resource.get("status")),
            show_time(resource.get("period")),
            span_of(record.true_time(lambda encounter: encounter.get("period"))),
            citation(record),
        )

    def _encounter(self, reference: str) -> str | None:
        kind, _, id_ = (self._base.local(reference) or "").partition("/")
        return id_ if kind == "Encounter" else None


def _start(visit: _Visit) -> float:
    return instant_of(visit.span) if visit.span else -inf


def _covers(visit: _Visit, moment: Span) -> bool:
    """Whether `moment` starts within the visit. One that is over but has no end lasted for its first day."""
    if not (span := visit.span) or span.start == -inf:
        return False
    length = span.end - span.start
    if length == inf and visit.status not in _UNDER_WAY:
        length = DAY - span.wall_start % DAY
    return -min(moment.end - moment.start, DAY) < seconds_between(span, moment) < length
