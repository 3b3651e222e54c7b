"""Records set aside during scans, in order, to be paged or put behind a handle."""

from collections.abc import Sequence
from typing import Any

import msgspec

from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.paging import Page, fill_page
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.retention import CHUNK_RECORDS, HANDLE, Position, Retention, pack
from chartgate.chart.scan import Scan
from chartgate.fhir.sorting import ordered


class Kept:
    """`descending` has one flag for each place that `add` is given. Past a quarter of the store, the last go."""

    def __init__(self, call: Call, gate: RecordGate, descending: Sequence[bool] = ()) -> None:
        self.count = 0
        self._call = call
        self._gate = gate
        self._descending = descending
        self._room = call.settings.retention_bytes // 4
        self._items: list[tuple[Sequence[Any], bytes]] = []
        self._size = 0

    def add(self, record: Record, *places: Any) -> None:
        """A place of None sorts last."""
        packed = pack(record.original)
        self._items.append((places, packed))
        self._size += len(packed)
        self.count += 1
        if self._size > self._room * 1.125:
            self._sort_and_trim()

    async def page(self, scans: Sequence[Scan], page_size: int, coverage: Coverage | None = None) -> Page:
        return await fill_page(self._call, self._gate, await self._position(scans, coverage), page_size, None)

    async def handle(self, scans: Sequence[Scan], coverage: Coverage | None = None) -> str:
        return await Retention(self._call).put_position(HANDLE, await self._position(scans, coverage))

    async def _position(self, scans: Sequence[Scan], coverage: Coverage | None) -> Position:
        self._sort_and_trim()
        coverage = coverage or Coverage.of_all([scan.coverage for scan in scans], self._call.time)
        position = Position(
            [query for scan in scans for query in scan.queries],
            coverage.plus(*["retention_limit"] * (len(self._items) < self.count)),
            self._call.ledger.revision,
        )
        # Chunk by chunk, so that the records are never held twice.
        while batch := self._items[:CHUNK_RECORDS]:
            del self._items[:CHUNK_RECORDS]
            position.chunks += await Retention(self._call).put_chunks(
                [msgspec.Raw(packed) for _, packed in batch]
            )
        return position

    def _sort_and_trim(self) -> None:
        """The record that overflows stays, so that no later one can slip past a gap in the order."""
        items = ordered([(item[0], item) for item in self._items], self._descending)
        self._items, self._size = [], 0
        for item in items:
            if self._size > self._room:
                break
            self._items.append(item)
            self._size += len(item[1])
