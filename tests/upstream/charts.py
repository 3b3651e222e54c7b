"""A chart's searches without a tool in front, and a server that really filters and sorts."""

from contextlib import asynccontextmanager

from chartgate import Gateway
from chartgate.chart.call import Backends, Call, Ledger
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.search import Searches
from chartgate.identity.grant import Grant
from chartgate.store.memory import MemoryStore
from chartgate.upstream.client import FhirServer
from tests.harness import bundle, fhir_response, loinc, observation


@asynccontextmanager
async def searches(settings):
    async with Gateway(settings) as gateway, FhirServer(settings) as server:
        backends = Backends(settings, server, gateway.policy, MemoryStore(settings.retention_bytes))
        call = Call(
            backends, Grant.from_settings(settings, "test"), settings.patient, "fhir_search", Ledger()
        )
        yield Searches(call, RecordGate(call))


def statement(name="Some server", version="1"):
    return {
        "resourceType": "CapabilityStatement",
        "fhirVersion": "4.0.1",
        "software": {"name": name, "version": version},
    }


class SortingServer:
    """Sixty Observations, o00 the oldest. It honours code and _sort, unless told otherwise, and no other filter."""

    def __init__(self, fhir):
        self.sorts, self.undated_first, self.loses_codes = True, False, False
        self.records = [
            observation(f"o{n:02}", code=loinc("ab"[n % 2]), effectiveDateTime=f"{1960 + n}-01-01")
            for n in (i * 7 % 60 for i in range(60))
        ]
        fhir.script("metadata", statement())
        fhir.script("Observation", self.search)

    async def search(self, request):
        found, query = self.records, request.query
        if "code" in query:
            codes = [] if self.loses_codes else [code.rpartition("|")[2] for code in query["code"].split(",")]
            found = [r for r in found if r["code"]["coding"][0]["code"] in codes]
        if self.sorts and "_sort" in query:
            undated = [r for r in found if "effectiveDateTime" not in r]
            dated = [r for r in found if "effectiveDateTime" in r]
            dated.sort(key=lambda r: r["effectiveDateTime"], reverse=query["_sort"] == "-date")
            found = undated + dated if self.undated_first else dated + undated
        start = int(query.get("_offset", 0))
        stop = start + int(query["_count"])
        link = str(request.url.update_query(_offset=stop)) if stop < len(found) else None
        return fhir_response(bundle(*found[start:stop], next_link=link))
