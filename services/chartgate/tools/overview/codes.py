"""search_codes: what things are called and coded, on this chart and in the server's code systems."""

from dataclasses import dataclass
from math import inf
from typing import Annotated

from msgspec import Meta

from chartgate.chart.chart import Chart
from chartgate.chart.record import Record
from chartgate.clinical.labels import Label, component_labels, label_of, labels_of
from chartgate.clinical.matching import How
from chartgate.clinical.measurements import identity
from chartgate.clinical.rows import time_of
from chartgate.clinical.values import show_time
from chartgate.fhir.exact_json import Json
from chartgate.tools.arguments import Arguments, PageSize, invalid_argument
from chartgate.tools.budget import Budget
from chartgate.tools.overview.gathering import UNFINISHED, gather, place_in_time
from chartgate.tools.pages import ID_SIZED
from chartgate.tools.records import type_argument
from chartgate.tools.results import nothing_found, result
from chartgate.tools.selection import Selection, SelectionArguments
from chartgate.tools.tool import Tool

COLUMNS = ["type", "system", "code", "name", "count", "last", "matched_by"]
CODED_TYPES = (
    *("Observation", "Condition", "MedicationRequest", "MedicationStatement", "MedicationAdministration"),
    *("AllergyIntolerance", "Procedure", "Immunization", "DiagnosticReport", "Encounter"),
)
MOST_FROM_SERVER = 10
_LONGEST_CELL = 150
EVERY_CODE = "*"


class CodeArguments(Arguments, kw_only=True):
    text: str
    resource_type: Annotated[str, Meta(max_length=64)] = ""
    page_size: PageSize = 20


@dataclass
class _Found:
    """One code on one type of record, as its latest record has it."""

    label: Label
    how: How | None
    latest: Record
    place: float
    count: int = 0

    def as_row(self) -> list[str | None]:
        resource, label = self.latest.resource, self.label
        last = show_time(time_of(resource))
        return _cells(
            resource["resourceType"], *label.coding, label.name, str(self.count), last, str(self.how or "")
        )


def _cells(*texts: str) -> list[str | None]:
    return [text[: _LONGEST_CELL - 1] + "…" if len(text) > _LONGEST_CELL else text or None for text in texts]


async def search_codes(chart: Chart, arguments: CodeArguments, budget: Budget) -> Json:
    text = "" if arguments.text == EVERY_CODE else arguments.text
    selection = Selection(chart.now, SelectionArguments(text=text))
    if not arguments.text:
        raise invalid_argument("Argument text is empty.", "Give words or a code, as in text='a1c'.")
    by_code: dict[tuple[str, str], _Found] = {}

    def take(record: Record) -> None:
        if not selection.filter([record]):
            return
        kind, time = record.resource["resourceType"], place_in_time(record)
        place = -inf if time is None else time
        labels = labels_of(record.resource, record.medications) + component_labels(record.resource)
        matches = {
            identity(each, kind): (each, how)
            for each in labels
            if (how := selection.matcher.how(each)) or not text
        }
        for key, (label, how) in matches.items():
            found = by_code.setdefault((kind, key), _Found(label, how, record, place))
            found.count += 1
            if place > found.place:
                found.label, found.how, found.latest, found.place = label, how, record, place

    types = [type_argument(arguments.resource_type)] if arguments.resource_type else CODED_TYPES
    gathered = (await gather(chart, [(kind, ()) for kind in types], take)).or_raise()
    codings = await chart.expand_codes(text) if text else []
    coverage = selection.covered(gathered.coverage(chart))
    on_chart = [by_code[key] for key in sorted(by_code)]  # Ties must not go by which search ended first.
    on_chart.sort(key=lambda found: (found.how or 0, -found.count, found.label))
    held = {pair for found in on_chart for pair in found.label.codes}
    offered = dict.fromkeys(label_of({"coding": [coding]}) for coding in codings)
    others = [label for label in offered if label.coding not in held]
    rows = [found.as_row() for found in on_chart]
    rows += [_cells("", *each.coding, each.name, "", "", "server") for each in others[:MOST_FROM_SERVER]]
    notes = [] if on_chart else [nothing_found(coverage, others_exist=True)]
    notes += gathered.notes() + [UNFINISHED] * (not gathered.finished and not gathered.failures)
    notes += ["Rows without a type come from the server's code systems, not from this chart."] * bool(others)
    # The rows say how they matched.
    notes = budget.shortened(notes + [note for note in selection.notes() if not note.startswith("Matched:")])

    def build(count: int) -> Json:
        cut = len(on_chart) + len(others) - count
        more = [f"{cut} more codes: use more words, or raise page_size."] if cut else []
        content = {"columns": COLUMNS, "rows": rows[:count]}
        body = result(chart, content, coverage.plus(*["rows_cut"] * bool(cut)), notes + more)
        return body | ({"handle": ID_SIZED} if on_chart else {})

    count = budget.most(min(len(rows), arguments.page_size), build)
    chart.cite([found.latest for found in on_chart[:count]])
    kept = chart.keep()
    for record in {id(found.latest): found.latest for found in on_chart}.values():
        kept.add(record)
    return build(count) | ({"handle": await kept.handle(gathered.scans, coverage)} if on_chart else {})


CODES = Tool(
    "search_codes",
    "Find codes by words (* for all), on this chart and the server.",
    CodeArguments,
    search_codes,
)
