"""All records of a search, a server page at a time, in memory that does not grow with them."""

from collections.abc import AsyncIterator, Awaitable, Callable

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.feed import Bookmark, Feed
from chartgate.chart.leaders import Leaders, in_order
from chartgate.chart.plan import Plan
from chartgate.chart.query import Query
from chartgate.chart.query_gate import RequestLimit
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import OutOfScope, QueryRefused
from chartgate.chart.server_profile import for_this_server
from chartgate.chart.together import together
from chartgate.errors import CallError
from chartgate.fhir.search import Param
from chartgate.upstream.failures import ServerFailure

# Beyond those wanted: they make up for withheld and undated records, and show that the order holds.
SPARE_RECORDS = 10
_CUT_SHORT = {"link_refused", "link_loop", "request_limit"}


class Scan:
    """Iterate it once. `coverage` and `finished` hold when the iteration has ended.

    `leaders` are shown every record. Where the server's order is qualified, the scan ends once they are full.
    With `may_fan_out`, it may also ask otherwise than it was told: by category, or within the caller's scopes.
    """

    def __init__(
        self,
        call: Call,
        gate: RecordGate,
        plan: Plan,
        check_patient: Callable[[Coverage, bool], Awaitable[None]],
        *,
        may_fan_out: bool = True,
        leaders: Leaders | None = None,
    ) -> None:
        self.plan = plan
        self.queries = [plan.query()]
        self.coverage = Coverage(call.time, plan.constraints)
        self._call = call
        self._gate = gate
        self._check_patient = check_patient
        self._may_fan_out = may_fan_out
        self._leaders = leaders
        self._ended = False

    @property
    def finished(self) -> bool:
        """Whether the server's last page was reached, or no later page was needed."""
        return self._ended and not _CUT_SHORT.intersection(self.coverage.reasons)

    async def __aiter__(self) -> AsyncIterator[list[Record]]:
        found = False
        try:
            async for records in self._granted_pages():
                if records:
                    found = True
                    self._call.ledger.counted[self.plan.type] += len(records)
                    await self._call.report_progress()
                    yield records
        except RequestLimit:
            self.coverage.add("request_limit")
        self._ended = True
        await self._check_patient(self.coverage, found)

    async def _granted_pages(self) -> AsyncIterator[list[Record]]:
        started = False
        try:
            async for records in self._pages():
                started = True
                yield records
        except OutOfScope as refusal:
            if started or not (refusal.filters and self._may_fan_out):
                raise
            self._narrow(refusal.filters)
            async for records in self._pages():
                yield records

    def _narrow(self, filters: tuple[str, ...]) -> None:
        self.plan = Plan(self._call, self.plan.type, [*self.plan.params, *map(Param.parse, filters)])
        self.coverage.constraints |= self.plan.constraints
        self.coverage.add("limited_by_scope")
        self.coverage.notes.append(
            f"The granted scopes limit {self.plan.type} to {' and '.join(filters)[:400]}. No others were searched."
        )

    async def _pages(self) -> AsyncIterator[list[Record]]:
        self.plan = await for_this_server(self._call, self.plan)
        self.queries = [self.plan.query()]
        leaders = self._leaders
        trusted = leaders is not None and self.plan.order_is_qualified
        if leaders and trusted:
            records = await self._sorted_page(leaders)
            trusted = records is not None
            leaders.add(records or ())
            if records and leaders.full:
                self.coverage.constraints["_sort"] = "profile"
                yield records
                return
            leaders.records.clear()
        async for records in self._every_page():
            if leaders:
                leaders.add(records)
            yield records
        if leaders and trusted and leaders.full:
            # The small page may have fallen short because of withheld records, which must not show.
            self.coverage.constraints["_sort"] = "profile"

    async def _sorted_page(self, leaders: Leaders) -> list[Record] | None:
        """One small page in the server's order, or None if the server contradicts its profile."""
        try:
            records = await self._feed(self.plan.sorted_query(leaders.count + SPARE_RECORDS)).next_page()
            if in_order(records, leaders.key):
                return records
        except QueryRefused:
            return None
        except ServerFailure as failure:
            if not failure.refuses_search:
                raise
        self._call.server.dialect.distrust_sorts(self.plan.type)
        return None

    async def _every_page(self) -> AsyncIterator[list[Record]]:
        plan, feed = self.plan, self._feed(self.queries[0])
        refusal: CallError | None = None
        if plan.missing:
            await query_gate.authorize(self._call, self.queries[0])
            refusal = plan.criteria_required()
        else:
            try:
                records = await feed.next_page()
            except ServerFailure as failure:
                if not failure.refuses_search:
                    raise
                refusal = failure
        if refusal:
            async for records in self._by_category(refusal):
                yield records
            return
        yield records
        while not feed.finished:
            yield await feed.next_page()

    async def _by_category(self, refusal: CallError) -> AsyncIterator[list[Record]]:
        queries = self.plan.category_queries() if self._may_fan_out else {}
        feeds = {category: self._feed(query) for category, query in queries.items()}
        pages = dict(zip(feeds, await together(map(_first_page, feeds.values())), strict=True))
        searched = [category for category, page in pages.items() if page is not None]
        if not searched:
            raise refusal
        self.queries += [queries[category] for category in searched]
        self.coverage.add("listed_categories_only")
        self.coverage.notes.append(
            f"The server searches {self.plan.type} only by category. These were searched: {', '.join(searched)}."
        )
        seen: set[str] = set()
        for category in searched:
            records, feed = pages.pop(category), feeds[category]
            while records is not None:
                yield [record for record in records if record.resource["id"] not in seen]
                seen.update(record.resource["id"] for record in records)
                records = None if feed.finished else await feed.next_page()

    def _feed(self, query: Query) -> Feed:
        return Feed(self._call, self._gate, self.plan, Bookmark(self.plan.params, query), self.coverage)


async def _first_page(feed: Feed) -> list[Record] | None:
    """None for a category that policy or the server refuses."""
    try:
        return await feed.next_page()
    except QueryRefused:
        return None
    except ServerFailure as failure:
        if failure.refuses_search or failure.status == 403:
            return None
        raise
