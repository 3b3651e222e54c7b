"""Slips in a call, and odd records, must not end in a confident wrong answer."""

import pytest
from aiohttp import web

from chartgate.fhir import exact_json
from tests.harness import (
    bundle,
    code_of,
    fhir_response,
    ids,
    labelled,
    loinc,
    observation,
    quantity,
    reasons,
    record,
)


@pytest.mark.parametrize(
    "param",
    [
        "code=4548-4&date=ge2024",
        "code=http%3A%2F%2Floinc.org%7C4548-4",
        'code="4548-4"',
        "status=Final",
        "_id=Observation/a",
    ],
)
async def test_plain_slip_is_read_as_meant(agent, fhir, param):
    fhir.add(observation("a", effectiveDateTime="2024"), observation("b", code=loinc("1"), status="amended"))
    assert ids(await agent.search("Observation", param, "_sort:desc=date")) == ["a"]


@pytest.mark.parametrize(
    ("kind", "params", "advice"),
    [
        ("Observation", ["code=4548-4,date=ge2024"], "item of params"),
        ("Observation", ["status=finall"], "'final'"),
        ("Observation", ["code=loinc|4548-4"], "URI"),
        ("Observation", ["code=" + "a," * 300 + "a"] * 2, "fewer"),
        ("MedicationRequest", ["_sort=-date"], "authoredon"),
    ],
)
async def test_other_slip_is_refused(agent, kind, params, advice):
    assert advice in (await agent.search(kind, *params))["error"]["fix"]


async def test_unreadable_date_is_said(agent, fhir):
    fhir.add(observation("a", effectiveDateTime="2024-03-15"), observation("b", effectiveDateTime="20240315"))
    result = await agent.search("Observation", "date=ge2024")
    assert (ids(result), reasons(result)) == (["a"], ["unreadable_date"])
    assert reasons(await agent.search("Observation", "date=ge2024", "_id=a")) == []


async def test_hidden_record_without_an_id_leaves_no_trace(agent, fhir):
    fhir.script("Observation", bundle(observation(None, "q"), observation(None, meta=labelled("R")), total=2))
    assert reasons(await agent.search("Observation")) == []


@pytest.mark.parametrize("system", [None, "https://terminology.hl7.org/CodeSystem/v3-Confidentiality"])
async def test_label_in_another_spelling_still_withholds(agent, fhir, system):
    fhir.add(*(observation(code, meta={"security": [{"system": system, "code": code}]}) for code in "RN"))
    assert ids(await agent.search("Observation")) == ["N"]


async def test_half_an_emoji_does_not_sink_the_page(agent, fhir):
    body = exact_json.dumps(bundle(observation("a", valueString="TEXT")))
    fhir.script("Observation", web.Response(body=body.replace(b"TEXT", rb"\ud83d\ude00 \\ud83d \ud83d")))
    assert (await agent.search("Observation"))["rows"][0][4] == "😀 \\ud83d \ufffd"


async def test_inline_attachments_do_not_break_a_search(start, fhir):
    agent = await start(max_response_bytes=2**20, retention_bytes=2**20)
    content = [{"attachment": {"contentType": "text/plain", "data": "A" * 100_000}}]
    notes = [record("DocumentReference", f"d{i:02}", content=content) for i in range(30)]

    async def paged(request):
        start, count = int(request.query.get("_offset", 0)), int(request.query["_count"])
        link = f"DocumentReference?_count={count}&_offset={start + count}" if start + count < 30 else None
        return fhir_response(bundle(*notes[start : start + count], next_link=link))

    fhir.script("DocumentReference", paged)
    result = await agent.search("DocumentReference", "_sort=-_id")
    again = await agent.call("fhir_result", handle=result["handle"])

    assert (len(ids(result)), reasons(result)) == (30, [])
    assert again["removed"]["d00"] == {"attachment": ["content[0].attachment.data"]}


async def test_fields_of_one_list_stay_in_step(agent, fhir):
    fhir.add(
        observation(
            "o", component=[{"code": {"text": "a"}}, {"code": {"text": "b"}, "valueQuantity": quantity("80")}]
        )
    )
    result = await agent.search("Observation", fields=["component.code.text", "component.value.value"])
    assert result["rows"][0][1:3] == ['["a","b"]', "[null,80]"]


async def test_outlined_record_is_whole_under_a_larger_budget(agent, fhir):
    fhir.add(observation("o", vendorThing="x" * 5000))
    handle = (await agent.read("Observation", "o", max_bytes=4096))["handle"]
    result = await agent.call("fhir_result", handle=handle, action="project", fields=["vendorThing"])
    assert (code_of(result), reasons(result)) == (None, [])
