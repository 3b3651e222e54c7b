"""The real gates in front of sample records. Nothing is audited, since no live server is asked."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from chartgate.chart.call import Backends, Call, Ledger
from chartgate.policy.bundle import PolicySource
from chartgate.policy.client import Policy
from chartgate.policy.local_opa import local_opa
from chartgate.settings import Settings
from chartgate.store.memory import MemoryStore
from chartgate.upstream.client import FhirServer
from chartgate.workbench.caller import Caller

_SECRET = b"for pseudonyms of sample records"


@asynccontextmanager
async def sample_backends(
    source: PolicySource, fhir_url: str, policy_at: Callable[[str, str], Policy] = Policy
) -> AsyncIterator[Backends]:
    settings = Settings(
        fhir_url=fhir_url, access="clinician", fhir_profile="sandbox", max_requests=10**6
    ).checked()
    async with (
        local_opa(source) as opa,
        policy_at(opa.url, opa.token) as policy,
        FhirServer(settings) as server,
    ):
        await opa.until_active()
        await policy.probe()
        yield Backends(settings, server, policy, MemoryStore(settings.retention_bytes), _SECRET)


async def sample_call(backends: Backends, caller: Caller, patient: str, tool: str) -> Call:
    call = Call(backends, caller.for_patient(patient), patient, tool, Ledger())
    terms, _ = await backends.policy.terms(call.facts | {"tools": []})
    if terms.deidentify:
        call.facts["privacy"] = "deidentified"
    return call
