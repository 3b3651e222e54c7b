"""Facts that are gathered only on request: elements for a site's rules, tokens for granular scopes."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from chartgate.fhir import exact_json
from chartgate.fhir.definitions import search_parameters
from chartgate.fhir.elements import objects
from chartgate.fhir.exact_json import Json
from chartgate.fhir.filters import values_of
from chartgate.fhir.paths import places
from chartgate.policy.facts import NamedElement, Values


def elements_of(resource: Json, wanted: Sequence[NamedElement]) -> Values | None:
    kind, found = str(resource.get("resourceType")), Values()
    for named in wanted:
        if named.type in (kind, "*"):
            values = []
            for (_, key), value in places(resource, kind, named.element.split(".")):
                if not key.startswith("_"):
                    values += value if type(value) is list else [value]
            # Decimals are held as their spelling, and Rego needs numbers.
            found[named.element] = orjson.loads(exact_json.dumps(values))
    return found or None


def tokens_of(resource: Json, names: Sequence[str], related: Sequence[Json]) -> Values:
    """For each of these token parameters, the (system, code) pairs that a search would go by."""
    known, found = search_parameters(str(resource.get("resourceType"))), Values()
    for name in names:
        if name in known and known[name].type == "token":
            values = values_of(resource, known[name])
            if known[name].paths == (("medicationCodeableConcept",),):
                for drug in related:
                    if drug.get("resourceType") == "Medication":
                        values += objects(drug, "code") + objects(drug, "ingredient", "itemCodeableConcept")
            found[name] = [pair for value in values for pair in _pairs(value)]
    return found


def _pairs(value: Any) -> Iterator[tuple[str | None, str]]:
    if type(value) is not dict:
        yield None, str(value).lower() if type(value) is bool else str(value)
    else:
        for coding in objects(value, "coding") if "coding" in value else [value]:
            yield str(coding.get("system", "")), str(coding.get("code", coding.get("value", "")))
