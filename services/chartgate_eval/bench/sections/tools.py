"""Every tool and resource through each interface, on the smallest and largest patients."""

import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from typing import NamedTuple

import orjson

from chartgate.fhir.elements import texts
from chartgate_eval.bench import servers
from chartgate_eval.bench.bench import Bench, BenchFailure
from chartgate_eval.bench.clients import TRANSPORTS, Client, text_of
from chartgate_eval.bench.load import Ask, drive
from chartgate_eval.bench.processes import DEADLINE_S, Variables, timed_output
from chartgate_eval.bench.records import Patient, code_of
from chartgate_eval.bench.tables import Row, table

RESOURCE = "resource"


class Case(NamedTuple):
    """`pairs` are as for `chartgate call`, with {names} filled in from the patient's chart.

    For a resource they are a word in its URI, and then the id to put into the template.
    """

    tool: str
    pairs: str = ""
    clinician: bool = False

    @property
    def name(self) -> str:
        return f"{self.tool} {self.pairs}".strip()


CASES = [
    Case("fhir_capabilities"),
    Case("fhir_search", "resource_type=Observation"),
    Case("fhir_search", "resource_type=Observation params=_sort=-date page_size=1"),
    Case("fhir_read", "resource_type=Observation id={observation}"),
    Case("fhir_page", "cursor={cursor}"),
    Case("fhir_result", "handle={handle}"),
    Case("fhir_aggregate", "resource_type=Observation op=count"),
    Case("get_observation_trend", "code={code}"),
    Case("get_conditions"),
    Case("get_medications"),
    Case("get_allergies"),
    Case("get_encounters"),
    Case("get_observations"),
    Case("get_reports"),
    Case("get_patient_summary"),
    Case("search_codes", "text=blood"),
    Case("read_document", "id={document}"),
    Case("find_patient", "name={family}", clinician=True),
    Case(RESOURCE, "Observation {observation}"),
    Case(RESOURCE, "summary"),
]


async def run(bench: Bench) -> AsyncIterator[str]:
    yield (
        f"Milliseconds for one caller, with `chartgate sandbox` as the server: the median of {bench.runs} calls "
        "after a warm-up, and one run of `chartgate call`, which starts a gateway and its OPA."
    )
    failed = []
    for cohort in bench.records.cohorts():
        ends = {"smallest": cohort.by_size[0], "largest": cohort.by_size[-1]}
        lines = [*cohort.shared, *(line for patient in ends.values() for line in patient.lines)]
        async with servers.sandbox(bench, lines) as url:
            for end, patient in ends.items():
                rows, failures = await _rows(bench, url, patient)
                failed += failures
                yield f"The {end} {cohort.name} patient, with {len(patient.lines):,} records:"
                yield table(["Call", *TRANSPORTS, "`chartgate call`", "Text bytes"], rows)
    if failed:
        raise BenchFailure("\n\n".join(failed))


async def _rows(bench: Bench, url: str, patient: Patient) -> tuple[list[Row], list[str]]:
    rows: list[Row] = []
    failures = []
    names = _names_in(patient)
    for clinician in (False, True):
        if not (cases := [c for c in CASES if c.clinician == clinician and bench.begins(c.name)]):
            continue
        bound = partial(servers.settings, bench, url)
        variables = bound("", access="clinician") if clinician else bound(patient.id)
        async with AsyncExitStack() as stack:
            clients = [
                await stack.enter_async_context(servers.gateway(bench, variables, t)) for t in TRANSPORTS
            ]
            for case in cases:
                try:
                    cells = await _cells(bench, case, names, clients, variables)
                except BenchFailure as failure:
                    failures.append(f"`{case.name}`: {failure}")
                    cells = ["**failed**", "", "", ""]
                except _Skipped as reason:
                    cells = [str(reason), "", "", ""]
                rows.append([f"`{case.name}`", *cells])
    return rows, failures


class _Skipped(Exception):
    """The case cannot be asked of this gateway or this patient."""


async def _cells(
    bench: Bench, case: Case, names: dict[str, str], clients: list[Client], variables: Variables
) -> Row:
    cells: list[str | float] = []
    is_retained = "{cursor}" in case.pairs or "{handle}" in case.pairs
    for client in clients:
        known = names | await _retained(client) if is_retained else names
        try:
            words = [word.format_map(known) for word in case.pairs.split()]
        except KeyError as missing:
            raise _Skipped(f"no {missing.args[0]}") from None
        ask = await (_resource(client, *words) if case.tool == RESOURCE else _tool(client, case.tool, words))
        text = text_of(await ask())
        cells.append(
            (await drive(partial(_succeeding, ask), 1, seconds=DEADLINE_S, calls=bench.runs)).median_ms
        )
    # A command has no resources, and no cursor or handle from an earlier call.
    if case.tool == RESOURCE or is_retained:
        return [*cells, "", len(text.encode())]
    seconds, output = await timed_output(bench, [*servers.CHARTGATE, "call", case.tool, *words], variables)
    if "error" in orjson.loads(output):
        raise BenchFailure(f"`chartgate call` failed: {output[:400]!r}")
    return [*cells, 1000 * seconds, len(text.encode())]


async def _succeeding(ask: Ask) -> bytes:
    text_of(reply := await ask())
    return reply


async def _tool(client: Client, tool: str, pairs: list[str]) -> Ask:
    if tool not in await client.tools():
        raise _Skipped("absent")
    return partial(client.call, tool, dict(pair.split("=", 1) for pair in pairs))


async def _resource(client: Client, word: str, id_: str = "") -> Ask:
    uris = [each["uri"] for each in await client.listed("resources/list", "resources")]
    uris += [
        each["uriTemplate"] for each in await client.listed("resources/templates/list", "resourceTemplates")
    ]
    for uri in uris:
        if re.search(rf"\b{word}\b", uri):
            return partial(client.request, "resources/read", {"uri": uri.replace("{id}", id_)})
    raise _Skipped("absent")


async def _retained(client: Client) -> dict[str, str]:
    body = orjson.loads(
        text_of(await client.call("fhir_search", {"resource_type": "Observation", "page_size": 10}))
    )
    return {name: body[name] for name in ("cursor", "handle") if name in body}


def _names_in(patient: Patient) -> dict[str, str]:
    found = {
        "observation": [record["id"] for record in patient.records("Observation")],
        "document": [record["id"] for record in patient.records("DocumentReference")],
        "code": [code_of(record) for record in patient.commonest_measure()],
        "family": texts(patient.records("Patient")[0], "name", "family"),
    }
    return {name: values[-1] for name, values in found.items() if values}
