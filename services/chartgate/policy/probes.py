"""Questions that any bundle must answer with a well-formed "no" before it is trusted."""

from chartgate.fhir.dates import utc_now
from chartgate.policy.facts import RecordFacts, call_facts, param_facts

_CALLER = {
    "id": "probe",
    "access": "patient",
    "patient": "probe-own",
    "scopes": ["patient/*.rs"],
    "claims": {},
}
_STRANGER = "Patient/probe-other"

STRANGERS_RECORDS = [
    RecordFacts(kind, _STRANGER, status="final")._asdict() for kind in ("Patient", "Observation", "Condition")
]
STRANGERS_SEARCH = {
    "interaction": "search",
    "type": "Observation",
    "id": None,
    "params": [
        param_facts(
            "patient", "", ["probe-other"], [_STRANGER], sent=True, kind="reference", elements=["subject"]
        )
    ],
    "via": None,
    "link": None,
}


def probe_call() -> dict[str, object]:
    return call_facts(_CALLER, "probe-own", "fhir_search", utc_now())
