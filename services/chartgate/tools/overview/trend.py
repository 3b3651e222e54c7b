"""get_observation_trend. In hosts that support MCP Apps, trend.html draws its result."""

from collections import defaultdict
from collections.abc import Sequence

from chartgate.chart.chart import Chart
from chartgate.chart.paging import citation
from chartgate.chart.record import Record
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
_UNFINISHED = "Not every record was fetched: these figures describe only those that were."
_BUCKETED = (
    "Too long for max_bytes: rows keep both ends, and each bucket's lowest and highest. Figures use all."
)


async def trend(chart: Chart, arguments: SelectionArguments, budget: Budget) -> Json:
    if not (arguments.text or arguments.code):
        raise invalid_argument("A trend needs text or code.", "Name the test, as in text='a1c'.")
    selection, kept = Selection(chart.now, arguments), chart.keep([False])
    check_window(chart, selection.window)
    by_key: defaultdict[tuple[str, str], Series[Record]] = defaultdict(Series)

    def take(record: Record) -> None:
        if selection.filter([record]) and (found := selection.measurements(record)):
            kept.add(record, place := place_in_time(record))
            for measured in found:
                by_key[measured.key].add(measured, record.resource, record.modifiers, citation(record), place)

    gathered = (await gather(chart, [("Observation", selection.params("Observation"))], take)).or_raise()
    coverage = selection.covered(gathered.coverage(chart))
    # Ties keep their order, so that the systolic series stays before the diastolic.
    every = sorted(by_key.values(), key=lambda series: -len(series.points))
    for series in every:
        series.sort()
    figures = [{"series": str(number), **series.figures()} for number, series in enumerate(every, 1)]
    notes = [_UNFINISHED] * (not gathered.finished) + _caveats(every, selection.count - kept.count)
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

    longest = len(every[0].points) if every else 0
    count, most_points = len(every), longest
    if not budget.fits(build(count, most_points)):
        count = budget.most(count, lambda count: build(count, FEWEST_POINTS))
        most_points = max(
            budget.most(longest, lambda most: build(count, max(most, FEWEST_POINTS))), FEWEST_POINTS
        )
    chart.cite([point.source for series in every[:count] for point in series.thinned(most_points)])
    return build(count, most_points) | ({"handle": await kept.handle(gathered.scans)} if every else {})


def _caveats(every: Sequence[Series[Record]], without_number: int) -> list[str]:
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
    "A test's values over time, with first, last, min, max, mean and change. One series per test and unit.",
    SelectionArguments,
    trend,
    meta={"ui": {"resourceUri": "ui://chartgate/trend.html"}},
)
