"""What OPA is told, and what it answers. docs/policy.md describes both."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from chartgate.fhir.paths import defined_at

INPUT_VERSION = 1
# Stands for a patient who is named in a way that does not lead to a record on this server.
UNVERIFIED = "unverified"
# Reasons that the gateway acts on.
INSUFFICIENT_SCOPE = "insufficient_scope"
DEIDENTIFICATION_REQUIRED = "deidentification_required"


class BadRule(Exception):
    """A site rule that is well-formed, but cannot mean what its author meant."""


class Values(dict[str, Any]):
    """Lists of JSON values by name, never changed once made."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


class RecordFacts(NamedTuple):
    """Hashable, so that records with equal facts share one verdict. No names, values or free text unasked."""

    type: str
    subject: str | None
    other_patients: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    status: str | None = None
    codes: tuple[str, ...] = ()
    via: str | None = None
    contained: bool = False
    unresolved_medication: bool = False
    elements: Values | None = None
    tokens: Values | None = None


class CriteriaFacts(NamedTuple):
    """How much a search for patients says, without what it says."""

    word_lengths: tuple[int, ...]
    birth_date: str | None  # year, month or day
    identifier_length: int


class NamedElement(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    type: str
    element: str

    def __post_init__(self) -> None:
        if not defined_at(self.type, self.element):
            raise BadRule(f"the policy names {self}, which is not an element of a chart in FHIR R4")

    def __str__(self) -> str:
        return f"{self.type}.{self.element}"[:100]


class Removal(NamedElement, frozen=True):
    code: str = "|"
    category: str = "|"

    def __post_init__(self) -> None:
        if self.element in ("id", "resourceType") or any(
            element.modifier for element in defined_at(self.type, self.element)
        ):
            raise BadRule(f"the policy removes {self}, without which a record would mean something else")
        if "|" not in self.code or "|" not in self.category:
            raise BadRule(f"the policy removes {self} by a code or category that is not system|code")
        super().__post_init__()


class Needs(msgspec.Struct, frozen=True):
    """Which facts a revision reads. Without `content`: no codes, categories, status or mentions of own records.

    With `call`, it sets terms for each call. `tokens` are the search parameters that a caller's scopes name.
    """

    content: bool = True
    call: bool = True
    elements: tuple[NamedElement, ...] = ()
    tokens: tuple[str, ...] = ()

    def for_scopes(self, scopes: Sequence[str]) -> "Needs":
        names = re.findall(r"[?&]([\w-]+)=", " ".join(scopes))
        return msgspec.structs.replace(self, tokens=tuple(sorted(set(names)))) if names else self


class CallDecision(msgspec.Struct, frozen=True):
    """`removals` are here to be checked on every call, so that a bad one says nothing of what is on file."""

    hidden_tools: frozenset[str] = frozenset()
    tools_out_of_scope: frozenset[str] = frozenset()
    deidentify: bool = False
    flags: tuple[str, ...] = ()
    removals: tuple[Removal, ...] = ()


class QueryDecision(msgspec.Struct):
    allow: bool
    reason: str
    param: str | None = None
    scope: str | None = None
    filters: tuple[str, ...] = ()


class Verdict(msgspec.Struct):
    allow: bool
    reason: str
    keep: frozenset[str] | None = None
    remove: tuple[str, ...] = ()


class RecordDecision(msgspec.Struct):
    verdicts: list[Verdict]


class Capabilities(msgspec.Struct):
    params: dict[str, dict[str, str]]
    readable_types: list[str] = []
    modifiers: dict[str, list[str]] = {}
    withheld_labels: list[str] = []


def call_facts(
    caller: dict[str, Any], patient: str | None, tool: str | None, time: str, privacy: str = "full"
) -> dict[str, Any]:
    """The part of the input that is the same for every decision of a call."""
    return {
        "version": INPUT_VERSION,
        "caller": caller,
        "patient": patient,
        "tool": tool,
        "time": time,
        "privacy": privacy,
    }


def param_facts(
    name: str,
    modifier: str,
    values: list[str],
    patients: list[str],
    sent: bool,
    *,
    asked: bool = False,
    kind: str | None = None,
    elements: Sequence[str] = (),
    choices: Sequence[str] = (),
) -> dict[str, Any]:
    return {
        "name": name,
        "modifier": modifier,
        "values": values,
        "patients": patients,
        "sent": sent,
        "asked": asked,
        "type": kind,
        "elements": elements,
        "choices": choices,
    }
