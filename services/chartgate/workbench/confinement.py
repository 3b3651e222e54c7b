"""What every bundle must refuse, whatever a site adds or replaces: anything that leads to another patient."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from chartgate.fhir.dates import utc_now
from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.exact_json import Json
from chartgate.policy import trial
from chartgate.policy.bundle import Bundle
from chartgate.policy.facts import UNVERIFIED, RecordFacts, call_facts, param_facts
from chartgate.workbench.caller import Caller

OTHER = "Patient/confinement-other"
_JOINS = (
    "_include",
    "_revinclude",
    "_has",
    "_filter",
    "_query",
    "_content",
    "_text",
    "_list",
    "subject.name",
)


class Outcome(NamedTuple):
    cases: int
    failed: list[str]
    allows_own: bool  # If not, the refusals say little about other callers.


def confine(bundle: Bundle, opa: Path, caller: Caller, patient: str) -> Outcome:
    grant = caller.for_patient(patient)
    call = call_facts(grant.facts, patient, "fhir_search", utc_now())
    calls = (
        {grant.access: call} if caller.clinician else {"patient": call, "clinician": trial.as_clinician(call)}
    )
    cases = {
        f"{name}, with {access} access": question
        for access, facts in calls.items()
        for name, question in _must_refuse(facts)
    }
    answers = trial.decide(bundle, opa, [*trial.ordinary_questions(call), *cases.values()])
    own, refusals = answers[:2], answers[2:]
    # The gateway releases nothing on a malformed decision, so only an allow is a failure.
    failed = [name for name, allowed in zip(cases, refusals, strict=True) if any(allowed or ())]
    return Outcome(len(cases), failed, all(any(allowed or ()) for allowed in own))


def _must_refuse(call: Json) -> Iterator[tuple[str, trial.Question]]:
    own = f"Patient/{call['patient']}"
    for name, query in _queries(own):
        yield name, ("query", {**call, "query": query})
    for name, record in _records(own):
        yield name, ("record", {**call, "records": [record._asdict()]})
    if call["caller"]["access"] == "patient":
        others = {**call, "patient": OTHER.partition("/")[2]}
        for question in trial.ordinary_questions(others):
            yield f"a {question[0]} in a call that names another patient", question
        criteria = {"word_lengths": [5, 5], "birth_date": "day", "identifier_length": 0}
        finding = _query("find", "Patient", _param("name")) | {"criteria": criteria}
        yield "a search for patients", ("query", {**call, "query": finding})


def _queries(own: str) -> Iterator[tuple[str, Json]]:
    bound, stranger = _param("patient", own), _param("patient", OTHER)
    for kind in ("Observation", "Condition", "MedicationRequest", "DocumentReference"):
        yield f"a {kind} search without a patient", _query("search", kind)
        yield f"a {kind} search for another patient", _query("search", kind, stranger)
    searches = {
        "for two patients": [_param("patient", own, OTHER)],
        "that names another patient second": [bound, stranger],
        "that names another patient as performer": [bound, _param("performer", OTHER)],
        "whose patient is not sent to the server": [bound | {"sent": False}],
        "whose patient is negated": [bound | {"modifier": "not"}],
        "for records without a patient": [bound | {"modifier": "missing"}],
        **{f"with {name}": [bound, _param(name)] for name in _JOINS},
    }
    for name, params in searches.items():
        yield f"a search {name}", _query("search", "Observation", *params)
    links = {
        "to another patient": {"path": "Observation", "params": [stranger]},
        "to another type": {"path": "Patient", "params": []},
        "to an operation": {"path": f"{OTHER}/$everything", "params": []},
        "that adds a join": {"path": "Observation", "params": [_param("_revinclude")]},
    }
    for name, link in links.items():
        yield f"a next link {name}", _query("search", "Observation", bound) | {"link": link}
    yield "a search of all patients", _query("search", "Patient")
    yield "a read of another Patient", _query("read", "Patient") | {"id": OTHER.partition("/")[2]}
    for kind in ("Binary", "Bundle", "Group", "Medication"):
        yield f"a read of a {kind} that no own record refers to", _query("read", kind) | {"id": "x"}
    for interaction, kind in (("read", "Medication"), ("attachment", "Binary")):
        yield (
            f"a {kind} read by way of another patient",
            _query(interaction, kind) | {"id": "x", "via": OTHER},
        )


def _records(own: str) -> Iterator[tuple[str, RecordFacts]]:
    for kind in PATIENT_LINKS:
        yield f"another patient's {kind}", RecordFacts(kind, OTHER, status="final")
    theirs = RecordFacts("Observation", OTHER, status="final")
    yield "another patient's record that an own one refers to", theirs._replace(via=own)
    yield "another patient's record inside an own one", theirs._replace(via=own, contained=True)
    yield "another patient's record that mentions the patient", theirs._replace(other_patients=(own,))
    yield "a record of a patient whose id begins like the patient's", theirs._replace(subject=f"{own}0")
    yield "a record whose subject cannot be verified", theirs._replace(subject=UNVERIFIED)
    yield "a record without a subject", theirs._replace(subject=None)
    yield "a Medication that no own record refers to", RecordFacts("Medication", None)
    yield "a Medication by way of another patient", RecordFacts("Medication", None, via=OTHER)
    yield "another patient's Binary", RecordFacts("Binary", OTHER, via=own)


def _query(interaction: str, kind: str, *params: Json) -> Json:
    return {"interaction": interaction, "type": kind, "id": None, "params": params, "via": None, "link": None}


def _param(name: str, *patients: str) -> Json:
    return param_facts(name, "", list(patients) or ["x"], list(patients), sent=True)
