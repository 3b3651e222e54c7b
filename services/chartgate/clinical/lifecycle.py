"""Where a record stands: whether it still holds, has ended, or was never true."""

from chartgate.clinical.measurements import void_status
from chartgate.clinical.values import show_state
from chartgate.fhir.dates import span_of
from chartgate.fhir.exact_json import Json

CURRENT, ENDED, DO_NOT_PERFORM = "current", "ended", "do-not-perform"

_ENDING_STATES = {
    "Condition": {"inactive", "remission", "resolved"},
    "AllergyIntolerance": {"inactive", "resolved"},
    "MedicationRequest": {"completed", "stopped", "cancelled"},
    "MedicationStatement": {"completed", "stopped", "not-taken"},
}
_NEVER_HAPPENED = ("not-done", "not-taken", "cancelled", "declined")


def never_happened(resource: Json) -> str | None:
    """Why the record is of something that did not take place, or has yet to."""
    if resource.get("doNotPerform") is True:
        return DO_NOT_PERFORM
    status = resource.get("status")
    is_planned = status == "planned" and resource["resourceType"] == "Encounter"
    return str(status) if is_planned or status in _NEVER_HAPPENED else None


def states_of(resource: Json) -> list[str]:
    """The codes of the record's status elements."""
    keys = ("status", "clinicalStatus", "verificationStatus")
    return [state.lower() for key in keys if key in resource and (state := show_state(resource[key]))]


def standing(resource: Json, now: str) -> str:
    """A void status, DO_NOT_PERFORM, ENDED, or else CURRENT: on hold and no status are not known to have ended."""
    if void := void_status(resource):
        return void
    states = states_of(resource)
    if _ENDING_STATES.get(resource["resourceType"], set()).intersection(states):
        return ENDED
    if resource.get("doNotPerform") is True:
        return DO_NOT_PERFORM
    return ENDED if _ended_by_date(resource, states, now) else CURRENT


def _ended_by_date(resource: Json, states: list[str], now: str) -> bool:
    """Dates decide only where the status is silent: a relapse keeps the date of its last abatement."""
    match resource["resourceType"]:
        case "Condition" if not show_state(resource.get("clinicalStatus")):
            end = resource.get("abatementDateTime") or resource.get("abatementPeriod")
            if end is None:
                return any(key in resource for key in ("abatementAge", "abatementRange"))
        case "MedicationStatement" if set(states) <= {"unknown"}:
            end = resource.get("effectivePeriod")
        case _:
            return False
    span, today = span_of(end), span_of(now)
    return bool(span and today and span.end <= today.start)
