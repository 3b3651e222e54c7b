"""Which records a token reaches."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl

from chartgate.errors import CallError
from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.search import Param
from chartgate_sandbox.database import Among, Database
from chartgate_sandbox.smart.ledger import Consent

_SCOPE = re.compile(r"(patient|user|system)/(\*|[A-Za-z]+)\.(read|write|\*|c?r?u?d?s?)(?:\?(.+))?")
_VERSION_1 = {"read": "rs", "write": "cud", "*": "cruds"}


class Scope(NamedTuple):
    level: str
    resource_type: str
    letters: str
    filters: tuple[Param, ...]

    @classmethod
    def parse(cls, text: str) -> "Scope | None":
        if not (found := _SCOPE.fullmatch(text)):
            return None
        filters = tuple(Param.of(*pair) for pair in parse_qsl(found[4] or "", keep_blank_values=True))
        return cls(found[1], found[2], _VERSION_1.get(found[3], found[3]), filters)

    def covers(self, other: "Scope") -> bool:
        return (
            self.level == other.level
            and self.resource_type in ("*", other.resource_type)
            and set(other.letters) <= set(self.letters)
            and set(self.filters) <= set(other.filters)
        )


def within(scope: str, allowed: Sequence[str]) -> bool:
    narrow = Scope.parse(scope)
    return scope in allowed or bool(narrow and any(wide.covers(narrow) for wide in _parsed(allowed)))


def scopes_for(consent: Consent, resource_type: str, letter: str) -> list[Scope]:
    return [
        scope
        for scope in _parsed(consent.scopes)
        if scope.resource_type in ("*", resource_type)
        and letter in scope.letters
        and (consent.patient or scope.level != "patient")
    ]


def reached(
    database: Database,
    resource_type: str,
    patient: str | None,
    scopes: list[Scope],
    find: Callable[[tuple[Param, ...]], Sequence[int]],
) -> set[int]:
    """The positions that any of the scopes allows, of those that `find` gives with the scope's filters."""
    positions: set[int] = set()
    for scope in scopes:
        # A filter that cannot be evaluated allows nothing.
        with suppress(CallError):
            found = set(find(scope.filters))
            if scope.level == "patient" and (own := _own(resource_type, patient)):
                found.intersection_update(database.positions(resource_type, own))
            positions |= found
    return positions


def _own(resource_type: str, patient: str | None) -> Among | None:
    if resource_type == "Patient":
        return Among("id", frozenset([patient or ""]))
    return Among("subject", frozenset([f"Patient/{patient}"])) if resource_type in PATIENT_LINKS else None


def _parsed(scopes: Sequence[str]) -> Iterator[Scope]:
    return filter(None, map(Scope.parse, scopes))
