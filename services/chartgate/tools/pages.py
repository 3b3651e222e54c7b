"""A page of records as a result that fits the budget."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import msgspec

from chartgate.chart.chart import Chart
from chartgate.chart.paging import Page
from chartgate.chart.record import Record
from chartgate.chart.retention import ID_LENGTH
from chartgate.clinical.rows import COLUMNS, row
from chartgate.fhir import exact_json
from chartgate.fhir.definitions import RESOURCE_TYPES
from chartgate.fhir.exact_json import Json
from chartgate.fhir.projection import check_field, names, parse_field, project, values_at
from chartgate.tools.arguments import Format
from chartgate.tools.budget import Budget
from chartgate.tools.outline import parts_of
from chartgate.tools.results import nothing_found, result

MAX_LISTED_PATHS = 5
MAX_OUTLINE_PARTS = 2000
# Rows never show these, so their removal is no news there.
_UNSHOWN_IN_ROWS = ("narrative", "display")
# Stands in for a cursor or handle while a result is measured.
ID_SIZED = "x" * ID_LENGTH
_HOW_TO_FETCH_PARTS = (
    "This record is too large for max_bytes. Each part is [field, bytes]: "
    "fetch one with fhir_result(handle, action='project', fields=[field]), or raise max_bytes."
)
_MORE_PARTS = (
    "Not all parts are listed. Slices go on in the same pattern, and action='inspect' names every element."
)


class View(msgspec.Struct):
    """How records are shown. A cursor keeps it."""

    format: Format
    fields: list[str]
    page_size: int
    with_type: bool = False  # A last column, for rows of more than one type.

    def check(self, *resource_types: str) -> "View":
        # The query gate has better words for a type that is not known.
        if resource_types and RESOURCE_TYPES.issuperset(resource_types):
            for field in self.fields:
                check_field(field, resource_types)
        return self

    def show(self, record: Record) -> Any:
        resource = record.resource
        if self.format == "compact" and not self.fields:
            cells = row(resource, record.medications, record.modifiers)
            return [*cells, resource["resourceType"]] if self.with_type else cells
        paths = [parse_field(field, resource["resourceType"]) for field in self.fields]
        if self.format == "fhir":
            return project(resource, paths) if paths else resource
        cells = row(resource, record.medications, record.modifiers)
        return [cells[0], *(_cell(list(values_at(resource, path))) for path in paths), cells[-1]]

    def content(self, shown: list[Any]) -> Json:
        if self.format == "fhir":
            return {"records": shown}
        columns = ["id", *self.fields, "status"] if self.fields else [*COLUMNS, *["type"] * self.with_type]
        return {"columns": columns, "rows": shown}

    def removed(self, record: Record) -> Json:
        hidden = _UNSHOWN_IN_ROWS if self.format == "compact" and not self.fields else ()
        return {
            cause: [path[:100] for path in paths[:MAX_LISTED_PATHS]]
            + [f"and {len(paths) - MAX_LISTED_PATHS} more"] * (len(paths) > MAX_LISTED_PATHS)
            for cause, paths in record.removed.items()
            if cause not in hidden
        }


def _cell(values: list[Any]) -> str | None:
    if len(values) == 1 and isinstance(values[0], str):
        return str(values[0])
    return exact_json.dumps(values[0] if len(values) == 1 else values).decode() if values else None


async def deliver(chart: Chart, page: Page, view: View, budget: Budget, notes: Sequence[str] = ()) -> Json:
    """`notes` are for this page alone. Without any, an empty page says that nothing was found."""
    records = page.records
    shown = [view.show(record) for record in records]
    removed = [
        (i, r.resource["id"], cuts) for i, r in enumerate(records) if r.removed and (cuts := view.removed(r))
    ]

    def build(count: int) -> Json:
        content, coverage = view.content(shown[:count]), page.coverage(count)
        if listed := {id_: cuts for index, id_, cuts in removed if index < count}:
            content["removed"] = listed
        body = result(chart, content, coverage, notes if count or notes else [nothing_found(coverage)])
        return body | _placeholders(page, count)

    count = budget.most(len(records), build)
    if records and not count:
        return await _deliver_outline(chart, page, view, budget, notes)
    return build(count) | await page.cut(count, msgspec.structs.asdict(view))


async def _deliver_outline(
    chart: Chart, page: Page, view: View, budget: Budget, given_notes: Sequence[str]
) -> Json:
    """The first record's outline in its place. A cursor goes on with the second."""
    resource = page.records[0].resource
    asked_for = [parse_field(field, resource["resourceType"])[0].name for field in view.fields]
    wanted = {key: v for key, v in resource.items() if not asked_for or any(names(key, n) for n in asked_for)}
    parts = list(islice(parts_of(wanted, budget.max_bytes), MAX_OUTLINE_PARTS))
    page.add_reason("record_too_large")

    def build(count: int) -> Json:
        outline = {"resourceType": resource["resourceType"], "id": resource["id"], "parts": parts[:count]}
        notes = [*given_notes, _HOW_TO_FETCH_PARTS, *([_MORE_PARTS] if count < len(parts) else [])]
        content = {"records": []} if view.format == "fhir" else {"columns": ["id"], "rows": []}
        return result(chart, content | {"outline": outline}, page.coverage(1), notes) | _placeholders(page, 1)

    return build(budget.most(len(parts), build)) | await page.cut(1, msgspec.structs.asdict(view))


def _placeholders(page: Page, count: int) -> Json:
    return ({"cursor": ID_SIZED} if page.has_more(count) else {}) | ({"handle": ID_SIZED} if count else {})
