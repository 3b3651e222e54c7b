"""No reply of any tool exceeds its budget, counted on the whole JSON-RPC message as it arrives."""

import base64
import json
from contextlib import AsyncExitStack

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from chartgate.tools.catalog import TOOLS
from tests.faults.process import HANDSHAKE, MODERN, http_wire, stdio_wire, text_of
from tests.harness import code_of, loinc, observation, quantity, record
from tests.properties.seeded import seeded

# Each of these grows in another way when it is escaped once or twice.
TEXTS = st.builds(
    lambda piece, times: piece * times,
    st.text('a "\\\n\x01\x7fé€\u2028😀', min_size=1, max_size=4),
    st.sampled_from([1, 20, 100, 600]),
)
OBSERVATIONS = {"resource_type": "Observation"}
CALLS = [
    ("fhir_search", OBSERVATIONS | {"page_size": 2}),
    ("fhir_page", {"cursor": None}),
    ("fhir_result", {"handle": None, "action": "inspect"}),
    ("fhir_result", {"handle": None, "format": "fhir"}),
    ("fhir_search", OBSERVATIONS),
    ("fhir_search", OBSERVATIONS | {"format": "fhir"}),
    ("fhir_read", OBSERVATIONS | {"id": "o0"}),
    ("fhir_capabilities", OBSERVATIONS | {"topic": "schema"}),
    ("fhir_aggregate", OBSERVATIONS | {"op": "last", "group_by": "code"}),
    ("get_observation_trend", {"code": "1-0"}),
    ("search_codes", {"text": "sugar"}),
    ("read_document", {"id": "note"}),
    ("find_patient", {"name": "Ada Marsh", "birth_date": "1970-01-02"}),
]
CALLS += [(name, {}) for name in TOOLS if name not in dict(CALLS)]


def chart(text):
    name = {"family": "Marsh", "given": ["Ada", text]}
    yield {"resourceType": "Patient", "id": "p", "name": [name], "birthDate": "1970-01-02"}
    attachment = {
        "contentType": "text/plain",
        "data": base64.b64encode(text.encode() * 9).decode(),
        "title": text,
    }
    yield record(
        "DocumentReference", "note", status="current", description=text, content=[{"attachment": attachment}]
    )
    for i in range(12):
        code, day = loinc(f"1-{i % 3}", f"sugar {i} {text}"), f"2024-01-{i + 1:02}"
        yield observation(
            f"o{i}", code=code, effectiveDateTime=day, valueQuantity=quantity("7.0", f"{i % 2}{text}")
        )
        yield record("Condition", f"c{i}", code=code)
        yield record("AllergyIntolerance", f"a{i}", code=code, reaction=[{"manifestation": [code]}])
        yield record("Encounter", f"e{i}", status="finished", type=[code], period={"start": day})
        yield record("DiagnosticReport", f"r{i}", status="final", code=code, conclusion=text)
        yield record(
            "MedicationRequest",
            f"m{i}",
            status="active",
            medicationCodeableConcept=code,
            dosageInstruction=[{"text": text}],
        )


@pytest.fixture
async def wires(start, settings):
    agent = await start(access="clinician")
    async with AsyncExitStack() as stack:
        yield {
            "http": await stack.enter_async_context(http_wire(agent.url, MODERN)),
            "http, handshake": await stack.enter_async_context(http_wire(agent.url, HANDSHAKE)),
            "stdio": await stack.enter_async_context(stdio_wire(settings(access="clinician"))),
        }


@seeded(3)
@given(
    text=TEXTS,
    budget=st.integers(4096, 6000) | st.integers(4096, 60_000),
    transport=st.sampled_from(["http", "http, handshake", "stdio"]),
)
@example(text='"\\' * 20, budget=4096, transport="stdio")
@example(text="😀\x01" * 100, budget=4096, transport="http")
@example(text="a" * 30, budget=4096, transport="http, handshake")
async def test_no_reply_exceeds_its_budget(wires, fhir, text, budget, transport):
    fhir.add(*chart(text))
    wire, last = wires[transport], {}
    for tool, arguments in CALLS:
        if any(value is None and name not in last for name, value in arguments.items()):
            continue
        given = {name: last[name] if value is None else value for name, value in arguments.items()}
        patient = {"patient": "p"} if TOOLS[tool].needs_patient else {}
        reply = await wire.call(tool, **given, **patient, max_bytes=budget)
        body = json.loads(text_of(reply))
        assert len(reply) <= budget, tool
        # A single row of escaped text can outgrow a small budget. A row of letters cannot.
        assert code_of(body) in (None, *["over_budget"] * (set(text) != {"a"})), tool
        last = body | last

    for tool, arguments in (
        ("fhir_search", {"resource_type": f"x{text}"}),
        ("fhir_read", {text: text}),
        ("get_conditions", {"since": f"x{text}"}),
    ):
        refusal = await wire.call(tool, **arguments, patient="p", max_bytes=4096)
        assert len(refusal) <= 4096 and "error" in json.loads(text_of(refusal))
