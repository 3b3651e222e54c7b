"""An audit record as a FHIR R4 AuditEvent."""

from collections.abc import Iterator
from typing import Any

from chartgate.audit.entry import Entry
from chartgate.audit.lines import Link
from chartgate.audit.text import visible

Json = dict[str, Any]

HL7 = "http://terminology.hl7.org/CodeSystem/"
OURS = "urn:chartgate:audit:"
REST = {"system": HL7 + "audit-event-type", "code": "rest"}
PERSON = {"system": HL7 + "audit-entity-type", "code": "1"}
SYSTEM_OBJECT = {"system": HL7 + "audit-entity-type", "code": "2"}
PATIENT_ROLE = {"system": HL7 + "object-role", "code": "1"}
DOMAIN_RESOURCE_ROLE = {"system": HL7 + "object-role", "code": "4"}
APPLICATION = {"system": "http://dicom.nema.org/resources/ontology/DCM", "code": "110150"}
BREAK_THE_GLASS = {"system": HL7 + "v3-ActReason", "code": "BTG"}
SUCCESS, MINOR_FAILURE = "0", "4"


def audit_event(link: Link, entry: Entry) -> Json:
    agents: list[Json] = [{"requestor": True, "name": _string(entry.caller) or "unknown"}]
    if client := _string(entry.client):
        agents.append({"requestor": False, "type": {"coding": [APPLICATION]}, "name": client})
    event = {
        "resourceType": "AuditEvent",
        "id": f"{link.chain}-{link.n}",
        "type": REST,
        "action": "R",
        "recorded": entry.time,
        "outcome": SUCCESS if entry.outcome == "ok" else MINOR_FAILURE,
        "outcomeDesc": _string(entry.outcome),
        "agent": agents,
        "source": {"observer": {"display": "Chartgate", **_identified("chain", link.chain)}},
        "entity": list(_entities(entry)),
    }
    if tool := " ".join(_string(entry.tool).split()):
        event["subtype"] = [{"system": OURS + "tool", "code": tool}]
    if "emergency_access" in entry.flags:
        event["purposeOfEvent"] = [{"coding": [BREAK_THE_GLASS]}]
    return event


def _entities(entry: Entry) -> Iterator[Json]:
    if entry.patient:
        yield {
            "what": {"type": "Patient", **_identified("hash", entry.patient)},
            "type": PERSON,
            "role": PATIENT_ROLE,
        }
    yield {
        "type": SYSTEM_OBJECT,
        "name": "call",
        "detail": _details(
            ("request", entry.request),
            *(("scope", scope) for scope in entry.scopes),
            *(("flag", flag) for flag in entry.flags),
            ("policy-revision", entry.revision),
            ("result-hash", entry.result),
            ("duration-ms", entry.duration_ms),
        ),
    }
    for kind in sorted({*entry.released, *entry.counted, *entry.withheld}):
        released = entry.released.get(kind, [])
        yield {
            "type": SYSTEM_OBJECT,
            "role": DOMAIN_RESOURCE_ROLE,
            "name": _string(kind) or "unknown",
            "detail": _details(
                ("released", len(released)),
                ("released-hashes", " ".join(released)),
                ("counted", entry.counted.get(kind)),
                *((f"withheld:{reason}", count) for reason, count in entry.withheld.get(kind, {}).items()),
            ),
        }


def _identified(system: str, value: str) -> Json:
    return {"identifier": {"system": OURS + system, "value": value}}


def _details(*pairs: tuple[str, object]) -> list[Json]:
    return [
        {"type": _string(name), "valueString": text}
        for name, value in pairs
        if value is not None and (text := _string(str(value)))
    ]


def _string(text: str) -> str:
    """FHIR has no blank strings, and no control characters in them."""
    return visible(text).strip()
