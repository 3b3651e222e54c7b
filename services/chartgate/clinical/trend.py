"""The values of one test in one unit, over time."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Context, Decimal
from functools import lru_cache, reduce
from math import inf
from typing import Generic, NamedTuple, TypeVar

from chartgate.clinical.labels import Label
from chartgate.clinical.measurements import Measurement
from chartgate.clinical.rows import status_of
from chartgate.clinical.values import join, show_concept, show_number, show_range
from chartgate.fhir.dates import instant_of
from chartgate.fhir.elements import objects
from chartgate.fhir.exact_json import Json

Source = TypeVar("Source")

# Both ends and both extremes.
FEWEST_POINTS = 4
_ARITHMETIC = Context(prec=100)
_LONGEST = 100


@dataclass(slots=True)
class Point(Generic[Source]):
    place: float  # Infinite when undated.
    id: str
    time: str | None
    value: Decimal
    shown: str
    is_limit: bool
    note: str | None
    range: tuple[str, str] | None
    source: Source


class Landmarks(NamedTuple):
    """Indexes of points. The ends need a dated point, and the extremes an exact one."""

    first: int | None
    last: int | None
    min: int | None
    max: int | None


@dataclass
class Series(Generic[Source]):
    """Add every point, then `sort`."""

    name: str = ""
    code: str = ""
    unit: str = ""
    points: list[Point[Source]] = field(default_factory=list)
    labels: set[Label] = field(default_factory=set)
    landmarks: Landmarks = field(init=False)
    _exact: list[int] = field(init=False)  # Indexes of the points that are no limits.
    _values: list[Decimal] = field(init=False)

    def add(
        self,
        measured: Measurement,
        resource: Json,
        modifiers: Sequence[str],
        source: Source,
        place: float | None = None,
    ) -> None:
        """`place` is where it sorts, if that is known more finely than the record shows."""
        if place is None:
            place = instant_of(measured.span) if measured.span else inf
        if not self.points:
            self.name, self.code, self.unit = map(
                _short, (measured.label.name, measured.label.code, measured.unit)
            )
        self.labels.add(measured.label)
        self.points.append(
            Point(
                place,
                resource["id"],
                _short(measured.time) if measured.span else None,
                measured.value,
                _shown(measured.comparator, measured.written, self.unit),
                bool(measured.comparator),
                _note(measured.holder, resource, modifiers),
                measured.reference_range,
                source,
            )
        )

    def sort(self) -> None:
        self.points.sort(key=lambda point: (point.place, point.id))
        self._values = [point.value for point in self.points]
        self._exact = [index for index, point in enumerate(self.points) if not point.is_limit]
        dated = sum(point.time is not None for point in self.points)
        first, last = (0, dated - 1) if dated else (None, None)
        self.landmarks = Landmarks(first, last, *self._extremes(range(len(self.points))))

    @property
    def last_place(self) -> float:
        return -inf if self.landmarks.last is None else self.points[self.landmarks.last].place

    def figures(self) -> Json:
        points = self.points
        figures: Json = {"name": self.name, "code": self.code, "unit": self.unit, "count": len(points)}
        for name, index in self.landmarks._asdict().items():
            if index is not None:
                figures[name] = {
                    "value": points[index].shown,
                    "time": points[index].time,
                    "id": points[index].id,
                }
        first, last = points[0], points[self.landmarks.last or 0]
        if first is not last and not (first.is_limit or last.is_limit):
            change = _ARITHMETIC.subtract(last.value, first.value)
            figures["change"] = self._with_unit(_signed(change))
        if exact := [point.value for point in points if not point.is_limit]:
            mean = _ARITHMETIC.divide(reduce(_ARITHMETIC.add, exact), len(exact))
            figures["mean"] = self._with_unit(show_number(mean))
        if ranges := [point.range for point in points if point.range]:
            figures["range"] = self._range(*ranges[-1]) | ({"varies": True} if _differ(ranges) else {})
        return figures

    def thinned(self, most: int) -> list[Point[Source]]:
        """All points if they are few enough. Else the landmarks, and the lowest and highest of each bucket."""
        count = len(self.points)
        if count <= most:
            return self.points
        buckets = (most - FEWEST_POINTS) // 2
        chosen: set[int | None] = set(self.landmarks)
        for bucket in range(buckets):
            indexes = range(bucket * count // buckets, (bucket + 1) * count // buckets)
            low, high = self._extremes(indexes)
            chosen |= {indexes[0] if low is None else low, high}
        return [self.points[index] for index in sorted(index for index in chosen if index is not None)]

    def _extremes(self, indexes: range) -> tuple[int | None, int | None]:
        exact = self._exact[bisect_left(self._exact, indexes.start) : bisect_left(self._exact, indexes.stop)]
        size = self._values.__getitem__
        return (min(exact, key=size), max(reversed(exact), key=size)) if exact else (None, None)

    def _range(self, low: str, high: str) -> Json:
        ends = {name: end for name, end in (("low", low), ("high", high)) if end}
        text = show_range({name: {"value": end, "unit": self.unit} for name, end in ends.items()})
        return {**ends, "text": text}

    def _with_unit(self, number: str) -> str:
        return join(" ", (number, self.unit))


@lru_cache(maxsize=4096)
def _shown(comparator: str, written: str, unit: str) -> str:
    return join(" ", (comparator[:2] + show_number(written), unit))


def _note(holder: Json, resource: Json, modifiers: Sequence[str]) -> str | None:
    status = status_of(resource, (), modifiers)
    if status == "final" and "interpretation" not in holder:
        return None
    flags = map(show_concept, objects(holder, "interpretation"))
    return _short(join(", ", [status if status and status != "final" else "", *flags])) or None


def _differ(ranges: Sequence[tuple[str, str]]) -> bool:
    return len({tuple(end and Decimal(end) for end in ends) for ends in set(ranges)}) > 1


def _signed(number: Decimal) -> str:
    shown = show_number(number)
    digits = shown.removeprefix("≈")
    return shown.removesuffix(digits) + "+" * (number > 0) + digits


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
