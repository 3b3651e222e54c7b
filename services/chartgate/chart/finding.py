"""Finding patients: the server gives candidates, the matching is done here, and both gates rule on each."""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from chartgate.chart import query_gate
from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.query import Query
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import QueryRefused
from chartgate.chart.together import together
from chartgate.clinical import person_names
from chartgate.clinical.person_names import Closeness
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json
from chartgate.fhir.search import Param, escape
from chartgate.policy.facts import CriteriaFacts
from chartgate.upstream.failures import ServerFailure
from chartgate.upstream.searchset import link_target, read_searchset

PAGE_SIZE = 200
MAX_CANDIDATES = 2000  # For each query.
MAX_PAGES = 100
RULED_ON_AT_ONCE = 16


@dataclass(frozen=True)
class Criteria:
    """`birth_date` is YYYY, YYYY-MM or YYYY-MM-DD. An empty criterion asks for nothing."""

    words: tuple[str, ...]
    birth_date: str
    identifier_system: str
    identifier: str

    @property
    def facts(self) -> CriteriaFacts:
        precision = {4: "year", 7: "month", 10: "day"}.get(len(self.birth_date))
        return CriteriaFacts(tuple(map(person_names.weight, self.words)), precision, len(self.identifier))

    def closeness(self, patient: Json) -> Closeness | None:
        if not "".join(texts(patient, "birthDate")).startswith(self.birth_date):
            return None
        if self.identifier and not any(map(self._identifies, objects(patient, "identifier"))):
            return None
        return person_names.closeness(self.words, patient) if self.words else Closeness.EXACT

    def searches(self) -> list[list[Param]]:
        """The search as it was asked, then wider ones for other spellings."""
        if self.identifier:
            token = "|".join(map(escape, filter(None, (self.identifier_system, self.identifier))))
            spellings = dict.fromkeys((token, token if self.identifier_system else token.upper()))
            return [[Param("identifier", "", spelling)] for spelling in spellings]
        born = [Param("birthdate", "", self.birth_date)] if self.birth_date else []
        searches = [[*born, *(Param("name", "", escape(word)) for word in self.words)]]
        if self.words and self.facts.birth_date == "day":
            return [*searches, born]
        # Either word may be the second half of a joined name, which no prefix reaches.
        for word in sorted(self.words, key=len, reverse=True)[:2]:
            if len(self.words) == 1 or person_names.weight(word) > 1:
                # Apart, since some servers take no list of alternatives.
                for starts in ([person_names.stem(word)], person_names.other_starts(word)):
                    search = [*born, Param("name", "", ",".join(map(escape, starts)))]
                    searches += [search] if starts and search not in searches else []
        return searches

    def _identifies(self, identifier: Json) -> bool:
        value = "".join(texts(identifier, "value"))
        in_system = self.identifier_system in ("", identifier.get("system"))
        return in_system and value.casefold() == self.identifier.casefold()


class Found(NamedTuple):
    record: Record
    closeness: Closeness


async def find_patients(call: Call, criteria: Criteria, most: int) -> tuple[list[Found], Coverage]:
    candidates = _Candidates(call, criteria)
    asked, *wider = criteria.searches()
    await candidates.collect(asked)
    await together(map(candidates.widen, wider))
    waiting = sorted(candidates.matches.values(), key=lambda match: (match[0], match[1]["id"]))
    found: list[Found] = []
    # One more than is shown, so that "more exist" is only ever said of patients whom the caller may see.
    while waiting and len(found) <= most:
        batch, waiting = waiting[:RULED_ON_AT_ONCE], waiting[RULED_ON_AT_ONCE:]
        for record in await together(_admit(call, patient) for _, patient in batch):
            # What policy removed from the record must not be what it is found by.
            if record and (closeness := criteria.closeness(record.identified or record.resource)) is not None:
                found.append(Found(record, closeness))
    return found[:most], candidates.coverage.plus(*(["more_matches"] if len(found) > most else []))


class _Candidates:
    def __init__(self, call: Call, criteria: Criteria) -> None:
        self._call = call
        self._criteria = criteria
        self._seen: set[str] = set()
        self.matches: dict[str, tuple[Closeness, Json]] = {}
        given = {"name": criteria.words, "birth_date": criteria.birth_date, "identifier": criteria.identifier}
        self.coverage = Coverage(call.time, {name: "gateway" for name, value in given.items() if value})

    async def collect(self, params: list[Param]) -> None:
        server, received = self._call.server, 0
        sent = (Param("_count", "", str(PAGE_SIZE)), *params)
        query = Query("find", "Patient", sent=sent, criteria=self._criteria.facts)
        for _ in range(MAX_PAGES):
            try:
                page = read_searchset(await query_gate.fetch(self._call, query), "Patient")
            except QueryRefused as refusal:
                if refusal.code != "link_refused":
                    raise
                return self.coverage.add("link_refused")
            for patient in page.matches:
                self._consider(patient)
            if page.warns_of_omission:
                self.coverage.add("server_warning")
            if page.next_link is None:
                return None
            if (received := received + len(page.matches)) >= MAX_CANDIDATES:
                break
            if (link := link_target(page.next_link, server.url_of(query.target()), server.base)) is None:
                return self.coverage.add("link_refused")
            query = msgspec.structs.replace(query, link=link)
        return self.coverage.add("search_too_wide")

    async def widen(self, params: list[Param]) -> None:
        try:
            await self.collect(params)
        except ServerFailure:
            self.coverage.add("spellings_not_searched")

    def _consider(self, patient: Json) -> None:
        if patient["id"] not in self._seen:
            self._seen.add(patient["id"])
            if (closeness := self._criteria.closeness(patient)) is not None:
                self.matches[patient["id"]] = closeness, patient


async def _admit(call: Call, patient: Json) -> Record | None:
    """Ask both gates what they would be asked on opening that chart, so that a site writes its rule once."""
    theirs = copy.copy(call)
    theirs.patient, theirs.patient_reference = patient["id"], f"Patient/{patient['id']}"
    theirs.facts = call.facts | {"patient": patient["id"]}
    try:
        await query_gate.authorize(theirs, Query("read", "Patient", patient["id"]))
    except QueryRefused as refusal:
        call.ledger.withheld["Patient", refusal.code] += 1
        return None
    (outcome,) = await RecordGate(theirs).admit([patient])
    return outcome if isinstance(outcome, Record) else None
