"""Several searches for one answer, of which some may fail."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from chartgate.chart.chart import Chart
from chartgate.chart.coverage import Coverage
from chartgate.chart.record import Record
from chartgate.chart.refusals import QueryRefused
from chartgate.chart.scan import Scan
from chartgate.chart.together import together
from chartgate.clinical.rows import time_of
from chartgate.errors import CallError
from chartgate.fhir.dates import instant_of, span_of
from chartgate.fhir.search import Param

# Of the call's deadline. What is left is for answering with the searches that did finish.
_PATIENCE = 0.8
UNFINISHED = "Not every record was fetched, so there may be others, and newer ones."
UNCATEGORISED_UNKNOWN = "Results without a category could not be searched."


@dataclass
class Gathered:
    """`scans` are those that a cursor or handle rests on, so a refused one is not among them."""

    scans: list[Scan] = field(default_factory=list)
    failures: dict[str, CallError] = field(default_factory=dict)  # By type.

    @property
    def failed(self) -> bool:
        return not self.scans

    @property
    def finished(self) -> bool:
        return not self.failures and all(scan.finished for scan in self.scans)

    def coverage(self, chart: Chart) -> Coverage:
        coverage = Coverage.of_all([scan.coverage for scan in self.scans], chart.time)
        coverage.add(*map(reason_for, self.failures.values()))
        return coverage

    def notes(self) -> list[str]:
        return [f"{kind} records may be missing: {error.code}." for kind, error in self.failures.items()]

    def or_raise(self) -> "Gathered":
        if self.failed:
            raise next(iter(self.failures.values()))
        return self


def spares_the_rest(error: CallError) -> bool:
    """Whether only one search is lost. Without a policy decision, for one, nothing may be released."""
    return (
        isinstance(error, QueryRefused)
        or error.code.startswith("server_")
        or error.code in ("not_found", "request_limit")
    )


def reason_for(error: CallError) -> str:
    return "part_refused" if isinstance(error, QueryRefused) else "part_failed"


def patience(chart: Chart) -> asyncio.Timeout:
    return asyncio.timeout(chart.settings.timeout_s * _PATIENCE)


def too_slow() -> CallError:
    return CallError("timeout", "The search did not finish in time.", "Narrow it with a code or dates.")


async def gather(
    chart: Chart, searches: Iterable[tuple[str, Sequence[Param]]], take: Callable[[Record], None]
) -> Gathered:
    """Run the searches side by side, and hand every record to `take`."""
    gathered = Gathered()

    async def run(kind: str, params: Sequence[Param]) -> None:
        scan, found = None, False
        try:
            async with patience(chart):
                async for records in (scan := await chart.scan(kind, params)):
                    found = True
                    for record in records:
                        take(record)
        except TimeoutError:
            gathered.failures[kind] = too_slow()
        except CallError as error:
            if not spares_the_rest(error):
                raise
            gathered.failures[kind] = error
        if scan and (found or kind not in gathered.failures):
            gathered.scans.append(scan)

    searches = list(searches)
    await together(run(*search) for search in searches)
    # In the order asked, since the order of ending depends on withheld records.
    kinds = [kind for kind, _ in searches]
    gathered.scans.sort(key=lambda scan: kinds.index(scan.plan.type))
    gathered.failures = {kind: gathered.failures[kind] for kind in kinds if kind in gathered.failures}
    return gathered


async def gather_uncategorised(chart: Chart, take: Callable[[Record], None]) -> Gathered:
    """The Observations that a search by category misses. A server that demands a category has none to give."""
    try:
        async with patience(chart):
            if await chart.needs_criteria("Observation"):
                return Gathered()
    except TimeoutError:
        return Gathered(failures={"Observation": too_slow()})
    except CallError as error:
        if not spares_the_rest(error):
            raise
        return Gathered(failures={"Observation": error})
    return await gather(chart, [("Observation", [Param("category", "missing", "true")])], take)


def place_in_time(record: Record) -> float | None:
    span = span_of(record.true_time(time_of))
    return instant_of(span) if span else None
