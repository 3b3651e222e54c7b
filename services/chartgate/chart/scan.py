"""All records of a search, a server page at a time, in memory that does not grow with them."""

from collections.abc import AsyncIterator, Awaitable, Callable

from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.feed import Bookmark, Feed
from chartgate.chart.plan import Plan
from chartgate.chart.query_gate import RequestLimit
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate


class Scan:
    """Iterate it once. `coverage` and `finished` hold when the iteration has ended."""

    def __init__(
        self,
        call: Call,
        gate: RecordGate,
        plan: Plan,
        check_patient: Callable[[Coverage, bool], Awaitable[None]],
    ) -> None:
        self.plan = plan
        self.queries = [plan.query()]
        self.coverage = Coverage(call.time, plan.constraints)
        self._call = call
        self._feed = Feed(call, gate, plan, Bookmark(plan.params, self.queries[0]), self.coverage)
        self._check_patient = check_patient

    @property
    def finished(self) -> bool:
        """Whether the server's last page was reached."""
        return self._feed.finished and not {"link_refused", "link_loop"} & set(self.coverage.reasons)

    async def __aiter__(self) -> AsyncIterator[list[Record]]:
        found = False
        while not self._feed.finished:
            try:
                records = await self._feed.next_page()
            except RequestLimit:
                self.coverage.add("request_limit")
                break
            if records:
                found = True
                self._call.ledger.counted[self.plan.type] += len(records)
                await self._call.report_progress()
                yield records
        await self._check_patient(self.coverage, found)
