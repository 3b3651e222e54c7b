"""What the Patient record means for coverage: a merged patient has records under another id."""

import asyncio

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.query import Query
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import QueryRefused
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.references import type_named
from chartgate.upstream.failures import ServerFailure

# Saves a request in most calls. This is a fact about the patient; no decision is kept.
REMEMBER_S = 60
PLAIN, MERGED, UNSEEN, UNKNOWN = b"plain", b"merged", b"unseen", b"unknown"


class PatientCheck:
    def __init__(self, call: Call, gate: RecordGate) -> None:
        self._call = call
        self._gate = gate
        self._one_at_a_time = asyncio.Lock()

    async def __call__(self, coverage: Coverage, found_records: bool) -> None:
        call, key = self._call, f"patient {self._call.ledger.revision}"
        async with self._one_at_a_time:
            if (state := await call.store.get(call.owner, key)) is None:
                state = await self._look()
                if state != UNKNOWN:
                    await call.store.put(call.owner, key, state, REMEMBER_S)
        if state == MERGED:
            coverage.add("patient_merged")
        # With a mistyped id every search is empty, which must not pass for "none on file".
        elif state == UNKNOWN or (state == UNSEEN and not found_records):
            coverage.add("patient_unconfirmed")

    async def _look(self) -> bytes:
        try:
            resource = await query_gate.fetch_record(self._call, Query("read", "Patient", self._call.patient))
        except QueryRefused:
            return PLAIN  # Nor may this caller know of other ids.
        except (ServerFailure, query_gate.RequestLimit):
            return UNKNOWN
        if resource is None or not isinstance((await self._gate.admit([resource]))[0], Record):
            return UNSEEN
        targets = ["".join(texts(link, "other", "reference")) for link in objects(resource, "link")]
        return MERGED if any(type_named(target) != "RelatedPerson" for target in targets) else PLAIN
