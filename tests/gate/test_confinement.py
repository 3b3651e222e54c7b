"""Nothing of another patient comes out, and nothing betrays that it exists."""

import pytest
from aiohttp import web

from tests.harness import bundle, code_of, ids, labelled, observation, reasons, record, ref


async def test_rows_of_strangers_are_withheld_and_audited(agent, fhir):
    fhir.add(record("Condition", "own"), record("Condition", "theirs", "q"))

    result = await agent.search("Condition")

    assert ids(result) == ["own"]
    assert result["coverage"]["state"] == "complete"
    (entry,) = agent.audit()
    assert entry["withheld"] == {"Condition": {"other_patient": 1}}
    assert entry["released"] == {"Condition": [agent.gateway.audit.digest("Condition/own")]}


async def test_performer_is_not_subject(agent, fhir):
    fhir.add(observation("theirs", "q", performer=[ref("Patient/p")]), observation("own"))
    assert ids(await agent.search("Observation")) == ["own"]


async def test_included_records_are_not_released(agent, fhir):
    page = bundle(observation("own"), observation("theirs", "q"), record("Encounter", "e", "q"))
    for entry in page["entry"][1:]:
        entry["search"] = {"mode": "include"}
    fhir.script("Observation", page)

    assert ids(await agent.search("Observation")) == ["own"]
    assert agent.audit()[0]["withheld"].keys() == {"Observation", "Encounter"}


async def test_hidden_records_all_read_like_missing_ones(agent, fhir):
    fhir.add(observation("own"), observation("theirs", "q"), observation("secret", meta=labelled("R")))
    fhir.script("Observation/deleted", web.Response(status=410))
    fhir.script("Observation/forbidden", web.Response(status=403))

    missing = await agent.read("Observation", "missing")

    assert code_of(missing) == "not_found"
    for id_ in ("theirs", "secret", "deleted", "forbidden"):
        assert await agent.read("Observation", id_) == missing
    assert await agent.read("Patient", "q") == missing
    assert fhir.asked("Patient/q") == []
    assert [entry["outcome"] for entry in agent.audit()[1:3]] == ["other_patient", "security_label"]
    assert ids(await agent.read("Observation", "own"), await agent.read("Patient", "p")) == ["own", "p"]


async def test_read_answered_with_another_record_fails(agent, fhir):
    fhir.script("Observation/a", observation("b"))
    assert code_of(await agent.read("Observation", "a")) == "server_reply_invalid"


@pytest.mark.parametrize(("label", "shown"), [("R", []), ("V", []), ("N", ["o"])])
async def test_security_labels(agent, fhir, label, shown):
    fhir.add(
        observation("o", meta=labelled(label)),
        record("DocumentReference", "o", securityLabel=[{"coding": labelled(label)["security"]}]),
        record("Composition", "o", confidentiality=label),
    )
    for kind in ("Observation", "DocumentReference", "Composition"):
        result = await agent.search(kind)
        assert (ids(result), reasons(result)) == (shown, [])


async def test_subject_may_be_spelt_otherwise(start, fhir):
    agent = await start(fhir_aliases=("http://hapi.internal/fhir",))
    spellings = [f"{fhir.url}/Patient/p", "Patient/p/_history/2", "http://hapi.internal:80/fhir/Patient/p"]
    fhir.add(*(observation(f"o{i}", subject=ref(text)) for i, text in enumerate(spellings)))

    result = await agent.search("Observation", format="fhir")

    assert [found["subject"]["reference"] for found in result["records"]] == spellings


@pytest.mark.parametrize(
    "subject",
    [
        None,
        "Patient/p",
        {"display": "Pat"},
        {"identifier": {"value": "p"}},
        ref("#p"),
        ref("urn:uuid:p"),
        ref("https://elsewhere.example/fhir/Patient/p"),
        [ref("Patient/p"), ref("Patient/q")],
    ],
)
async def test_unverifiable_subject_is_withheld_and_said(agent, fhir, subject):
    fhir.add(observation("own"), observation("unclear", subject=subject))
    result = await agent.search("Observation")
    assert (ids(result), reasons(result)) == (["own"], ["subject_unverified"])


@pytest.mark.parametrize(
    ("param", "code"),
    [
        ("_include=Observation:performer", "param_not_listed"),
        ("_revinclude:iterate=Provenance:target", "param_not_listed"),
        ("_has:Observation:patient:code=x", "param_not_listed"),
        ("subject.name=x", "param_not_listed"),
        ("_content=hiv", "param_not_listed"),
        ("_summary=count", "param_not_listed"),
        ("_sort=subject.name", "param_not_listed"),
        ("subject:Patient.name=x", "modifier_not_listed"),
        ("code:in=http://example.org/vs", "modifier_not_listed"),
        ("patient=q", "other_patient"),
        ("code=a&patient=q", "other_patient"),
        ("subject=Patient/p,Patient/q", "other_patient"),
        ("performer:Patient=q", "other_patient"),
        ("performer=https://elsewhere.example/Patient/p", "other_patient"),
        ("code=", "invalid_param"),
        ("code=a,,b", "invalid_param"),
        ("_count=0", "invalid_param"),
    ],
)
async def test_refused_search_never_reaches_the_server(agent, fhir, param, code):
    fhir.add(observation("own"))

    assert code_of(await agent.search("Observation", "code=4548-4", param)) == code
    assert fhir.requests == []
    assert ids(await agent.search("Observation", "code=4548-4", "patient=p", "subject=Patient/p")) == ["own"]


async def test_misspelt_names_get_the_nearest(agent):
    assert "'code'" in (await agent.search("Observation", "cod=x"))["error"]["fix"]
    assert "'Observation'" in (await agent.search("Observations"))["error"]["fix"]
    assert "onset-date" in (await agent.search("Condition", "_sort=-date"))["error"]["fix"]


@pytest.mark.parametrize("kind", ["Binary", "Group", "Provenance", "Bundle", "Person"])
async def test_types_without_a_subject_are_refused(agent, fhir, kind):
    assert code_of(await agent.search(kind)) == code_of(await agent.read(kind, "1")) == "type_not_allowed"
    assert fhir.requests == []


async def test_values_stay_values_in_the_request(agent, fhir):
    await agent.search("Observation", "code=a&b#x y")
    assert fhir.requests[0] == "Observation?patient=p&code=a%26b%23x%20y&_count=51"
    for id_ in ("..", "a/../../Patient/q", "a?b", "$everything"):
        assert code_of(await agent.read("Observation", id_)) == "invalid_argument"


@pytest.mark.parametrize("params", [(), ("_sort=_id",)])
async def test_hidden_records_leave_no_trace_in_paging(start, fhir, params):
    async def replies():
        agent = await start()
        pages = await agent.pages(await agent.search("Observation", *params, page_size=2))
        pages += [await agent.call("fhir_result", handle=page["handle"]) for page in pages]
        return [(page["rows"], page["coverage"], page.get("notes"), "cursor" in page) for page in pages]

    fhir.page_size = 3
    fhir.add(*(observation(f"o{i}") for i in range(4)))
    alone = await replies()
    for i in range(4):
        del fhir.records[f"Observation/o{i}"]
        fhir.add(observation(f"o{i}"), observation(f"q{i}", "q"), observation(f"r{i}", meta=labelled("R")))

    assert await replies() == alone
    assert [len(rows) for rows, *_ in alone] == [2, 2, 2, 2]


async def test_clinician_names_one_patient_in_each_call(start, fhir):
    fhir.add(observation("p1"), observation("p2"), observation("q1", "q"))
    agent = await start(access="clinician")

    assert code_of(await agent.search("Observation")) == "invalid_argument"
    assert ids(await agent.search("Observation", patient="q")) == ["q1"]
    first = await agent.search("Observation", patient="p", page_size=1)
    assert code_of(await agent.call("fhir_page", cursor=first["cursor"], patient="q")) == "expired"
    assert ids(await agent.call("fhir_page", cursor=first["cursor"], patient="p")) == ["p2"]


async def test_bound_patient_is_no_argument(agent):
    assert all(
        "patient" not in tool.input_schema["properties"] for tool in (await agent.client.list_tools()).tools
    )
    assert code_of(await agent.search("Observation", patient="q")) == "invalid_argument"
