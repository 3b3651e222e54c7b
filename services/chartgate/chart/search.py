"""Starting a search, and going on with one."""

from collections.abc import Collection, Sequence

import msgspec

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.feed import Bookmark, Feed
from chartgate.chart.kept import Kept
from chartgate.chart.leaders import Leaders
from chartgate.chart.paging import Page, fill_page
from chartgate.chart.patient_check import PatientCheck
from chartgate.chart.plan import Plan
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.retention import HANDLE, Position, Retention
from chartgate.chart.scan import Scan
from chartgate.chart.server_profile import for_this_server
from chartgate.fhir.search import Param

# Up to this page size, a sorted first page may rest on the server's order.
MOST_LEADERS = 50


class Searches:
    def __init__(self, call: Call, gate: RecordGate) -> None:
        self._call = call
        self._gate = gate
        self._check_patient = PatientCheck(call, gate)

    async def scan(self, resource_type: str, params: Sequence[Param]) -> Scan:
        return Scan(self._call, self._gate, Plan(self._call, resource_type, params), self._check_patient)

    async def first_page(self, resource_type: str, params: Sequence[Param], page_size: int) -> Page:
        call = self._call
        plan = await for_this_server(call, Plan(call, resource_type, params))
        if plan.missing:
            await query_gate.authorize(call, plan.query())
            raise plan.criteria_required()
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
            if bookmark.leaders:
                position = await self._rest_of_sort(plan, position, bookmark.leaders[: position.start])
            else:
                feed = Feed(call, self._gate, plan, bookmark, position.coverage)
        return await fill_page(call, self._gate, position, page_size, feed)

    async def _sorted(self, plan: Plan, page_size: int) -> Page:
        call = self._call
        # One more than a page, to know whether there is a next one.
        leaders = (
            Leaders(plan.sort[0], page_size + 1)
            if plan.order_is_qualified and page_size <= MOST_LEADERS
            else None
        )
        scan = Scan(call, self._gate, plan, self._check_patient, may_fan_out=False, leaders=leaders)
        kept = await self._keep_sorted(scan)
        if not leaders or scan.coverage.constraints["_sort"] != "profile":
            return await kept.page([scan], page_size)
        records = leaders.records
        chunks = await Retention(call).put_chunks([record.original for record in records])
        rest = Bookmark(plan.params, plan.query(), leaders=tuple(record.resource["id"] for record in records))
        feed = Feed(call, self._gate, plan, rest, scan.coverage)
        position = Position(scan.queries, scan.coverage, chunks=chunks)
        return Page(records[:page_size], call, position, list(range(len(records))), feed)

    async def _rest_of_sort(self, plan: Plan, position: Position, shown: Collection[str]) -> Position:
        scan = Scan(self._call, self._gate, plan, self._check_patient, may_fan_out=False)
        kept = await self._keep_sorted(scan, shown)
        rest = await Retention(self._call).get_position(HANDLE, await kept.handle([scan]))
        coverage = Coverage.of_all([position.coverage, rest.coverage], self._call.time)
        return msgspec.structs.replace(rest, coverage=coverage, view=position.view, continued=True)

    async def _keep_sorted(self, scan: Scan, shown: Collection[str] = ()) -> Kept:
        keys = scan.plan.sort
        kept = Kept(self._call, self._gate, [key.descending for key in keys])
        unplaced = 0
        async for records in scan:
            for record in records:
                if record.resource["id"] not in shown:
                    places = [record.place(key) for key in keys]
                    unplaced += places[0] is None
                    kept.add(record, *places)
        if unplaced and scan.coverage.constraints["_sort"] != "profile":
            scan.coverage.notes.append(
                f"{unplaced} of {kept.count + len(shown)} records lack the sorted element, and come last."
            )
        _note_unfinished(scan)
        return kept


def _note_unfinished(scan: Scan) -> None:
    if not scan.finished:
        scan.coverage.constraints["_sort"] = "unknown"
        scan.coverage.notes.append("Not every record was fetched, so others may sort before these.")
