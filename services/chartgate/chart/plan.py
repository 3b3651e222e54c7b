"""From what was asked to what is sent, and to what is checked here."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.privacy import Privacy
from chartgate.chart.query import Query
from chartgate.chart.record import Record
from chartgate.clinical.deidentify.ages import OVER_89
from chartgate.clinical.rows import name_of
from chartgate.errors import CallError
from chartgate.fhir.dates import DAY, day_of, span_of
from chartgate.fhir.definitions import PATIENT_LINKS, SearchParameter, search_parameters
from chartgate.fhir.elements import objects
from chartgate.fhir.filters import UnknownModifier, compile_filter, date_bound, values_of
from chartgate.fhir.references import is_id
from chartgate.fhir.search import Param
from chartgate.fhir.sorting import SortKey
from chartgate.fhir.spelling import as_meant

MAX_VALUES = 500


class Plan:
    """A search of one type for the call's patient.

    The server is only asked for what cannot lose a match. A parameter that is not known here goes to
    the query gate as it is, and the gate decides.
    """

    def __init__(self, call: Call, resource_type: str, params: Sequence[Param]) -> None:
        self.type = resource_type
        self.params = tuple(as_meant(param, resource_type) for param in params)
        if sum(len(param.alternatives) for param in self.params) > MAX_VALUES:
            raise CallError("invalid_param", f"A search may have {MAX_VALUES} values in all.", "Give fewer.")
        self.sort: list[SortKey] = []
        self.constraints = {"patient": "gateway"}
        self._dialect = call.server.dialect
        self.profile = self._dialect.profile
        self._qualified = self._dialect.qualified
        self._base = call.server.base
        self._privacy = Privacy(call) if call.deidentified else None
        self._tests: list[tuple[SearchParameter, Callable[[Record], bool]]] = []
        self._sent = [self._binding(call)]
        self._local: list[Param] = []
        for param in self.params:
            self._add(param)

    @property
    def is_current(self) -> bool:
        return self.profile is self._dialect.profile and self._qualified is self._dialect.qualified

    @property
    def missing(self) -> tuple[str, ...]:
        """The parameters of which the server requires one, if none is sent."""
        required = self.profile.required.get(self.type, ())
        return () if any(map(self.sends, required)) else required

    @property
    def order_is_qualified(self) -> bool:
        """Whether the server was seen to honour this sort, and every filter that goes with it."""
        honoured = self._qualified.filters.get(self.type, ())
        return (
            not self.missing
            and not (self._privacy and any(key.definition.type != "date" for key in self.sort))
            and self._sort_value in self._qualified.sorts.get(self.type, ())
            and all(p.key in honoured and self.sends(p.key) for p in self.params if p.key != "_sort")
        )

    def sends(self, name: str) -> bool:
        return any(param.name == name for param in self._sent)

    def criteria_required(self) -> CallError:
        fix = f"Add the parameter {' or '.join(self.missing)}, without a modifier."
        if categories := self.profile.categories.get(self.type):
            fix += f" Categories include: {', '.join(categories)}."
        return CallError(
            "criteria_required", f"This server does not search {self.type} by patient alone.", fix
        )

    def query(self, wanted: int | None = None) -> Query:
        """The first request. `wanted` is how many records will do, when not all are needed."""
        return self._query(None if self._local else wanted, self.profile.page_order)

    def sorted_query(self, count: int) -> Query:
        """The first request, with the sort left to the server."""
        return self._query(count, self._sort_value)

    def category_queries(self) -> dict[str, Query]:
        """What to ask instead, where a search by patient alone is refused."""
        if self.sends("category") or self.sends("code"):
            return {}
        return {
            category: self._query(None, self.profile.page_order, Param("category", "", category))
            for category in self.profile.categories.get(self.type, ())
        }

    def matching(self, records: list[Record], coverage: Coverage) -> list[Record]:
        """A record that might match, but cannot be told to, is left out and makes the coverage partial."""
        if not self._tests:
            return records
        matches = []
        for record in records:
            doubts = []
            for definition, test in self._tests:
                if not test(record):
                    if not (doubt := _doubt(record, definition)):
                        break
                    doubts.append(doubt)
            else:
                if doubts:
                    coverage.add(*doubts)
                else:
                    matches.append(record)
        return matches

    @property
    def _sort_value(self) -> str:
        return ",".join(param.value for param in self.params if param.key == "_sort")

    def _query(self, count: int | None, order: str, *more: Param) -> Query:
        most = self.profile.page_sizes.get(self.type, self.profile.page_size)
        sort = [Param("_sort", "", order)] if order else []
        sent = (*self._sent, *more, *sort, Param("_count", "", str(min(count or most, most))))
        return Query("search", self.type, sent=sent, local=tuple(self._local))

    def _binding(self, call: Call) -> Param:
        name = PATIENT_LINKS[self.type].param if self.type in PATIENT_LINKS else "patient"
        return Param(name, "", call.patient_reference if name == "subject" else call.patient)

    def _add(self, param: Param) -> None:
        definitions = search_parameters(self.type)
        sent = [param]
        enforcer = "unknown"
        if param.key == "_sort":
            sent = []
            keys = {key.removeprefix("-"): key.startswith("-") for key in param.alternatives}
            self.sort += [SortKey(definitions[key], down) for key, down in keys.items() if key in definitions]
            enforcer = "gateway" if keys.keys() <= definitions.keys() else "unknown"
        elif definition := definitions.get(param.name):
            with suppress(UnknownModifier):
                self._tests.append((definition, self._test(param, definition)))
                if self._privacy:
                    # The test above reads records as they are shown, so it keeps the pseudonyms.
                    param = self._privacy.real_param(self.type, param, definition)
                sent, enforcer = self._safe_to_send(param, definition), "gateway"
                if self._privacy:
                    sent = [each for each in sent if self._privacy.may_send(self.type, each, definition)]
        self._sent += sent
        if sent != [param]:
            self._local.append(param)
        if self.constraints.get(param.name) != "unknown":
            self.constraints[param.name] = enforcer

    def _test(self, param: Param, definition: SearchParameter) -> Callable[[Record], bool]:
        test = compile_filter(param, definition, self._base)
        if not _is_drug_code(definition):
            return lambda record: test(values_of(record.resource, definition))
        return lambda record: test(values_of(record.resource, definition) + _drug_codes(record))

    def _safe_to_send(self, param: Param, definition: SearchParameter) -> list[Param]:
        link = PATIENT_LINKS.get(self.type)
        if link and definition.paths == ((link.element,),):
            return []  # The patient is named once.
        # Servers disagree on modifiers, text and quantities, and their `code` misses a medicationReference.
        if param.modifier or _is_drug_code(definition):
            return []
        if not self.profile.sends(self.type, param.name) or param.name in self._qualified.unsafe.get(
            self.type, ()
        ):
            return []
        if definition.type == "date":
            return [bound for bound in widened(param) if bound.value.startswith(self.profile.date_bounds)]
        if (
            definition.type == "reference"
            and not self.profile.bare_ids
            and any(map(is_id, param.alternatives))
        ):
            return []
        return [param] if definition.type in ("token", "reference") else []


def _is_drug_code(definition: SearchParameter) -> bool:
    return definition.paths == (("medicationCodeableConcept",),)


def _drug_codes(record: Record) -> list[Any]:
    if "medicationReference" not in record.resource:
        return []
    paths = (("code",), ("ingredient", "itemCodeableConcept"))
    codes = [code for drug in record.medications for path in paths for code in objects(drug, *path)]
    return [*codes, {"text": name_of(record.resource, record.medications)}]


def _doubt(record: Record, definition: SearchParameter) -> str | None:
    if _is_drug_code(definition) and record.unresolved_medication:
        return "medication_unresolved"
    if definition.type == "date":
        if any(path[0] in record.removed.get(OVER_89, ()) for path in definition.paths):
            return "date_hidden"
        values = values_of(record.identified or record.resource, definition)
        if any(type(value) is str and not span_of(value) for value in values):
            return "unreadable_date"
    return None


def widened(param: Param) -> list[Param]:
    """A day more on each side, since the server reads dates in its own zone."""
    bounds = [date_bound(param, value) for value in param.alternatives]
    prefixes = {prefix for prefix, _ in bounds}
    sent = []
    if prefixes <= {"eq", "ge", "gt", "sa"}:
        start = min(min(span.start, span.wall_start) for _, span in bounds)
        sent.append(param._replace(value=f"ge{day_of(start - DAY)}"))
    if prefixes <= {"eq", "le", "lt", "eb"}:
        end = max(max(span.end, span.wall_end) for _, span in bounds)
        sent.append(param._replace(value=f"le{day_of(end + DAY - 1e-3)}"))
    return sent
