"""Pages of allowed records, from what is retained and then from the server."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.feed import Feed
from chartgate.chart.query_gate import RequestLimit
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.retention import CURSOR, HANDLE, Chunk, Position, Retention, unpack
from chartgate.fhir.references import reference_to

# Retained records are ruled on at least this many at a time.
MIN_REPLAY = 20

# All that the audit needs of a shown record: its Type/id, and those of the Medications behind it.
Citation = tuple[str, ...]


@dataclass
class Page:
    """Up to a page of records. The tool takes as many as fit, and then cuts the page there."""

    records: list[Record]
    _call: Call
    _position: Position
    _indexes: list[int]  # Of each record in the position, and of the next one when there is one.
    _feed: Feed | None = None
    _paused: bool = False

    @property
    def view(self) -> dict[str, Any]:
        """How the tool showed the page before."""
        return self._position.view

    def has_more(self, taken: int) -> bool:
        return taken < len(self._indexes) or self._paused

    def coverage(self, taken: int) -> Coverage:
        reasons = ["more_pages"] * self.has_more(taken) + ["request_limit"] * self._paused
        return self._position.coverage.plus(*reasons)

    def counted(self) -> list[Record]:
        """The records, for a result that describes them without showing them."""
        self._call.ledger.counted.update(record.resource["resourceType"] for record in self.records)
        return self.records

    def add_reason(self, reason: str) -> None:
        """Make this page and all later ones partial."""
        self._position.coverage.add(reason)

    async def cut(self, taken: int, view: dict[str, Any]) -> dict[str, str]:
        """Release the first records. Returns a handle for those, and a cursor for the rest."""
        call, position, retention, ids = self._call, self._position, Retention(self._call), {}
        release(call, self.records[:taken])
        stop = self._indexes[taken - 1] + 1 if taken else position.start
        position = msgspec.structs.replace(
            position, view=view, revision=position.revision or call.ledger.revision
        )
        if self.has_more(taken):
            bookmark = await self._feed.bookmark() if self._feed else None
            rest = msgspec.structs.replace(
                _between(position, stop, position.stop), bookmark=bookmark, continued=True
            )
            ids["cursor"] = await retention.put_position(CURSOR, rest)
        if taken:
            # A handle holds just what was shown: how much more happened to be fetched depends on hidden records.
            whole = not (position.continued or self.has_more(taken))
            coverage = position.coverage.plus(*([] if whole else ["part_of_search"]))
            # A larger budget can show the whole record.
            coverage.reasons = [reason for reason in coverage.reasons if reason != "record_too_large"]
            shown = _between(position, position.start, stop)
            shown = msgspec.structs.replace(shown, bookmark=None, continued=False, coverage=coverage)
            ids["handle"] = await retention.put_position(HANDLE, shown)
        return ids


def release(call: Call, records: Iterable[Record | Citation]) -> None:
    """Enter records in the audit as shown."""
    for record in records:
        call.ledger.released.update(citation(record) if isinstance(record, Record) else record)


def citation(record: Record) -> Citation:
    name = reference_to(record.identified or record.resource)
    return (name, *record.original.medications) if record.medications else (name,)


async def fill_page(call: Call, gate: RecordGate, position: Position, size: int, feed: Feed | None) -> Page:
    """One record more than a page is looked for, so that a cursor never leads to hidden records alone."""
    found = await _replay(call, gate, position, size + 1)
    count = sum(chunk.size for chunk in position.chunks)
    paused, fetched = False, False
    while len(found) <= size and feed and not feed.finished and not paused:
        try:
            records = await feed.next_page()
        except RequestLimit:
            if not fetched:
                raise
            records, paused = [], True
        found += enumerate(records, count)
        count, fetched = count + len(records), True
        position.chunks += await Retention(call).put_chunks([record.original for record in records])
    return Page([record for _, record in found[:size]], call, position, [i for i, _ in found], feed, paused)


async def _replay(call: Call, gate: RecordGate, position: Position, wanted: int) -> list[tuple[int, Record]]:
    found: list[tuple[int, Record]] = []
    offset, step = 0, max(wanted, MIN_REPLAY)
    for chunk in position.chunks:
        first = max(position.start - offset, 0)
        last = chunk.size if position.stop is None else min(chunk.size, position.stop - offset)
        packed = await Retention(call).get_chunk(chunk)
        for start in range(first, last, step):
            outcomes = await gate.readmit([unpack(item) for item in packed[start : min(start + step, last)]])
            found += [
                (i, record) for i, record in enumerate(outcomes, offset + start) if isinstance(record, Record)
            ]
            if len(found) >= wanted:
                return found
        offset += chunk.size
    return found


def _between(position: Position, start: int, stop: int | None) -> Position:
    """The position narrowed to a range, without the chunks that lie outside it."""
    chunks: list[Chunk] = []
    offset = skipped = 0
    for chunk in position.chunks:
        if offset + chunk.size <= start:
            skipped += chunk.size
        elif stop is None or offset < stop:
            chunks.append(chunk)
        offset += chunk.size
    return msgspec.structs.replace(
        position, chunks=chunks, start=start - skipped, stop=None if stop is None else stop - skipped
    )
