"""The query gate's reasons, as errors that say how to fix the call."""

from chartgate.chart.query import Query
from chartgate.errors import CallError, did_you_mean, quoted
from chartgate.fhir.definitions import PATIENT_LINKS, RESOURCE_TYPES, search_parameters
from chartgate.policy.client import reason_code
from chartgate.policy.facts import INSUFFICIENT_SCOPE, QueryDecision

_SEE_ALLOWED = "fhir_capabilities(topic='resource') lists the types that you may read."


class QueryRefused(CallError):
    """Its code is the policy's reason."""


class OutOfScope(QueryRefused):
    """`filters` would make the search pass, each as name=value."""

    def __init__(self, scope: str, filters: tuple[str, ...]) -> None:
        fix = f"Ask the user to sign in again and grant {scope}."
        if filters:
            added = ", ".join(f'"{text}"' for text in filters)[:1200]
            fix = f"Add {added} to params, to search what is granted. Or: {fix}"
        super().__init__(INSUFFICIENT_SCOPE, f"This needs the scope {scope}, which was not granted.", fix)
        self.filters = filters


def not_found() -> CallError:
    """The one answer for a record that is missing, deleted, forbidden or someone else's."""
    return CallError(
        "not_found",
        "No such record is on file that you may see.",
        "Check the type and id. fhir_search lists this patient's records.",
    )


def expired() -> CallError:
    return CallError(
        "expired",
        "That cursor or handle is unknown here, or has expired.",
        "Repeat the call that gave it. A cursor that starts with c goes to fhir_page, any other back to "
        "fhir_capabilities, and a handle to fhir_result.",
    )


def explain(decision: QueryDecision, query: Query) -> QueryRefused:
    if decision.reason == INSUFFICIENT_SCOPE and decision.scope:
        return OutOfScope(decision.scope, decision.filters)
    reason, param, kind = reason_code(decision.reason), quoted(decision.param), quoted(query.type)
    match reason:
        case "type_not_allowed":
            message = f"Type {kind} is not part of a patient's chart here."
            fix = (
                "" if query.type in RESOURCE_TYPES else did_you_mean(query.type, PATIENT_LINKS)
            ) + _SEE_ALLOWED
        case "via_required":
            message = (
                f"Type {kind} has no patient, so it is readable only by way of a record that refers to it."
            )
            fix = "Call fhir_read with its id, and via set to that record, as in via='MedicationRequest/123'."
        case "param_not_listed":
            message, fix = _unlisted(decision.param or "", query)
        case "modifier_not_listed":
            message = f"Parameter {param} has a modifier or chain that is not allowed."
            fix = "Leave it out. fhir_capabilities(topic='support') lists the modifiers."
        case "other_patient":
            message = "A search may name no patient but this call's own."
            fix = f"Leave out {param}: every search is already limited to the patient."
        case "patient_not_allowed":
            message, fix = "You may not read this patient's chart.", "Ask the gateway's operator for access."
        case "documents_not_allowed":
            message = "Policy does not release the text of documents here, since text cannot be filtered."
            fix = "Use the coded records, as in get_reports, or ask the gateway's operator."
        case "element_removed":
            message = f"Parameter {param} reads an element that policy removes from {query.type} records."
            fix = "Leave it out, or filter and sort by other elements."
        case "criteria_too_weak":
            message = "That is too little to find a patient by."
            fix = "Give more of the name, or add another name, the birth date or an identifier."
        case "find_deidentified":
            message = "Patients cannot be found by who they are while records are de-identified."
            fix = "Use a patient id that you were given."
        case _:
            message, fix = f"Policy refuses this request (rule {reason}).", _SEE_ALLOWED
    return QueryRefused(reason, message, fix)


def _unlisted(name: str, query: Query) -> tuple[str, str]:
    known = search_parameters(query.type)
    what = "Parameter"
    if name == "_sort":
        keys = [key.removeprefix("-") for p in query.local if p.name == name for key in p.alternatives]
        what, name = "Sort key", next((key for key in keys if key not in known), name)
    if "." in name or name.startswith(("_has", "_include", "_revinclude", "_filter", "_text", "_content")):
        advice = "Joins, chains and full text are refused; search each type by itself. "
    elif name in ("_elements", "_summary"):
        advice = "Use the fields argument. "
    elif name == "date":
        advice = f"Its dates are: {', '.join(key for key in known if known[key].type == 'date')}. "
    else:
        advice = did_you_mean(name, known.keys() - {name})
    return (
        f"{what} {quoted(name)} is not allowed for {query.type}.",
        f"{advice}fhir_capabilities(topic='search_parameter', resource_type='{query.type}') lists them.",
    )
