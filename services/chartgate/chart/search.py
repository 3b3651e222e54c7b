"""Starting a search, and going on with one."""

from collections.abc import Sequence

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.feed import Bookmark, Feed
from chartgate.chart.kept import Kept
from chartgate.chart.paging import Page, fill_page
from chartgate.chart.patient_check import PatientCheck
from chartgate.chart.plan import Plan
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.retention import Position
from chartgate.chart.scan import Scan
from chartgate.fhir.search import Param


class Searches:
    def __init__(self, call: Call, gate: RecordGate) -> None:
        self._call = call
        self._gate = gate
        self._check_patient = PatientCheck(call, gate)

    async def scan(self, resource_type: str, params: Sequence[Param]) -> Scan:
        return Scan(self._call, self._gate, Plan(self._call, resource_type, params), self._check_patient)

    async def first_page(self, resource_type: str, params: Sequence[Param], page_size: int) -> Page:
        call = self._call
        plan = Plan(call, resource_type, params)
        if plan.sort:
            return await self._sorted(plan, page_size)
        query = plan.query(page_size + 1)
        position = Position([query], Coverage(call.time, plan.constraints))
        feed = Feed(call, self._gate, plan, Bookmark(plan.params, query), position.coverage)
        page = await fill_page(call, self._gate, position, page_size, feed)
        await self._check_patient(position.coverage, bool(page.records))
        return page

    async def reopen(self, position: Position, page_size: int) -> Page:
        """Both gates rule again, so a change of policy reaches old cursors and handles."""
        call, feed = self._call, None
        for query in position.queries:
            await query_gate.authorize(call, query)
        if position.revision != call.ledger.revision:
            # Records that the earlier policy withheld were not retained.
            position.coverage.add("policy_changed")
        if bookmark := position.bookmark:
            plan = Plan(call, bookmark.query.type, bookmark.params)
            feed = Feed(call, self._gate, plan, bookmark, position.coverage)
        return await fill_page(call, self._gate, position, page_size, feed)

    async def _sorted(self, plan: Plan, page_size: int) -> Page:
        scan = Scan(self._call, self._gate, plan, self._check_patient)
        kept = Kept(self._call, self._gate, [key.descending for key in plan.sort])
        unplaced = 0
        async for records in scan:
            for record in records:
                places = [key.of(record.resource) for key in plan.sort]
                unplaced += places[0] is None
                kept.add(record, *places)
        if unplaced:
            scan.coverage.notes.append(
                f"{unplaced} of {kept.count} records lack the sorted element, and come last."
            )
        if not scan.finished:
            scan.coverage.constraints["_sort"] = "unknown"
            scan.coverage.notes.append("Not every record was fetched, so others may sort before these.")
        return await kept.page([scan], page_size)
