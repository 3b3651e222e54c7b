"""Fetching the Medications that own records refer to, since their codes are facts about those records."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.query import Query
from chartgate.chart.refusals import QueryRefused
from chartgate.chart.together import together
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import reference_to
from chartgate.fhir.search import Param
from chartgate.upstream.failures import ServerFailure
from chartgate.upstream.searchset import read_searchset

PARALLEL_REQUESTS = 8


class MedicationLookup:
    """Asks for each Medication once in a call. The results have yet to pass the record gate."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._slots = asyncio.Semaphore(PARALLEL_REQUESTS)
        self._known: dict[str, Json | None] = {}

    def learn(self, medication: Json) -> None:
        self._known[reference_to(medication)] = medication

    async def find(self, references: Collection[str]) -> dict[str, Json]:
        """Those that the server has and that policy lets us ask for."""
        ids = sorted(reference.partition("/")[2] for reference in references if reference not in self._known)
        size = self._call.server.dialect.profile.ids_per_search
        await together(self._fetch(ids[start : start + size]) for start in range(0, len(ids), size))
        return {reference: found for reference in references if (found := self._known.get(reference))}

    async def _fetch(self, ids: list[str]) -> None:
        if len(ids) > 1:
            await self._search(ids)
        # A server may refuse or ignore the search, but then it still answers reads.
        await together(self._read(id_) for id_ in ids if f"Medication/{id_}" not in self._known)

    async def _search(self, ids: list[str]) -> None:
        sent = (Param("_id", "", ",".join(ids)), Param("_count", "", str(len(ids))))
        query = Query("search", "Medication", sent=sent, via=self._call.patient_reference)
        with suppress(QueryRefused, ServerFailure):
            # Withheld orders can turn one read into a search, so a search must give no more than reads would.
            await query_gate.authorize(self._call, Query("read", "Medication", ids[0], via=query.via))
            async with self._slots:
                bundle = await query_gate.fetch(self._call, query)
            for medication in read_searchset(bundle, "Medication").matches:
                self.learn(medication)
        # Nor may its refusal show. The reads that follow say which scope is missing, if any is.
        if self._call.missing_scopes.get("Medication", "").endswith(".s"):
            del self._call.missing_scopes["Medication"]

    async def _read(self, id_: str) -> None:
        query, found = Query("read", "Medication", id_, via=self._call.patient_reference), None
        # A failure must not show: the record that refers to it may yet be withheld. Policy is told of the gap.
        with suppress(QueryRefused, ServerFailure):
            async with self._slots:
                found = await query_gate.fetch_record(self._call, query)
        self._known[f"Medication/{id_}"] = found
