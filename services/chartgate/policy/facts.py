"""What OPA is told, and what it answers. docs/policy.md describes both."""

from typing import Any, NamedTuple

import msgspec

INPUT_VERSION = 1
# Stands for a patient who is named in a way that does not lead to a record on this server.
UNVERIFIED = "unverified"


class RecordFacts(NamedTuple):
    """Hashable, so that records with equal facts share one verdict. No names, values or free text."""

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


class CriteriaFacts(NamedTuple):
    """How much a search for patients says, without what it says."""

    word_lengths: tuple[int, ...]
    birth_date: str | None  # year, month or day
    identifier_length: int


class Needs(msgspec.Struct, frozen=True):
    """Which facts a revision reads. Without `content`: no codes, categories, status or mentions of own records."""

    content: bool = True


class QueryDecision(msgspec.Struct):
    allow: bool
    reason: str
    param: str | None = None


class Verdict(msgspec.Struct):
    allow: bool
    reason: str
    keep: frozenset[str] | None = None


class RecordDecision(msgspec.Struct):
    verdicts: list[Verdict]


class Capabilities(msgspec.Struct):
    params: dict[str, dict[str, str]]
    supporting_types: list[str] = []
    modifiers: dict[str, list[str]] = {}
    withheld_labels: list[str] = []


def call_facts(
    caller: dict[str, Any], patient: str | None, tool: str, time: str, privacy: str = "full"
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
    name: str, modifier: str, values: list[str], patients: list[str], sent: bool
) -> dict[str, Any]:
    return {"name": name, "modifier": modifier, "values": values, "patients": patients, "sent": sent}
