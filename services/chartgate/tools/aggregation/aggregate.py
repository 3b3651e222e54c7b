"""fhir_aggregate: scan, select, tally, and answer only if the scan came to its end."""

from chartgate.chart.chart import Chart
from chartgate.chart.coverage import Coverage
from chartgate.chart.paging import citation
from chartgate.chart.retention import ID_LENGTH
from chartgate.chart.scan import Scan
from chartgate.clinical.aggregates import Asked
from chartgate.clinical.allergies import Allergies
from chartgate.errors import CallError
from chartgate.fhir.dates import parse_date, span_of
from chartgate.fhir.exact_json import Json
from chartgate.fhir.search import Param, invalid_param
from chartgate.tools.aggregation.arguments import AggregateArguments, check, check_precision, dating
from chartgate.tools.aggregation.stay import Stay
from chartgate.tools.aggregation.tally import Tally
from chartgate.tools.budget import Budget
from chartgate.tools.privacy import check_window, explained
from chartgate.tools.records import type_argument
from chartgate.tools.results import nothing_found, result
from chartgate.tools.selection import Selection
from chartgate.tools.tool import Tool

MOST_ROW_NOTES = 3

_STATUS_PARAMS = ("status", "verification-status")
_OWN_FILTERS = ("encounter", "value", "route")
_PARTIAL = "The search is partial (see coverage.reasons), so records that would change this may be missing."


async def aggregate(chart: Chart, arguments: AggregateArguments, budget: Budget) -> Json:
    with explained():
        return await _answer(chart, arguments, budget)


async def _answer(chart: Chart, arguments: AggregateArguments, budget: Budget) -> Json:
    resource_type, params = type_argument(arguments.resource_type), _params(arguments)
    check(arguments, resource_type)
    now = parse_date(chart.now)
    assert now
    statuses = _named_statuses(params)
    selection = Selection(chart.now, arguments, keep_void=statuses, time_of=dating(arguments, resource_type))
    check_window(chart, selection.window)
    if chart.deidentified:
        check_precision(arguments)
    tally = Tally(arguments, resource_type, selection, now=now, named_statuses=statuses)
    stay = Stay(chart, arguments.encounter, now) if arguments.encounter else None
    scan = await chart.scan(resource_type, [*params, *selection.params(resource_type)])
    scans = [scan]
    if stay:
        scans.append(await chart.scan("Encounter"))
        await stay.find(scans[1])
        _require_finished(scans[1])

    kept = chart.keep([arguments.op != "first"])
    allergies = Allergies(chart.now) if resource_type == "AllergyIntolerance" else None
    named = []
    async for records in scan:
        if allergies:
            named += [citation(record) for record in records if allergies.add(record.resource)]
        if stay:
            records = [r for r in records if stay.holds(r, span_of(r.true_time(selection.time_of)))]
        for record in selection.filter(records):
            if entry := tally.add(record):
                kept.add(record, entry.instant)
    _require_finished(scan)

    coverage = selection.covered(Coverage.of_all([each.coverage for each in scans], chart.time))
    coverage.constraints |= {name: "gateway" for name in _OWN_FILTERS if getattr(arguments, name)}
    coverage.add(*["threshold_unsettled"] * tally.unsettled)
    rows = tally.rows(Asked(arguments.n, arguments.to, now))
    notes = [*(stay.notes() if stay else ()), *selection.notes(), *tally.notes()]
    if allergies:
        # With params, the scan saw only some of them.
        notes += allergies.notes(found=kept.count > 0) if named or not params else []
        chart.cite(() if kept.count else named)
    if arguments.op == "elapsed":
        notes.append(f"Now is {chart.now}.")
    if not kept.count:
        notes.insert(0, nothing_found(coverage))
        if coverage.reasons:
            rows = []  # Neither 0 nor false is known.
    elif coverage.reasons:
        notes.insert(0, _PARTIAL)
    if kept.count and not rows:
        notes.insert(0, f"{kept.count} records match, but none is at position {arguments.n}.")
    notes = budget.shortened(notes)

    def build(count: int) -> Json:
        content = {
            "columns": tally.columns,
            "rows": [[cell or None for cell in r.cells] for r in rows[:count]],
        }
        more = list(dict.fromkeys(row.note for row in rows[:count] if row.note))[:MOST_ROW_NOTES]
        if count < len(rows):
            more.append(f"{count} of {len(rows)} rows fit. Narrow the question, or raise max_bytes.")
        shown = coverage.plus(*["too_many_rows"] * (count < len(rows)))
        return result(chart, content, shown, [*notes, *more]) | (
            {"handle": "x" * ID_LENGTH} if kept.count else {}
        )

    count = budget.most(len(rows), build)
    chart.cite(entry.citation for row in rows[:count] for entry in row.cited)
    chart.cite([stay.chosen.citation] if stay and stay.chosen else [])
    return build(count) | ({"handle": await kept.handle(scans)} if kept.count else {})


def _params(arguments: AggregateArguments) -> list[Param]:
    params = [Param.parse(text) for text in arguments.params]
    for param in params:
        if param.name in ("_sort", "_count"):
            raise invalid_param(param, "has no place in an aggregate", "Use op first, last or nth.")
    return params


def _named_statuses(params: list[Param]) -> set[str]:
    """Whoever names a status, such as cancelled, gets the records that have it."""
    naming = (param for param in params if param.name in _STATUS_PARAMS and not param.modifier)
    return {value.rpartition("|")[2].lower() for param in naming for value in param.alternatives}


def _require_finished(scan: Scan) -> None:
    if not scan.finished:
        raise CallError(
            "not_finished",
            f"The scan stopped before the last record ({', '.join(scan.coverage.reasons)}), so there is "
            "no answer. This does not mean that there are none.",
            'Narrow what the server sends with params, such as ["code=4548-4", "date=ge2024"].',
        )


AGGREGATE = Tool(
    "fhir_aggregate",
    "Count, pick or compute over all matching records of a type, with a row per test and unit. "
    "change: last minus first. duration: length of a stay. elapsed: time since the last record, or the nth.",
    AggregateArguments,
    aggregate,
)
