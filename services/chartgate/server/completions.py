"""Argument completion. A call that fails or is refused completes to nothing."""

import mcp_types as types
from mcp.shared.exceptions import MCPError

from chartgate.clinical.matching import SHORTEST_PREFIX, words
from chartgate.fhir.definitions import search_parameters
from chartgate.fhir.exact_json import Json
from chartgate.identity.grant import Grant
from chartgate.server import prompts, resources
from chartgate.server.tool_calls import CallTool, column

MOST = 100
MAX_PAGES = 10


async def complete(params: types.CompleteRequestParams, grant: Grant, call: CallTool) -> types.CompleteResult:
    name, typed = params.argument.name, params.argument.value.strip()
    if isinstance(params.ref, types.PromptReference):
        known = [argument.name for argument in prompts.arguments_of(params.ref.name, grant)]
        kind = "Encounter"
    elif target := resources.target_of(params.ref.uri.removesuffix("{?via}"), grant):
        known, kind = list(target.arguments), target.arguments.get("resource_type", "")
    else:
        raise MCPError(types.INVALID_PARAMS, "There is no such resource template.")
    filled = (params.context and params.context.arguments) or {}
    whose = {"patient": filled.get("patient")} if grant.access == "clinician" else {}
    values: list[str] = []
    more = False
    match name if name in known else None:
        case "patient":
            body = (await call("find_patient", {"name": typed})).body
            values, more = column(body, "id"), "more_matches" in body["coverage"].get("reasons", ())
        case "test":
            values, more = await _tests(call, typed, whose)
        case "id" | "encounter":
            values, more = await _ids(call, kind, typed, whose)
    values = list(dict.fromkeys(values))
    return types.CompleteResult(
        completion=types.Completion(values=values[:MOST], has_more=more or len(values) > MOST)
    )


async def _tests(call: CallTool, typed: str, whose: Json) -> tuple[list[str], bool]:
    """What the words find, then the names that they begin: search_codes takes short words for whole ones."""
    started = words(typed)
    texts = [typed] * bool(started) + ["*"] * (min(map(len, started), default=0) < SHORTEST_PREFIX)
    found, more = [], False
    for text in texts:
        asked = {"text": text, "resource_type": "Observation", "page_size": 200}
        body = (await call("search_codes", asked | whose)).body
        # Those without a count are the server's, and would give an empty trend.
        names = column(body, "name")[: len(column(body, "count"))]
        found += [name for name in names if text != "*" or _begins(started, name)]
        more |= "rows_cut" in body["coverage"].get("reasons", ())
    return found, more


def _begins(started: tuple[str, ...], name: str) -> bool:
    return all(any(word.startswith(start) for word in words(name)) for start in started)


async def _ids(call: CallTool, kind: str, prefix: str, whose: Json) -> tuple[list[str], bool]:
    """The latest first, where the type has a date."""
    order = ["_sort=-date"] if "date" in search_parameters(kind) else []
    tool, arguments = (
        "fhir_search",
        {"resource_type": kind, "params": order, "page_size": 200, "fields": ["id"]},
    )
    found: list[str] = []
    for _ in range(MAX_PAGES):
        body = (await call(tool, arguments | whose)).body
        found += [id_ for id_ in column(body, "id") if id_.startswith(prefix)]
        if "cursor" not in body or len(found) >= MOST:
            break
        tool, arguments = "fhir_page", {"cursor": body["cursor"]}
    return found, "cursor" in body
