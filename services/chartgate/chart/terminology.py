"""Looking up words in the server's code systems, with ValueSet/$expand."""

import asyncio
from itertools import zip_longest

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.query import Query
from chartgate.chart.refusals import QueryRefused
from chartgate.chart.together import together
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json
from chartgate.fhir.search import Param
from chartgate.upstream.failures import ServerFailure

VALUE_SETS = (
    "http://loinc.org/vs",
    "http://snomed.info/sct?fhir_vs",
    "http://www.nlm.nih.gov/research/umls/rxnorm/vs",
)
CODES_EACH = 10
LONGEST_TEXT = 200
# These codes are an extra, so a slow terminology service must not cost the call its answer.
WAIT_S = 5
REMEMBER_S = 600


async def expand_codes(call: Call, text: str) -> list[Json]:
    """Each code system's best code comes first, then each one's second."""
    if not text.strip() or not await _is_offered(call):
        return []
    lists = await together(_expand(call, url, text.strip()[:LONGEST_TEXT]) for url in VALUE_SETS)
    codings = (coding for rank in zip_longest(*lists) for coding in rank if coding)
    return list({(coding["system"], coding["code"]): coding for coding in codings}.values())


async def _is_offered(call: Call) -> bool:
    if (known := await call.store.get(call.owner, "expand")) is not None:
        return known == b"yes"
    statement = await _ask(call, Query("metadata"))
    names = texts(statement, "rest", "operation", "name")
    for resource in objects(statement, "rest", "resource"):
        if resource.get("type") == "ValueSet":
            names += texts(resource, "operation", "name")
    offered = "expand" in names or "$expand" in names
    if statement:
        await call.store.put(call.owner, "expand", b"yes" if offered else b"no", REMEMBER_S)
    return offered


async def _expand(call: Call, url: str, text: str) -> list[Json]:
    sent = (Param("url", "", url), Param("filter", "", text), Param("count", "", str(CODES_EACH)))
    entries = objects(await _ask(call, Query("expand", "ValueSet", sent=sent)), "expansion", "contains")
    codings = []
    for entry in entries:
        entries += objects(entry, "contains")
        system, code, display = ("".join(texts(entry, key)) for key in ("system", "code", "display"))
        # A clipped code would be another code.
        if system and code and len(system + code) <= LONGEST_TEXT and entry.get("abstract") is not True:
            codings.append({"system": system, "code": code, "display": display[:LONGEST_TEXT] or code})
    return codings[:CODES_EACH]


async def _ask(call: Call, query: Query) -> Json:
    try:
        async with asyncio.timeout(WAIT_S):
            return await query_gate.fetch(call, query)
    except (QueryRefused, ServerFailure, query_gate.RequestLimit, TimeoutError):
        return {}
