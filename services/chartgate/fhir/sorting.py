"""`_sort`, evaluated here. Records that lack the element go last, in either direction."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from chartgate.fhir.dates import instant_of, span_of
from chartgate.fhir.definitions import SearchParameter
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json
from chartgate.fhir.filters import quantity_bounds, strings_of, values_of
from chartgate.fhir.words import fold

T = TypeVar("T")


class SortKey(NamedTuple):
    definition: SearchParameter
    descending: bool

    def of(self, resource: Json) -> Any:
        """The record's place: of several values, the one that would come first. None if it has none."""
        kind = self.definition.type
        places = [place for value in values_of(resource, self.definition) for place in _places(kind, value)]
        return (max if self.descending else min)(places, default=None)


def _places(kind: str, value: Any) -> list[Any]:
    if kind == "date":
        return [instant_of(span)] if (span := span_of(value)) else []
    if kind in ("number", "quantity"):
        bounds = quantity_bounds(value if type(value) is dict else {"value": value})
        return [(next(end for end in bounds if end.is_finite()), *bounds)] if bounds else []
    if kind == "string":
        return [fold(text) for text in strings_of(value)]
    if type(value) is not dict:
        return [str(value)]
    paths = (("coding", "code"), ("code",), ("value",), ("reference",))
    return [text for path in paths for text in texts(value, *path)]


def ordered(items: list[tuple[Sequence[Any], T]], descending: Sequence[bool]) -> list[T]:
    """Sort (places, item) pairs, with one place for each flag in `descending`. Ties keep their order."""
    for index in reversed(range(len(descending))):
        placed = [item for item in items if item[0][index] is not None]
        placed.sort(key=lambda item: item[0][index], reverse=descending[index])
        items = placed + [item for item in items if item[0][index] is None]
    return [item for _, item in items]
