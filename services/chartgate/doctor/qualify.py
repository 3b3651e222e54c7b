"""Which filters and sorts a live server really honours, judged against the gateway's own on a full chart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.feed import Bookmark, Feed
from chartgate.chart.leaders import in_order
from chartgate.chart.plan import Plan, widened
from chartgate.chart.query import Query
from chartgate.chart.record import Record
from chartgate.chart.record_gate import RecordGate
from chartgate.chart.refusals import QueryRefused
from chartgate.fhir.dates import day_of
from chartgate.fhir.definitions import SearchParameter, search_parameters
from chartgate.fhir.elements import objects
from chartgate.fhir.filters import values_of
from chartgate.fhir.search import Param, escape
from chartgate.fhir.sorting import SortKey
from chartgate.upstream.failures import ServerFailure
from chartgate.upstream.qualification import Qualification

TRIED = {
    "Observation": ("category", "code", "status", "date"),
    "DiagnosticReport": ("category", "code", "status", "date"),
    "Condition": ("category", "code", "clinical-status", "onset-date", "recorded-date"),
    "Encounter": ("class", "type", "status", "date"),
    "Procedure": ("code", "status", "date"),
    "MedicationRequest": ("status", "authoredon"),
    "Immunization": ("vaccine-code", "status", "date"),
    "DocumentReference": ("category", "type", "status", "date"),
    "AllergyIntolerance": ("clinical-status", "date"),
}
# With fewer, a server that ignores _sort is too likely to be right by chance.
FEWEST_DATES = 5
# They hold for every search of the chart alike, so they do not spoil a comparison.
_HARMLESS = {"server_warning", "subject_unverified"}

Result = Literal["honoured", "ignored", "unsafe", "inconclusive"]


class Trial(NamedTuple):
    type: str
    kind: Literal["filter", "sort"]
    name: str
    result: Result


def qualification_of(trials: Sequence[Trial]) -> Qualification:
    def by_type(kind: str, result: Result) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for trial in trials:
            if (trial.kind, trial.result) == (kind, result):
                found.setdefault(trial.type, []).append(trial.name)
        return found

    return Qualification(
        filters=by_type("filter", "honoured"),
        unsafe=by_type("filter", "unsafe"),
        sorts=by_type("sort", "honoured"),
    )


class TypeTrials:
    def __init__(self, call: Call, resource_type: str) -> None:
        self._call = call
        self._gate = RecordGate(call)
        self._type = resource_type
        self._unfiltered = Plan(call, resource_type, ())
        self._chart: list[Record] = []

    async def run(self) -> list[Trial]:
        """Nothing, if there is no full chart of this type to compare with."""
        try:
            self._chart = await self._fetch(self._unfiltered.query()) or []
        except ServerFailure as failure:
            if not (failure.refuses_search or failure.hides_record):
                raise
        trials = []
        for name in TRIED[self._type] if self._chart else ():
            definition = search_parameters(self._type)[name]
            if self._unfiltered.profile.sends(self._type, name):
                trials.append(Trial(self._type, "filter", name, await self._try_filter(name, definition)))
            if definition.type == "date":
                trials += await self._try_sorts(name, definition)
        return trials

    async def _try_filter(self, name: str, definition: SearchParameter) -> Result:
        values = (_dates if definition.type == "date" else _tokens)(self._chart, definition)
        results = {await self._try_value(Param(name, "", value), definition) for value in values}
        by_weight: tuple[Result, ...] = ("unsafe", "ignored", "honoured")
        return next((result for result in by_weight if result in results), "inconclusive")

    async def _try_value(self, param: Param, definition: SearchParameter) -> Result:
        plan = Plan(self._call, self._type, [param])
        if not plan.sends(param.name):
            return "inconclusive"
        try:
            found = await self._fetch(plan.query())
        except ServerFailure as failure:
            if not failure.refuses_search:
                raise
            return "unsafe"
        if found is None:
            return "inconclusive"
        if _ids(plan.matching(self._chart, Coverage(self._call.time))) - _ids(found):
            return "unsafe"
        # A date is sent a day wider, and the server may read that in a zone which is another day off.
        loosest = (
            [far for near in widened(param) for far in widened(near)]
            if definition.type == "date"
            else [param]
        )
        tolerated = _ids(
            Plan(self._call, self._type, loosest).matching(self._chart, Coverage(self._call.time))
        )
        if _ids(found) - tolerated:
            return "ignored"
        return "honoured" if len(tolerated) < len(self._chart) else "inconclusive"

    async def _try_sorts(self, name: str, definition: SearchParameter) -> list[Trial]:
        keys = {f"-{name}": SortKey(definition, True), name: SortKey(definition, False)}
        dates = {keys[name].of(record.resource) for record in self._chart} - {None}
        if len(dates) < FEWEST_DATES:
            return [Trial(self._type, "sort", value, "inconclusive") for value in keys]
        results = {value: await self._try_sort(value, key) for value, key in keys.items()}
        if set(results.values()) != {"honoured"}:
            # An order that the records come in anyway proves nothing.
            for value, key in keys.items():
                if results[value] == "honoured" and in_order(self._chart, key):
                    results[value] = "inconclusive"
        return [Trial(self._type, "sort", value, result) for value, result in results.items()]

    async def _try_sort(self, value: str, key: SortKey) -> Result:
        plan = Plan(self._call, self._type, [Param("_sort", "", value)])
        try:
            # Over several pages, since a server may sort each by itself.
            found = await self._fetch(plan.sorted_query(len(self._chart) // 3 + 1))
        except ServerFailure as failure:
            if not failure.refuses_search:
                raise
            return "ignored"
        if found is None:
            return "inconclusive"
        return "honoured" if in_order(found, key) and _ids(found) == _ids(self._chart) else "ignored"

    async def _fetch(self, query: Query) -> list[Record] | None:
        """Every allowed record, unfiltered and in the server's order. None if some may be missing."""
        coverage, records = Coverage(self._call.time), []
        feed = Feed(self._call, self._gate, self._unfiltered, Bookmark((), query), coverage)
        try:
            while not feed.finished:
                records += await feed.next_page()
        except QueryRefused:
            return None
        return records if _HARMLESS.issuperset(coverage.reasons) else None


def _ids(records: Sequence[Record]) -> set[str]:
    return {record.resource["id"] for record in records}


def _tokens(records: Sequence[Record], definition: SearchParameter) -> list[str]:
    """The rarest and the commonest code, with and without its system, and the two together."""
    counts = Counter(
        token for r in records for value in values_of(r.resource, definition) for token in _codes(value)
    )
    if not (ranked := counts.most_common()):
        return []
    (system, common), (_, rare) = ranked[0][0], ranked[-1][0]
    return list(dict.fromkeys([rare, f"{system}|{common}" if system else common, f"{rare},{common}"]))


def _codes(value: object) -> Iterator[tuple[str, str]]:
    codings = objects(value, "coding") or [value if type(value) is dict else {"code": value}]
    for coding in codings:
        if type(code := coding.get("code")) is str and code.strip():
            yield escape(str(coding.get("system", ""))), escape(code)


def _dates(records: Sequence[Record], definition: SearchParameter) -> list[str]:
    key = SortKey(definition, False)
    days = sorted({day_of(place) for record in records if (place := key.of(record.resource)) is not None})
    return [f"ge{days[len(days) // 2]}", f"le{days[len(days) // 2]}", f"ge{days[-1]}"] if days else []
