"""Lookups by FHIR search, for the baselines: the server filters, sorts, counts and trims all that it can."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from urllib.parse import urlencode

from chartgate_eval.arms.fhir_server import DRUG_CODE, INCLUDE_DRUGS
from chartgate_eval.arms.session import Json, Session
from chartgate_eval.truth.known import Known
from chartgate_eval.truth.lookups import Found, Operation, Unanswerable
from chartgate_sandbox.manifest.facts import Fact, code_and_name, fact_of
from chartgate_sandbox.manifest.raw import parse

_DATE = {"Condition": "onset-date", "MedicationRequest": "authoredon"}
_TIME = {"Condition": "onset,recordedDate", "MedicationRequest": "authoredOn", "Encounter": "period"}
_PAGE = "1000"

Query = dict[str, str]


def facts_in(records: Iterable[Json]) -> list[Fact]:
    """The baselines read records with the manifest's own code, so they never misread one."""
    records = list(records)
    drugs = {f"Medication/{each['id']}": each for each in records if each["resourceType"] == "Medication"}
    facts = [fact for record in records if (fact := fact_of(record))]
    for fact in facts:
        if fact.drug in drugs:
            fact.code, fact.name = code_and_name(drugs[fact.drug].get("code"))
    return facts


def pasted_plan(session: Session) -> Known:
    return Known(facts_in(entry["resource"] for entry in parse(session.pasted)["entry"]))


class FhirPlan:
    def __init__(self, session: Session, patient: str, *, trimmed: bool = True) -> None:
        self._session, self._patient, self._trimmed = session, patient, trimmed
        self.sources: set[str] = set()

    async def born(self) -> str:
        return await (await self._known("Patient", {"_id": self._patient}, "birthDate")).born()

    async def latest(self, kind: str, code: str, *, until: str = "") -> Found | None:
        return await (await self._at_end(kind, code, "-", until and f"le{until}")).latest(kind, "")

    async def earliest(self, kind: str, code: str, *, since: str = "") -> Found | None:
        return await (await self._at_end(kind, code, "", since and f"ge{since}")).earliest(kind, "")

    async def count(self, kind: str, code: str, *, since: str) -> int:
        return int(
            (await self._search(kind, self._query(kind, code, f"ge{since}") | {"_count": "0"}))["total"]
        )

    async def figure(self, operation: Operation, code: str, unit: str, *, since: str) -> Decimal | None:
        known = await self._known("Observation", self._query("Observation", code, f"ge{since}"), "value")
        return await known.figure(operation, "", unit, since="")

    async def active(self, *kinds: str) -> list[set[str]]:
        lists = []
        for kind in kinds:
            if kind == "MedicationRequest":
                query = {"patient": self._patient, "status": "active", "_include": INCLUDE_DRUGS}
                known = await self._known(kind, query, "medication,contained")
            else:
                known = await self._known(
                    kind, self._query(kind, "", "") | {"clinical-status": "active"}, "code"
                )
            lists += await known.active(kind)
        return lists

    async def prescribed(self, drugs: Sequence[str], *, since: str) -> set[str]:
        # `code:text` matches only the start of a name, and would miss "24 HR Metformin".
        query = self._query("MedicationRequest", "", f"ge{since}") | {"_include": INCLUDE_DRUGS}
        return await (await self._known("MedicationRequest", query, "medication,contained")).prescribed(
            drugs, since=""
        )

    def _query(self, kind: str, code: str, date: str) -> Query:
        void = {"status:not": "entered-in-error,cancelled"}
        if kind in ("Condition", "AllergyIntolerance"):
            void = {"verification-status:not": "entered-in-error,refuted"}
        query = {
            "patient": self._patient,
            "class" if kind == "Encounter" else "code": code,
            _DATE.get(kind, "date"): date,
        }
        return {name: value for name, value in query.items() if value} | void

    async def _at_end(self, kind: str, code: str, direction: str, date: str) -> Known:
        query = self._query(kind, code, date) | {"_sort": direction + _DATE.get(kind, "date"), "_count": "1"}
        elements = _TIME.get(kind, "effective,issued,value")
        facts = await self._facts(kind, query, elements)
        if kind == "MedicationRequest":  # `code` does not find a drug that is given by reference.
            by_reference = {DRUG_CODE if name == "code" else name: value for name, value in query.items()}
            facts += await self._facts(kind, by_reference, elements)
        return Known(facts)

    async def _known(self, kind: str, query: Query, elements: str) -> Known:
        return Known(await self._facts(kind, query, elements))

    async def _facts(self, kind: str, query: Query, elements: str) -> list[Fact]:
        query = {"_count": _PAGE} | query | ({"_elements": elements} if self._trimmed else {})
        records: list[Json] = []
        offset = 0
        while True:
            bundle = await self._search(kind, query | ({"_offset": str(offset)} if offset else {}))
            records += [entry["resource"] for entry in bundle.get("entry", [])]
            offset += int(_PAGE)
            if query["_count"] != _PAGE or offset >= bundle["total"]:
                break
        facts = facts_in(records)
        for fact in facts:
            fact.status = fact.status or "active"  # Where it matters, the server has filtered by it.
        self.sources.update(fact.id for fact in facts)
        return facts

    async def _search(self, kind: str, query: Query) -> Json:
        if self._session.protocol:
            call = await self._session.call("search", {"type": kind, "searchParam": query})
        else:
            call = await self._session.call("fhir_get", {"path": f"{kind}?{urlencode(query, safe=':,')}"})
        bundle: Json = {} if call.failed else parse(call.text)
        if "total" not in bundle:
            raise Unanswerable("a search failed")
        return bundle
