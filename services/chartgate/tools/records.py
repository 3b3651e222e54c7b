"""fhir_search, fhir_read and fhir_page."""

from typing import Annotated

from msgspec import Meta

from chartgate.chart.chart import Chart
from chartgate.errors import quoted
from chartgate.fhir.definitions import canonical_type
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import is_id
from chartgate.fhir.search import Param, invalid_param
from chartgate.tools.arguments import (
    Arguments,
    Fields,
    Format,
    PageSize,
    Params,
    ResourceType,
    invalid_argument,
)
from chartgate.tools.budget import Budget
from chartgate.tools.pages import View, deliver
from chartgate.tools.privacy import explained
from chartgate.tools.tool import Tool

MAX_VIA_STEPS = 4


class SearchArguments(Arguments, kw_only=True):
    resource_type: ResourceType
    params: Params = []
    page_size: PageSize = 50
    format: Format = "compact"
    fields: Fields = []


class ReadArguments(Arguments, kw_only=True):
    resource_type: ResourceType
    id: str
    format: Format = "fhir"
    fields: Fields = []
    via: Annotated[
        str, Meta(description="For a type without a patient: the record that refers to it, as Type/id")
    ] = ""


class PageArguments(Arguments, kw_only=True):
    cursor: str


async def search(chart: Chart, arguments: SearchArguments, budget: Budget) -> Json:
    resource_type = type_argument(arguments.resource_type)
    params, page_size = [], arguments.page_size
    for param in map(Param.parse, arguments.params):
        if param.key != "_count":
            params.append(param)
        elif len(param.value) <= 9 and param.value.isdecimal() and int(param.value):
            page_size = min(int(param.value), 200)
        else:
            raise invalid_param(param, "needs a number from 1 up", "Use the page_size argument.")
    view = View(arguments.format, arguments.fields, page_size).check(resource_type)
    with explained():
        return await deliver(chart, await chart.search(resource_type, params, page_size), view, budget)


async def read(chart: Chart, arguments: ReadArguments, budget: Budget) -> Json:
    resource_type = type_argument(arguments.resource_type)
    id_ = id_argument("id", arguments.id.removeprefix(f"{resource_type}/"))
    steps = [step.strip().partition("/") for step in arguments.via.split(",") if arguments.via]
    if len(steps) > MAX_VIA_STEPS or not all(is_id(step_id) for _, _, step_id in steps):
        fix = f"Write it like MedicationRequest/123, with commas between up to {MAX_VIA_STEPS} steps."
        raise invalid_argument("Argument via is not Type/id.", fix)
    via = [(type_argument(step_type), step_id) for step_type, _, step_id in steps]
    view = View(arguments.format, arguments.fields, 1).check(resource_type)
    return await deliver(chart, await chart.read(resource_type, id_, via), view, budget)


async def page(chart: Chart, arguments: PageArguments, budget: Budget) -> Json:
    following = await chart.resume(arguments.cursor)
    return await deliver(chart, following, View(**following.view), budget)


def type_argument(text: str) -> str:
    if not (text.isascii() and text.isalpha()):
        raise invalid_argument(
            f"{quoted(text)} is not the name of a type.", "Give a name alone, such as Observation."
        )
    return canonical_type(text)


def id_argument(name: str, text: object) -> str:
    if not is_id(text):
        raise invalid_argument(
            f"Argument {name} is not a FHIR id.", "Give the id alone: letters, digits, - and ."
        )
    return str(text)


SEARCH = Tool(
    "fhir_search",
    "Search one type of record in the patient's chart. Repeat a parameter for AND; use commas for OR. "
    "_sort is right over all pages, so _sort=-date with page_size=1 gives the latest.",
    SearchArguments,
    search,
)
READ = Tool("fhir_read", "Read one record exactly as written.", ReadArguments, read)
PAGE = Tool(
    "fhir_page", "Get the page that a result's cursor points to. Safe to repeat.", PageArguments, page
)
