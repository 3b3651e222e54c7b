"""The query gate: the only code that sends a request to the FHIR server."""

from chartgate.chart.call import Call
from chartgate.chart.query import Query
from chartgate.chart.refusals import explain
from chartgate.errors import CallError
from chartgate.fhir.exact_json import Json
from chartgate.upstream.client import BeforeParsing
from chartgate.upstream.failures import ServerFailure, invalid_reply


class RequestLimit(CallError):
    def __init__(self) -> None:
        super().__init__(
            "request_limit",
            "This call needs more requests to the FHIR server than one call may make.",
            "Narrow the search with a code, a category or dates.",
        )


async def authorize(call: Call, query: Query) -> None:
    """Return if policy allows the query; else raise QueryRefused."""
    with call.ledger.stage("query_gate"):
        decision, call.ledger.revision = await call.policy.query(call.facts, query.facts(call.server.base))
    if not decision.allow:
        if decision.scope:
            call.missing_scopes[query.type] = decision.scope
        raise explain(decision, query)


async def fetch(call: Call, query: Query, before_parsing: BeforeParsing = None) -> Json:
    if call.ledger.requests >= call.settings.max_requests:
        raise RequestLimit
    await authorize(call, query)
    call.ledger.requests += 1
    # The first parameter names the patient. Servers mention it in complaints, but no agent can change it.
    names = [param.name for param in query.sent[1:]]
    with call.ledger.stage("server"):
        resource, size = await call.server.get(query.target(), names, call.grant.credentials, before_parsing)
    call.ledger.bytes_fetched += size
    return resource


async def fetch_record(call: Call, query: Query) -> Json | None:
    """The record that a read names, or None if the server hides it."""
    try:
        resource = await fetch(call, query)
    except ServerFailure as failure:
        if failure.hides_record:
            return None
        raise
    if (resource.get("resourceType"), resource.get("id")) != (query.type, query.id):
        raise invalid_reply("is not the record that was asked for")
    return resource
