"""Selected records sorted into groups, as entries that are small enough to hold them all."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import lru_cache
from math import inf
from sys import intern

from chartgate.chart.paging import citation
from chartgate.chart.record import Record
from chartgate.clinical.absence import allergy_absence
from chartgate.clinical.aggregates import OPERATIONS, Asked, Entry, Row
from chartgate.clinical.labels import Label, component_labels, label_of, labels_of
from chartgate.clinical.lifecycle import never_happened
from chartgate.clinical.matching import Matcher
from chartgate.clinical.measurements import Measurement, identity
from chartgate.clinical.rows import row
from chartgate.clinical.thresholds import Threshold
from chartgate.clinical.values import show_time
from chartgate.clinical.windows import seconds_between
from chartgate.fhir.dates import Span, instant_of, span_of
from chartgate.fhir.elements import objects
from chartgate.fhir.exact_json import Json
from chartgate.tools.aggregation.arguments import ROUTES, AggregateArguments
from chartgate.tools.selection import Selection, listed, refuse_if_removed

LONGEST_CELL = 120

_PERIOD_LENGTHS = {"year": 4, "month": 7, "day": 10}
_DAY = re.compile(r"\d{4}(-\d\d){0,2}")


class Tally:
    def __init__(
        self,
        arguments: AggregateArguments,
        resource_type: str,
        selection: Selection,
        *,
        now: Span,
        named_statuses: Collection[str],
    ) -> None:
        self._operation = operation = OPERATIONS[arguments.op]
        self._type = resource_type
        self._selection = selection
        self._now = now
        self._named_statuses = named_statuses
        self.unsettled = False  # Whether the threshold could not be held against some record.
        self._route = Matcher(arguments.route)
        self._threshold = Threshold(arguments.value) if arguments.value else None
        self._period_length = _PERIOD_LENGTHS.get(arguments.group_by, 0)
        # A threshold means something else in each unit, so it splits counts too.
        self._by_unit = operation.on_numbers or bool(self._threshold and arguments.op != "count_distinct")
        self._by_code = (
            self._by_unit
            or arguments.group_by == "code"
            or (operation.shows_records and resource_type == "Observation" and bool(selection.matcher))
        )
        self._groups: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
        self._left_out: Counter[str] = Counter()
        self._included: Counter[str] = Counter()
        self._routes: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}

    @property
    def columns(self) -> list[str]:
        named = self._by_code and not self._operation.shows_records
        heads = ["period"] * bool(self._period_length) + ["name", "code"] * named
        return heads + ["unit"] * (named and self._by_unit) + list(self._operation.columns)

    def add(self, record: Record) -> Entry | None:
        """An entry of the record, if it has a part in the answer."""
        resource, when = record.resource, self._selection.time_of(record.resource)
        span = span_of(when)
        if (status := never_happened(resource)) and status not in self._named_statuses:
            self._leave_out(status)
            return None
        if self._type == "AllergyIntolerance" and (absence := allergy_absence(resource)):
            self._leave_out(f'saying "{absence}"')
            return None
        if self._route and not self._has_route(resource):
            return None
        if self._operation.needs_dates and not span:
            self._leave_out("undated")
            return None
        numbers = self._numbers(record) if self._by_unit or self._threshold else None
        if numbers == []:
            return None
        time = show_time(when)[:LONGEST_CELL]
        period, instant = self._period(time), instant_of(span) if span else None
        true_time = ""
        if record.identified and (true_span := span_of(true := record.true_time(self._selection.time_of))):
            instant, true_time = instant_of(true_span), show_time(true)[:LONGEST_CELL]
        cells = row(resource, record.medications, record.modifiers) if self._operation.shows_records else None
        shown = tuple(cell and intern(cell) for cell in cells[-2:]) if cells else ()
        if span and seconds_between(self._now, span) > 1:
            self._included["are dated after now; until=now leaves them out"] += 1
        if record.modifiers:
            self._included["carry a modifier extension, which may change their meaning"] += 1
        if numbers and self._by_unit:
            for number in numbers:
                name, code = _cell(number.label.name), _cell(number.label.code)
                entry = Entry(
                    resource["id"], time, instant, name, code, (), shown, number.value, number.written
                )
                entry.comparator, entry.unit = _cell(number.comparator), _cell(number.unit)
                entry.true_time, entry.citation = true_time, citation(record)
                self._groups[period, *number.key].append(entry)
            return entry
        main, *others = labels_of(resource, record.medications)
        # A mixture without a code of its own is its ingredients, not one more drug.
        parts = [each for each in others if each.names and each.name in main.name.split(" + ")]
        kinds = _kinds(tuple(parts) if parts and not main.codes else (main,), self._type)
        entry = Entry(resource["id"], time, instant, _cell(main.name), _cell(main.code), kinds, shown)
        entry.true_time, entry.citation = true_time, citation(record)
        self._groups[period, self._test(resource, main) if self._by_code else "", ""].append(entry)
        return entry

    def rows(self, asked: Asked) -> list[Row]:
        """By period, and within one the group with the latest record first. The entries are let go, to free memory."""
        groups = self._groups
        if not (groups or self._operation.needs_dates or self._operation.on_numbers):
            (empty,) = self._operation.run([], asked)
            return [empty._replace(cells=[None] * (len(self.columns) - len(empty.cells)) + [*empty.cells])]
        for entries in groups.values():
            entries.sort(key=lambda entry: (_place(entry), entry.id))
        rows, heads = [], len(self.columns) - len(self._operation.columns)
        for key in sorted(groups, key=lambda key: (key[0], -_place(groups[key][-1]), key)):
            last = groups[key][-1]
            head = [*[key[0]] * bool(self._period_length), last.name, last.code, last.unit][:heads]
            rows += [r._replace(cells=[*head, *r.cells]) for r in self._operation.run(groups.pop(key), asked)]
        return rows

    def notes(self) -> list[str]:
        notes = [f"{count} {what}." for what, count in self._included.items()]
        if self._left_out:
            notes.append(f"Left out: {', '.join(f'{n} {why}' for why, n in self._left_out.items())}.")
        if routes := self._routes[True] or self._routes[False]:
            lead = "Routes matched" if self._routes[True] else "No route matched. These records have"
            notes.append(f"{lead}: {listed([f'{name[:40]} ({n})' for name, n in routes.most_common()])}.")
        return notes

    def _test(self, resource: Json, main: Label) -> str:
        """A panel of which one component was asked for stands with that test's lone results."""
        asked = [label for label in component_labels(resource) if self._selection.matcher.how(label)]
        return identity(asked[0] if len(asked) == 1 and self._operation.shows_records else main, self._type)

    def _leave_out(self, why: str) -> None:
        self._left_out[why] += 1

    def _has_route(self, resource: Json) -> bool:
        labels = [label_of(route) for route in objects(resource, *ROUTES[self._type])]
        if not labels:
            self._leave_out("without a route")
            return False
        match = self._route.best(labels)
        self._routes[bool(match)][(match[1] if match else labels[0]).name] += 1
        return bool(match)

    def _numbers(self, record: Record) -> list[Measurement]:
        if not (found := self._selection.measurements(record)):
            self._leave_out("without a single numeric value")
            self.unsettled |= bool(self._threshold)
        if self._threshold:
            refuse_if_removed(record, "value", ("value", "component"))
        return [number for number in found if self._takes(number)]

    def _takes(self, number: Measurement) -> bool:
        if self._threshold and not self._threshold.takes_unit(number):
            self._leave_out("in another unit than the threshold's")
            self.unsettled = True
            return False
        holds = self._threshold.holds(number) if self._threshold else True
        if holds is None or (holds and number.comparator and not self._operation.takes_limits):
            self._leave_out("with a comparator (a limit, not a value)")
            self.unsettled |= holds is None
            return False
        if holds and number.comparator and self._operation.on_numbers:
            self._included["with a comparator are ranked at their limit"] += 1
        return holds

    def _period(self, time: str) -> str:
        """As the record writes it: on its own calendar, and no finer than it is known."""
        if not self._period_length:
            return ""
        return day[0][: self._period_length] if (day := _DAY.search(time)) else "undated"


@lru_cache(maxsize=4096)
def _kinds(labels: tuple[Label, ...], resource_type: str) -> tuple[str, ...]:
    return tuple(identity(label, resource_type) for label in labels)


def _place(entry: Entry) -> float:
    return -inf if entry.instant is None else entry.instant


@lru_cache(maxsize=4096)
def _cell(text: str) -> str:
    """Cached, so that equal cells share their memory."""
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"
