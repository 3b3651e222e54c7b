"""What R4 defines, from the table that scripts/generate_definitions.py writes."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import orjson

_TABLE = orjson.loads(files(__package__).joinpath("r4.json").read_bytes())


class PatientLink(NamedTuple):
    """The element that says whose record it is, and the parameter that searches it."""

    element: str
    param: str


class SearchParameter(NamedTuple):
    type: str
    paths: tuple[tuple[str, ...], ...]
    target: str | None
    codes: tuple[str, ...] = ()  # All that its element may hold, where R4 fixes that.


class Element(NamedTuple):
    """`name` is the JSON key; `base` is the same without a choice's type (`value` for `valueString`)."""

    name: str
    base: str
    type: str
    repeats: bool
    modifier: bool


RESOURCE_TYPES: frozenset[str] = frozenset(_TABLE["resources"])
PATIENT_LINKS = {name: PatientLink(*link) for name, link in _TABLE["resources"].items() if link}
_BY_LOWER_CASE = {name.lower(): name for name in RESOURCE_TYPES}


def canonical_type(name: str) -> str:
    """`observation` as `Observation`. A name that R4 does not have comes back unchanged."""
    return _BY_LOWER_CASE.get(name.lower(), name)


def search_parameters(resource_type: str) -> dict[str, SearchParameter]:
    """The parameters that can be evaluated here."""
    return _search_parameters(resource_type) if resource_type in _TABLE["parameters"] else {}


@cache
def _search_parameters(resource_type: str) -> dict[str, SearchParameter]:
    return {
        name: SearchParameter(
            found["type"],
            tuple(tuple(path.split(".")) for path in found["paths"]),
            found.get("target"),
            tuple(found.get("codes", ())),
        )
        for name, found in _TABLE["parameters"][resource_type].items()
    }


def elements(structure: str) -> dict[str, Element]:
    """The elements of a resource type, a datatype or a backbone path such as `Observation.component`."""
    return _elements(structure) if structure in _TABLE["structures"] else {}


@cache
def _elements(structure: str) -> dict[str, Element]:
    found = {}
    for declared, description in _TABLE["structures"][structure].items():
        base = declared.removesuffix("[x]")
        for kind in description.rstrip("*!").split("|"):
            name = base if base == declared else base + kind[0].upper() + kind[1:]
            found[name] = Element(name, base, kind, "*" in description, "!" in description)
    return found
