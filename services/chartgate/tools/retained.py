"""fhir_result: another look at records that were already fetched."""

import re
from collections import Counter
from typing import Literal

from msgspec import UNSET, UnsetType

from chartgate.chart.chart import Chart
from chartgate.fhir import exact_json
from chartgate.fhir.exact_json import Json
from chartgate.tools.arguments import Arguments, Fields, Format, PageSize, invalid_argument
from chartgate.tools.budget import Budget
from chartgate.tools.pages import View, deliver
from chartgate.tools.results import nothing_found, result
from chartgate.tools.tool import Tool

INSPECTED_RECORDS = 200


class ResultArguments(Arguments, kw_only=True):
    handle: str
    action: Literal["inspect", "project", "page"] = "page"
    fields: Fields = []
    format: Format | UnsetType = UNSET  # The default depends on the action.
    page_size: PageSize = 50


async def look_again(chart: Chart, arguments: ResultArguments, budget: Budget) -> Json:
    if arguments.action == "inspect":
        return await _inspect(chart, arguments.handle, budget)
    if arguments.action == "project" and not arguments.fields:
        raise invalid_argument("Action project needs fields.", "Give fields; action='inspect' lists them.")
    page = await chart.replay(arguments.handle, arguments.page_size)
    shown_as = arguments.format or ("fhir" if arguments.action == "project" else "compact")
    # A server's own elements are not in R4, but an outline names them.
    present = {key for record in page.records for key in record.resource}
    unseen = [field for field in arguments.fields if re.split(r"[.\[]", field)[0] not in present]
    View(shown_as, unseen, 1).check(*sorted({record.resource["resourceType"] for record in page.records}))
    return await deliver(chart, page, View(shown_as, arguments.fields, arguments.page_size), budget)


async def _inspect(chart: Chart, handle: str, budget: Budget) -> Json:
    page = await chart.replay(handle, INSPECTED_RECORDS)
    records = page.counted()
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for record in records:
        for key, value in record.resource.items():
            counts[key] += 1
            sizes[key] += len(exact_json.dumps(value))
    rows = [[key[:100], str(count), str(sizes[key])] for key, count in counts.items()]
    coverage = page.coverage(len(records))
    note = f"Elements of {len(records)} retained records." if records else nothing_found(coverage)

    def build(count: int) -> Json:
        content = {"columns": ["element", "records", "bytes"], "rows": rows[:count]}
        cut = ["max_bytes"] if count < len(rows) else []
        return result(chart, content, coverage.plus(*cut), [note]) | {"handle": handle}

    return build(budget.most(len(rows), build))


RESULT = Tool(
    "fhir_result",
    "Look again at the records behind a result's handle, without the server: inspect lists their elements, "
    "project returns chosen fields, page returns them all.",
    ResultArguments,
    look_again,
)
