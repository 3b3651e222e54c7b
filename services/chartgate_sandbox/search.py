"""A FHIR search over the database: an index picks the candidates, and other parameters are tested on each."""

from array import array
from collections.abc import Sequence

from chartgate.errors import did_you_mean, quoted
from chartgate.fhir import definitions
from chartgate.fhir.definitions import PATIENT_LINKS, RESOURCE_TYPES, SearchParameter
from chartgate.fhir.exact_json import loads
from chartgate.fhir.filters import compile_filter, values_of
from chartgate.fhir.references import ServerBase, is_id
from chartgate.fhir.search import Param, invalid_param, unescape
from chartgate.fhir.sorting import SortKey, ordered
from chartgate_sandbox.database import Among, Database

_ID = SearchParameter("token", (("id",),), None)


def search_parameters(resource_type: str) -> dict[str, SearchParameter]:
    return definitions.search_parameters(resource_type) or {"_id": _ID}


def find(database: Database, base_url: str, resource_type: str, params: tuple[Param, ...]) -> Sequence[int]:
    """The positions of all matches, in order. Raises CallError for an unknown or malformed parameter."""
    base = ServerBase(base_url)
    among, tests, sort_keys = None, [], []
    # Of two parameters that have an index, `_id` is the narrower.
    for param in sorted(params, key=lambda param: param.name != "_id"):
        if param.key == "_sort":
            for name in param.alternatives:
                definition = _definition(resource_type, param, name.removeprefix("-"))
                sort_keys.append(SortKey(definition, descending=name.startswith("-")))
            continue
        definition = _definition(resource_type, param, param.name)
        if among or not (among := _by_index(resource_type, param, definition, base)):
            tests.append((definition, compile_filter(param, definition, base)))

    positions = database.positions(resource_type, among)
    if not (tests or sort_keys):
        return positions
    records = zip(positions, (loads(json) for _, json in database.at(positions)), strict=True)
    matches: list[tuple[Sequence[object], int]] = [
        (tuple(key.of(record) for key in sort_keys), position)
        for position, record in records
        if all(test(values_of(record, definition)) for definition, test in tests)
    ]
    return array("q", ordered(matches, [key.descending for key in sort_keys]))


def _definition(resource_type: str, param: Param, name: str) -> SearchParameter:
    known = search_parameters(resource_type)
    if name not in known:
        problem = "is not supported" if name == param.name else f"names {quoted(name)}, which is unknown"
        fix = f"{did_you_mean(name, known)}The CapabilityStatement at /metadata lists what is supported."
        raise invalid_param(param, f"{problem} for {resource_type}", fix)
    return known[name]


def _by_index(
    resource_type: str, param: Param, definition: SearchParameter, base: ServerBase
) -> Among | None:
    values = [unescape(value) for value in param.alternatives]
    if param.key == "_id":
        return Among("id", frozenset(values))
    link = PATIENT_LINKS.get(resource_type)
    if not link or definition.type != "reference" or definition.paths != ((link.element,),):
        return None
    if param.modifier and param.modifier not in RESOURCE_TYPES:
        return None
    target = param.modifier or definition.target
    subjects: set[str] = set()
    for value in values:
        if is_id(value):
            subjects.update(f"{kind}/{value}" for kind in ([target] if target else RESOURCE_TYPES))
        elif (local := base.local(value)) is None:
            return None
        elif not target or local.startswith(f"{target}/"):
            subjects.add(local)
    return Among("subject", frozenset(subjects))
