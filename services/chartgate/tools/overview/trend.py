"""get_observation_trend. In hosts that support MCP Apps, trend.html draws its result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import inf

from chartgate.chart.chart import Chart
from chartgate.chart.paging import Citation, citation
from chartgate.chart.record import Record
from chartgate.clinical.labels import labels_of
from chartgate.clinical.lifecycle import never_happened
from chartgate.clinical.matching import How
from chartgate.clinical.measurements import identity
from chartgate.clinical.trend import FEWEST_POINTS, Series
from chartgate.fhir.exact_json import Json
from chartgate.tools.arguments import invalid_argument
from chartgate.tools.budget import Budget
from chartgate.tools.overview.gathering import gather, place_in_time
from chartgate.tools.pages import ID_SIZED
from chartgate.tools.privacy import check_window
from chartgate.tools.results import nothing_found, result
from chartgate.tools.selection import Selection, SelectionArguments
from chartgate.tools.tool import Tool

COLUMNS = ["series", "time", "value", "note"]
_LEAST_ROW_BYTES = 30  # In the two copies of a result together.
_UNFINISHED = "Not every record was fetched: these figures describe only those that were."
_BUCKETED = (
    "Too long for max_bytes: rows keep both ends, and each bucket's lowest and highest. Figures use all."
)


async def trend(chart: Chart, arguments: SelectionArguments, budget: Budget) -> Json:
    if not (arguments.text or arguments.code):
        raise invalid_argument("A trend needs text or code.", "Name the test, as in text='a1c'.")
    selection, kept = Selection(chart.now, arguments), chart.keep([False])
    check_window(chart, selection.window)
    by_key: defaultdict[tuple[str, str], Series[Citation]] = defaultdict(Series)
    cancelled: Counter[str] = Counter()
    numberless: defaultdict[str, list[float | None]] = defaultdict(list)  # Places in time, by test.

    def take(record: Record) -> None:
        if not selection.filter([record]):
            return
        resource, place = record.resource, place_in_time(record)
        if why := never_happened(resource):
            cancelled[why] += 1
        elif found := selection.measurements(record):
            kept.add(record, place)
            source = citation(record)
            for measured in found:
                by_key[measured.key].add(measured, resource, record.modifiers, source, place)
        else:
            numberless[identity(labels_of(resource)[0], "Observation")].append(place)

    gathered = (await gather(chart, [("Observation", selection.params("Observation"))], take)).or_raise()
    coverage = selection.covered(gathered.coverage(chart))
    # Ties keep their order, so that the systolic series stays before the diastolic.
    every = sorted(by_key.values(), key=lambda series: (_distance(series, selection), -len(series.points)))
    for series in every:
        series.sort()
    figures = [{"series": str(number), **series.figures()} for number, series in enumerate(every, 1)]
    notes = [_UNFINISHED] * (not gathered.finished) + _caveats(every, sum(map(len, numberless.values())))
    if newer := _newer_than_series(numberless, by_key):
        notes.insert(0, f"NEWER than the last value: {newer} results without a number. See get_observations.")
    notes += [f"Left out: {count} {why}." for why, count in sorted(cancelled.items())]
    if not every:
        notes.insert(0, nothing_found(coverage, others_exist=True))
    notes = budget.shortened(notes + selection.notes())

    def build(count: int, most_points: int) -> Json:
        rows = [
            [str(number), point.time, point.shown, point.note]
            for number, series in enumerate(every[:count], 1)
            for point in series.thinned(most_points)
        ]
        cuts = {"bucketed": _BUCKETED} if any(len(s.points) > most_points for s in every[:count]) else {}
        if count < len(every):
            cuts["rows_cut"] = (
                f"{len(every) - count} more series do not fit: give a code, or raise max_bytes."
            )
        content = {"series": figures[:count], "columns": COLUMNS, "rows": rows}
        body = result(chart, content, coverage.plus(*cuts), [*notes, *cuts.values()])
        return body | ({"handle": ID_SIZED} if every else {})

    longest = max((len(series.points) for series in every), default=0)
    longest = min(longest, budget.max_bytes // _LEAST_ROW_BYTES)
    count, most_points = len(every), longest
    if not budget.fits(build(count, most_points)):
        count = budget.most(count, lambda count: build(count, FEWEST_POINTS))
        most_points = max(
            budget.most(longest, lambda most: build(count, max(most, FEWEST_POINTS))), FEWEST_POINTS
        )
    chart.cite([point.source for series in every[:count] for point in series.thinned(most_points)])
    return build(count, most_points) | ({"handle": await kept.handle(gathered.scans)} if every else {})


def _distance(series: Series[Citation], selection: Selection) -> How:
    """The test itself, by code, name or synonym, comes before those that only share its words."""
    match = selection.matcher.best(series.labels)
    return max(match[0], How.SYNONYM) if match else How.PREFIX


def _newer_than_series(
    numberless: dict[str, list[float | None]], by_key: dict[tuple[str, str], Series[Citation]]
) -> int:
    """Held against the last value of the same test, or else of any."""
    lasts: dict[str, float] = {}
    for (test, _), series in by_key.items():
        lasts[test] = max(series.last_place, lasts.get(test, -inf))
    overall = max(lasts.values(), default=inf)
    return sum(
        place is not None and place > lasts.get(test, overall)
        for test, places in numberless.items()
        for place in places
    )


def _caveats(every: Sequence[Series[Citation]], without_number: int) -> list[str]:
    points = [point for series in every for point in series.points]
    limits, undated = sum(point.is_limit for point in points), sum(point.time is None for point in points)
    caveats = {
        "Each test and unit has its own series; nothing is converted.": len(every) > 1,
        f"Values with < or > ({limits}) are listed, but are not in min, max, mean or change.": limits,
        f"Undated values ({undated}) come last, and are not in first, last or change.": undated,
        f"Matching records without a number: {without_number}. get_observations lists them.": without_number,
    }
    return [caveat for caveat, applies in caveats.items() if applies]


TREND = Tool(
    "get_observation_trend",
    "A test's values over time, with first, last, min, max, mean and change.",
    SelectionArguments,
    trend,
    meta={"ui": {"resourceUri": "ui://chartgate/trend.html"}},
)
