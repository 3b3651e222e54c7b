"""Learning which server this is, the first time that a search needs to know."""

import asyncio

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.plan import Plan
from chartgate.chart.query import Query
from chartgate.chart.refusals import QueryRefused
from chartgate.fhir.exact_json import Json
from chartgate.upstream.failures import ServerFailure

# Of the call's deadline.
STATEMENT_SHARE = 0.25


async def for_this_server(call: Call, plan: Plan) -> Plan:
    """The plan, made again if more is known of the server by now. A refused search sends nothing at all."""
    if call.server.dialect.wants_statement:
        await query_gate.authorize(call, plan.query())
        await call.server.dialect.settle(lambda: _statement(call))
    return plan if plan.is_current else Plan(call, plan.type, plan.params)


async def _statement(call: Call) -> Json | None:
    try:
        async with asyncio.timeout(call.settings.timeout_s * STATEMENT_SHARE):
            statement = await query_gate.fetch(call, Query("metadata"))
    except (QueryRefused, ServerFailure, TimeoutError):
        return None
    return statement if statement.get("resourceType") == "CapabilityStatement" else None
