"""The first few records of a sort, and whether the server gave them in that order."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from chartgate.chart.record import Record
from chartgate.fhir.sorting import SortKey, ordered


def in_order(records: Sequence[Record], key: SortKey) -> bool:
    """Records that lack the element may stand anywhere: some servers put them first."""
    places = [place for record in records if (place := record.place(key)) is not None]
    return all(b <= a if key.descending else a <= b for a, b in pairwise(places))


class Leaders:
    """Holds the first `count` of the records that it is shown. Those without the element come last."""

    def __init__(self, key: SortKey, count: int) -> None:
        self.key = key
        self.count = count
        self.records: list[Record] = []

    @property
    def full(self) -> bool:
        """Whether there are enough, and each has the element."""
        return len(self.records) == self.count and self.records[-1].place(self.key) is not None

    def add(self, records: Sequence[Record]) -> None:
        candidates = (*self.records, *records)
        items: list[tuple[Sequence[Any], Record]] = [([r.place(self.key)], r) for r in candidates]
        self.records = ordered(items, [self.key.descending])[: self.count]
