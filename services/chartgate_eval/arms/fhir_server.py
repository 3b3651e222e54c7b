"""The sandbox, with a log of requests, and with what a good FHIR server offers to keep answers small."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import MultiDict
from yarl import URL

from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.exact_json import Json, dumps, loads
from chartgate.fhir.search import Param
from chartgate.listening import listening
from chartgate_sandbox.database import Among, Database
from chartgate_sandbox.search import find
from chartgate_sandbox.server import application

INCLUDE_DRUGS, DRUG_CODE = "MedicationRequest:medication", "medication.code"


@dataclass
class FhirServer:
    database: Database
    url: str = ""
    requests: list[tuple[str, URL]] = field(default_factory=list)

    def bundle_of(self, patient: str) -> str:
        """Every record of the patient, and the Medications that they refer to."""
        database, subject = self.database, Among("subject", frozenset({f"Patient/{patient}"}))
        positions = [*database.positions("Patient", Among("id", frozenset({patient})))]
        for kind in sorted(PATIENT_LINKS.keys() - {"Patient"}):
            positions += database.positions(kind, subject)
        records = [loads(json) for _, json in database.at(positions)]
        entries = [{"resource": record} for record in (*records, *self._drugs_of(records))]
        return dumps({"resourceType": "Bundle", "type": "collection", "entry": entries}).decode()

    def _drugs_of(self, records: list[Json]) -> list[Json]:
        references = {record.get("medicationReference", {}).get("reference", "") for record in records}
        found = (
            self.database.read("Medication", each.removeprefix("Medication/")) for each in sorted(references)
        )
        return [loads(json) for json in found if json]

    async def handle(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Adds `_elements`, `_include` of drugs and the chain `medication.code`, for the baselines' sake."""
        self.requests.append((request.method, request.rel_url))
        query = MultiDict(request.query)
        elements, code = query.pop("_elements", ""), query.pop(DRUG_CODE, "")
        include = query.get("_include") == INCLUDE_DRUGS and query.pop("_include")
        if not (elements or code or include):
            return await handler(request)
        if code:
            drugs = self.database.at(find(self.database, self.url, "Medication", (Param.of("code", code),)))
            query.add("medication", ",".join(f"Medication/{key}" for key, _ in drugs) or "Medication/none")
        response = await handler(request.clone(rel_url=request.rel_url.with_query(query)))
        assert isinstance(response, web.Response) and isinstance(response.body, bytes)
        body = loads(response.body)
        is_bundle = body["resourceType"] == "Bundle"
        records = [entry["resource"] for entry in body.get("entry", [])] if is_bundle else [body]
        for link in body.get("link", []) if is_bundle else []:
            offset = URL(link["url"]).query.get("_offset")
            link["url"] = str(request.url.update_query(_offset=offset) if offset else request.url)
        if include and records:
            body["entry"] += [
                {"resource": drug, "search": {"mode": "include"}} for drug in self._drugs_of(records)
            ]
        for record in records if elements and response.status == 200 else []:
            kept = ("resourceType", "id", *elements.split(","))
            for key in [key for key in record if not any(_is_element(key, name) for name in kept)]:
                del record[key]
        response.body = dumps(body)
        return response


def _is_element(key: str, name: str) -> bool:
    """`value` also stands for `valueQuantity`."""
    return key == name or (key.startswith(name) and key[len(name)].isupper())


@asynccontextmanager
async def fhir_server(database: Database) -> AsyncIterator[FhirServer]:
    server, app = FhirServer(database), application(database)

    @web.middleware
    async def extended(request: web.Request, handler: Handler) -> web.StreamResponse:
        return await server.handle(request, handler)

    app.middlewares.append(extended)
    async with listening(app, grace_s=0.1) as origin:
        server.url = f"{origin}/fhir"
        yield server
