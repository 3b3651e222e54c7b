"""fhir_capabilities: what can be asked. It touches no clinical data."""

import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from chartgate.chart.chart import Chart
from chartgate.chart.coverage import Coverage
from chartgate.clinical.deidentify.parameters import shown_parameters
from chartgate.errors import did_you_mean, quoted
from chartgate.fhir.definitions import PATIENT_LINKS, canonical_type, elements, search_parameters
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json
from chartgate.tools.arguments import Arguments, invalid_argument
from chartgate.tools.budget import Budget
from chartgate.tools.results import result
from chartgate.tools.tool import Tool

Table = tuple[list[str], list[list[str | None]]]
Topic = Literal["context", "server", "resource", "schema", "search_parameter", "support"]

SUPPORT: list[list[str | None]] = [
    ["AND, OR", "yes", "Repeat a parameter for AND; separate values by commas for OR"],
    ["dates", "yes", "Prefixes eq ne gt lt ge le sa eb. Without a zone, the record's own calendar day"],
    ["quantities", "yes", "gt5.4, or gt5.4||mg/dL. Units are not converted"],
    [
        "_sort",
        "yes",
        "Any parameters, - for descending. Over all pages; records without the element come last",
    ],
    ["_count", "yes", "The same as page_size"],
    ["code on medication types", "yes", "Also matches the Medication that a record refers to"],
    ["_include, _revinclude, _has, chains", "no", "A join can reveal records that no gate sees"],
    ["_text, _content, _filter, composites", "no", "They cannot be checked by the gateway"],
    ["_elements, _summary", "no", "Use fields"],
    ["totals", "no", "A server's total would count withheld records"],
    ["attachment data, narrative, links", "no", "Removed, and listed under removed"],
    ["history, operations, writes", "no", "The gateway only reads and searches"],
]


class CapabilitiesArguments(Arguments, kw_only=True):
    topic: Topic | UnsetType = UNSET  # The default depends on resource_type.
    resource_type: Annotated[str, Meta(description="For schema and search_parameter", max_length=100)] = ""
    cursor: str = ""


async def describe(chart: Chart, arguments: CapabilitiesArguments, budget: Budget) -> Json:
    kind, start = canonical_type(arguments.resource_type), 0
    topic: str = arguments.topic or ("search_parameter" if kind else "context")
    if arguments.cursor:
        # These tables hold nothing private, so the cursor can simply say where it stands.
        match = re.fullmatch(r"(\w+):([\w.]{0,100}):(\d{1,5})", arguments.cursor, re.ASCII)
        if not match or match[1] not in _TOPICS:
            raise invalid_argument("That cursor is not from fhir_capabilities.", "Pass it to fhir_page.")
        topic, kind, start = match[1], match[2], int(match[3])
    columns, rows = await _TOPICS[topic](chart, kind)

    def build(count: int) -> Json:
        stop = start + count
        coverage = Coverage(chart.time, {}, ["more_pages"] if stop < len(rows) else [])
        body = result(chart, {"columns": columns, "rows": rows[start:stop]}, coverage)
        if stop < len(rows):
            body["cursor"] = f"{topic}:{kind}:{stop}"
            body["notes"] = ["Pass this cursor to fhir_capabilities."]
        return body

    return build(budget.most(max(len(rows) - start, 0), build))


async def _context(chart: Chart, _: str) -> Table:
    allowed, revision = await chart.allowed()
    settings = chart.settings
    scopes = chart.grant.audit_scopes(lambda _: "hidden") if chart.deidentified else chart.grant.scopes
    return ["name", "value"], [
        ["access", chart.grant.access],
        ["patient", chart.grant.patient and chart.patient],
        ["scopes", " ".join(scopes)[:600]],
        ["policy_revision", revision],
        ["searchable_types", str(len(allowed.params))],
        ["withheld_labels", " ".join(allowed.withheld_labels)],
        ["default_bytes", str(settings.default_bytes)],
        ["max_bytes", str(settings.max_bytes)],
        ["cursor_life_s", f"{settings.retention_s:g}"],
    ]


async def _server(chart: Chart, _: str) -> Table:
    statement = await chart.server_statement()
    paths = {"software": "software.name", "version": "software.version", "fhir_version": "fhirVersion"}
    rows: list[list[str | None]] = [["name", chart.source_name]]
    rows += [[name, "".join(texts(statement, *path.split(".")))[:80] or None] for name, path in paths.items()]
    return ["name", "value"], rows


async def _resources(chart: Chart, kind: str) -> Table:
    allowed, _ = await chart.allowed()
    access = dict.fromkeys(allowed.params, "search")
    for name in allowed.readable_types:
        reading = "read" if name in PATIENT_LINKS else "read with via"
        access[name] = f"search, {reading}" if name in access else reading
    rows: list[list[str | None]] = [
        [name, access.get(name, "none")] for name in ([kind] if kind else sorted(access))
    ]
    return ["resource_type", "access"], rows


async def _schema(_: Chart, kind: str) -> Table:
    if not (known := elements(kind)):
        raise _unknown_type(kind)
    return ["element", "type", "notes"], [
        [e.name, e.type, ", ".join(["list"] * e.repeats + ["modifier"] * e.modifier) or None]
        for e in known.values()
    ]


async def _search_parameters(chart: Chart, kind: str) -> Table:
    allowed, _ = await chart.allowed()
    if kind not in allowed.params:
        raise _unknown_type(kind)
    paths = {name: ", ".join(map(".".join, found.paths)) for name, found in search_parameters(kind).items()}
    return ["name", "type", "elements"], [
        [name, t, paths.get(name)]
        for name, t in allowed.params[kind].items()
        if not chart.deidentified or name in shown_parameters(kind)
    ]


async def _support(chart: Chart, _: str) -> Table:
    allowed, _revision = await chart.allowed()
    modifiers: list[list[str | None]] = [
        [f"{kind} modifiers", "yes", " ".join(f":{name}" for name in names)]
        for kind, names in allowed.modifiers.items()
    ]
    return ["feature", "supported", "notes"], SUPPORT + modifiers


def _unknown_type(kind: str) -> Exception:
    return invalid_argument(
        f"This topic needs a resource_type that you may use, and {quoted(kind)} is not one.",
        f"{did_you_mean(kind, PATIENT_LINKS.keys() - {kind})}fhir_capabilities(topic='resource') lists them.",
    )


_TOPICS: dict[str, Callable[[Chart, str], Awaitable[Table]]] = {
    "context": _context,
    "server": _server,
    "resource": _resources,
    "schema": _schema,
    "search_parameter": _search_parameters,
    "support": _support,
}

CAPABILITIES = Tool(
    "fhir_capabilities",
    "What you may ask, with no clinical data: context (patient, limits), server, resource (allowed types), "
    "a type's schema or search_parameter, support (search features).",
    CapabilitiesArguments,
    describe,
    needs_patient=False,
)
