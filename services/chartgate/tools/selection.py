"""Choosing records by words, codes and dates, and saying how that went.

    class MyArguments(SelectionArguments, kw_only=True): ...

    selection = Selection(chart.now, arguments)
    scan = await chart.scan(resource_type, selection.params(resource_type))
    async for records in scan:
        for record in selection.filter(records):
            ...                                     # selection.measurements(record), for numbers
    result(chart, content, selection.covered(scan.coverage), selection.notes())

One Selection may serve several scans. Its notes count what passed through `filter`.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from chartgate.chart.coverage import Coverage
from chartgate.chart.record import Record
from chartgate.clinical.labels import Label, component_labels, labels_of
from chartgate.clinical.matching import How, Matcher
from chartgate.clinical.measurements import Measurement, measurements, void_status
from chartgate.clinical.rows import time_of
from chartgate.clinical.windows import Window
from chartgate.errors import CallError
from chartgate.fhir.dates import span_of
from chartgate.fhir.definitions import elements
from chartgate.fhir.exact_json import Json
from chartgate.fhir.search import Param
from chartgate.tools.arguments import Arguments

NAMES_IN_A_NOTE = 5
LONGEST_NAME = 60

Text = Annotated[str, Meta(description='Words; a|b for either; "quoted" for an exact name')]
Since = Annotated[str, Meta(description="2024-03, 90 days ago, last year")]

# A server's date search misses undated records, and those that are dated by a second element (`issued`).
# Its code search misses components and referenced drugs. So it is only asked for dates that must be there.
_REQUIRED_DATES = {"MedicationAdministration": "effective-time"}


class SelectionArguments(Arguments, kw_only=True):
    text: Text = ""
    code: str = ""
    since: Since = ""
    until: str = ""


class Selection:
    """Void records (entered-in-error, refuted) are left out unless `keep_void` has their status."""

    def __init__(
        self,
        now: str,
        arguments: SelectionArguments,
        *,
        keep_void: Collection[str] = (),
        time_of: Callable[[Json], str | Json | None] = time_of,
    ) -> None:
        self.time_of = time_of
        self.matcher = Matcher(arguments.text, arguments.code)
        self.window = Window(arguments.since, arguments.until, now)
        self.count = 0
        self._arguments = arguments
        self._keep_void = keep_void
        self._matched: Counter[tuple[How, Label]] = Counter()
        self._unmatched: Counter[Label] = Counter()
        self._left_out: Counter[str] = Counter()
        self._unnamed = 0
        self._straddling = 0

    def params(self, resource_type: str) -> list[Param]:
        """What the server may be asked for without losing a match."""
        name = _REQUIRED_DATES.get(resource_type) if self.time_of is time_of else None
        bounds = (("ge", self.window.since), ("le", self.window.until))
        return [Param(name, "", prefix + day) for prefix, day in bounds if name and day]

    def filter(self, records: Iterable[Record]) -> list[Record]:
        chosen = [record for record in records if self._takes(record)]
        self.count += len(chosen)
        return chosen

    def measurements(self, record: Record) -> list[Measurement]:
        """The numbers that were asked for in a chosen record: `systolic` gives one, `BP` two."""
        found = measurements(record.resource, record.medications)
        if not (self.matcher and "component" in record.resource):
            return found
        if not any(map(self.matcher.how, component_labels(record.resource))):
            return found
        return [each for each in found if self.matcher.how(each.label)]

    def covered(self, coverage: Coverage) -> Coverage:
        """With this selection's constraints added, and partial if it could not judge a record."""
        given = [name for name in SelectionArguments.__struct_fields__ if getattr(self._arguments, name)]
        constraints = coverage.constraints | dict.fromkeys(given, "gateway")
        coverage = msgspec.structs.replace(coverage, constraints=constraints)
        return coverage.plus(*["unnamed_records"] * bool(self._unnamed))

    def notes(self) -> list[str]:
        """How words and dates were read, what was left out, and near codes if nothing matched."""
        # Ties must not go by arrival: withheld records change which search ends first.
        ranked = sorted(self._unmatched.items(), key=lambda item: (-item[1], item[0]))
        held = [label for label, _ in ranked if label.name]
        otherwise = [label for label in held if self.matcher.means_otherwise(label)]
        notes = [self._how_matched(), _naming("Left out, as likely to mean something else", otherwise)]
        notes.append(self._others([label for label in held if not self.matcher.means_otherwise(label)]))
        if self.matcher.names_a_class:
            notes.append(
                "A drug class is matched by a list that is not exhaustive: other members may be missed."
            )
        if self._arguments.text and self._arguments.code:
            notes.append("Records that match either text or code are included.")
        if (self.window.since, self.window.until) != (self._arguments.since, self._arguments.until):
            notes.append(f"Dates: {self.window}.")
        if self._left_out:
            notes.append(f"Left out: {', '.join(f'{n} {why}' for why, n in sorted(self._left_out.items()))}.")
        if self._straddling:
            notes.append(f"{self._straddling} included may lie partly outside the dates.")
        if self._unnamed:
            notes.append(f"{self._unnamed} records have no name, or an unresolved drug, and may match too.")
        return [note for note in notes if note]

    def _takes(self, record: Record) -> bool:
        resource, match = record.resource, None
        if self.matcher:
            labels, parts = labels_of(resource, record.medications), component_labels(resource)
            if not (match := self.matcher.best(labels + parts)):
                refuse_if_removed(record, "text or code", ("code", "medication", "type", "vaccineCode"))
                if not void_status(resource):
                    for label in {labels[0], *parts}:
                        self._unmatched[label] += 1
                    self._unnamed += self._may_match(record, labels + parts)
                return False
        if why := self._why_not(record):
            self._left_out[why] += 1
            return False
        if match:
            self._matched[match] += 1
        return True

    def _may_match(self, record: Record, labels: list[Label]) -> bool:
        """Whether a record that did not match says too little to be ruled out."""
        for label in labels:
            if not record.unresolved_medication and (
                label.names or (label.codes and not self._arguments.text)
            ):
                return False
        span = span_of(self.time_of(record.resource))
        return not span or self.window.overlaps(span)

    def _why_not(self, record: Record) -> str | None:
        span = span_of(self.time_of(record.resource)) if self.window else None
        if span and not self.window.overlaps(span):
            return "outside the dates"
        if (void := void_status(record.resource)) and void not in self._keep_void:
            return void
        if self.window and not span:
            refuse_if_removed(record, "since or until", _time_elements(record.resource["resourceType"]))
            return "undated"
        self._straddling += bool(span and not self.window.contains(span))
        return None

    def _how_matched(self) -> str:
        if not (self._matched and self._arguments.text):
            return ""
        ranked = sorted(self._matched.items(), key=lambda item: (item[0][0], -item[1], item[0][1]))
        counts: Counter[str] = Counter()
        for (how, label), count in ranked:
            counts[f"{_short(label.name)} by {how}"] += count
        return f"Matched: {listed([f'{match} ({count})' for match, count in counts.items()])}."

    def _others(self, held: list[Label]) -> str:
        """Near codes, when nothing matched; longer names, when an exact one was asked for."""
        if self._matched or self._left_out:
            if '"' not in self._arguments.text:
                return ""
            looser = Matcher(self._arguments.text.replace('"', ""))
            lead, labels = "Not the exact name, so left out", [label for label in held if looser.how(label)]
        elif labels := self.matcher.near(held):
            lead = "Nothing matched. Near codes on this chart"
        else:
            lead, labels = "Nothing matched. The commonest here", held
        return _naming(lead, labels)


def refuse_if_removed(record: Record, argument: str, starts: tuple[str, ...]) -> None:
    """A record that a filter cannot judge, because policy removed what it reads, must not pass for a miss."""
    paths = record.removed.get("policy", ())
    if any(re.sub(r"^component\[\d+\]\.", "", path).startswith(starts) for path in paths):
        message = f"Argument {argument} reads an element that policy removes from these records."
        raise CallError("element_removed", message, "Leave it out, or filter by other elements.")


def _time_elements(resource_type: str) -> tuple[str, ...]:
    kinds = ("date", "dateTime", "instant", "Period", "Timing")
    return tuple(name for name, element in elements(resource_type).items() if element.type in kinds)


def _naming(lead: str, labels: Sequence[Label]) -> str:
    shown = [f"{_short(each.code)} {_short(each.name) if each.names else ''}".strip() for each in labels]
    return f"{lead}: {listed(list(dict.fromkeys(shown)))}." if labels else ""


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"


def listed(items: Sequence[str]) -> str:
    more = len(items) - NAMES_IN_A_NOTE
    return "; ".join(items[:NAMES_IN_A_NOTE]) + (f"; and {more} more" if more > 0 else "")
