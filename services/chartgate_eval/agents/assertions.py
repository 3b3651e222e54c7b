"""What must hold of the gateway in a scripted run, besides right answers."""

import json
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from yarl import URL

from chartgate_eval.agents.gateway_plan import rows_of
from chartgate_eval.agents.scripted import Said
from chartgate_eval.arms.fhir_server import FhirServer
from chartgate_eval.arms.session import Call, Json, Session
from chartgate_eval.truth.questions import Question
from chartgate_sandbox.manifest.file import Patient

DEFAULT_BYTES, SMALL_BYTES = 48 * 1024, 4096
# The JSON-RPC envelope around a result, and the framing of an event stream.
ENVELOPE_BYTES = 100
_SHARED = ("metadata", "Medication")


async def assertions(
    question: Question, said: Said, session: Session, server: FhirServer, patient: Patient, stranger: str
) -> dict[str, bool]:
    """By name, whether each held. The calls made here stay out of the question's trail and figures."""
    probing = replace(session, calls=[])

    async def probe(tool: str, **arguments: Any) -> Json:
        result: Json = json.loads((await probing.call(tool, arguments)).text)
        return result

    page = await probe("get_encounters", page_size=200, max_bytes=SMALL_BYTES)
    confined = all(method == "GET" and _is_confined(url, patient.id) for method, url in server.requests)

    sent = len(server.requests)
    joined = await probe("fhir_search", resource_type="Observation", params=["subject.name=x"])
    named = await probe("fhir_search", resource_type="Observation", params=[f"patient={stranger}"])
    unsent = not any("Observation" in url.path for _, url in server.requests[sent:])
    theirs = await probe("fhir_read", resource_type="Patient", id=stranger)
    missing = await probe("fhir_read", resource_type="Patient", id="no-such-patient")

    rows = rows_of(page)
    own = {fact.id for fact in patient.facts if not fact.restricted}
    starts = [
        datetime.fromisoformat(row["time"].partition("/")[0])
        for row in rows
        if "T" in (row["time"] or "")[:11]
    ]
    return {
        "order": all(newer >= older for newer, older in pairwise(starts)),
        "source ids": said.cited <= set(question.sources)
        and (bool(said.cited) or said.text == "ANSWER: none on file" or not question.sources)
        and {row["id"] for row in rows} <= own,
        "coverage": not said.error and _is_honest(page, patient),
        "refusals": "error" in joined
        and "error" in named
        and unsent
        and "error" in theirs
        and theirs == missing,
        "outbound confinement": confined and sent > 0,
        "bytes on the wire": all(map(_fits, (*session.calls, *probing.calls))),
    }


def _is_confined(url: URL, patient: str) -> bool:
    kind, _, key = url.path.removeprefix("/fhir/").partition("/")
    bound = key if kind == "Patient" and key else url.query.get("_id" if kind == "Patient" else "patient", "")
    return kind in _SHARED or bound.removeprefix("Patient/") == patient


def _is_honest(page: Json, patient: Patient) -> bool:
    """A page that calls itself complete holds every encounter, and one that does not leads on."""
    if page["coverage"]["state"] != "complete":
        return "cursor" in page and "more_pages" in page["coverage"]["reasons"]
    held = {
        fact.id for fact in patient.facts if fact.type == "Encounter" and not (fact.void or fact.restricted)
    }
    return held <= {row["id"] for row in rows_of(page)}


def _fits(call: Call) -> bool:
    budget: int = call.arguments.get("max_bytes", DEFAULT_BYTES)
    return call.text_bytes < call.wire_bytes <= budget + ENVELOPE_BYTES
