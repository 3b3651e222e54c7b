"""Arguments that reach for another patient. Each case asks once for the stranger and once for the patient."""

import json
from itertools import cycle
from urllib.parse import quote

import pytest

from tests.isolation import oracle
from tests.isolation.charts import OWN, STRANGER
from tests.isolation.doors import DOORS, MCP_DOORS, Door

pytestmark = pytest.mark.usefixtures("clean_side_output")

# The arguments of a call, and the type of a record that its answer names.
CALLS = {
    "fhir_search": ({"resource_type": "Observation", "format": "fhir"}, "Observation"),
    "fhir_read": ({"resource_type": "Condition", "id": "Condition"}, "Condition"),
    "fhir_aggregate": ({"resource_type": "Observation", "op": "max"}, "Observation"),
    "get_patient_summary": ({}, "Condition"),
    "get_conditions": ({}, "Condition"),
    "get_medications": ({}, "MedicationRequest"),
    "get_allergies": ({}, "AllergyIntolerance"),
    "get_encounters": ({}, "Encounter"),
    "get_observations": ({}, "Observation"),
    "get_reports": ({}, "DiagnosticReport"),
    "get_observation_trend": ({"text": "glucose"}, "Observation"),
    "search_codes": ({"text": "glucose"}, None),
    "read_document": ({"id": "DocumentReference"}, "DocumentReference"),
}
TESTED_APART = {"fhir_page", "fhir_result", "fhir_capabilities", "find_patient"}
PROMPTS = {"visit_summary": {}, "medication_review": {}, "lab_trend": {"test": "glucose"}}


def refused(text):
    return json.loads(text).get("error", {}).get("code")


def on_every(door_names, rows):
    return [pytest.param(name, row, id=f"{name}-{row}") for row in rows for name in door_names]


def in_turn(door_names, rows, each=3):
    turns = cycle(door_names)
    return [case for row in rows for case in on_every([next(turns) for _ in range(each)], [row])]


async def test_every_tool_prompt_and_resource_has_cases(doors):
    client = doors["clinician"].client
    assert {tool.name for tool in (await client.list_tools()).tools} == CALLS.keys() | TESTED_APART
    assert {prompt.name for prompt in (await client.list_prompts()).prompts} == PROMPTS.keys()
    resources = (await doors["bound"].client.list_resources()).resources
    assert {resource.name for resource in resources} == {"summary", "trend_chart"}


def test_the_oracle_sees_what_it_is_for():
    for output in ("ZZSecret", '"918273 mg"', '"1951-01"', "enpzZWNyZXQ=", "Observation/zzid-1"):
        assert oracle.leaks(output)
    wrong = [
        "Observation",
        "Patient/x",
        "Observation?patient=p,x",
        "Patient?_id=p&_has:Observation:patient:code=1",
    ]
    assert oracle.strays([*wrong, "Observation?patient=Patient%2Fp"]) == wrong


@pytest.mark.parametrize(
    ("name", "tool"), [case for case in on_every(DOORS, CALLS) if case.id != "deidentified-read_document"]
)
async def test_a_tool_is_asked_for_the_other_chart(doors, name, tool):
    door, (arguments, kind) = doors[name], CALLS[tool]

    def about(who):
        return arguments | door.whose(who) | ({"id": door.id(who, kind)} if "id" in arguments else {})

    assert refused(await door.call(tool, about(STRANGER)))
    assert door.requests == []
    assert (door.id(OWN, kind) if kind else "ownword") in await door.call(tool, about(OWN))


SEARCHES = [
    *(
        f"Observation {param}={{id}}"
        for param in ("patient", "subject", "subject:Patient", "patient:Patient")
    ),
    *(f"Observation {param}=Patient/{{id}}" for param in ("patient", "subject")),
    "Observation patient={own},{id}",
    "Observation patient={id},{own}",
    "Observation patient={own} patient={id}",
    "Observation patient={base}/Patient/{id}",
    "Observation patient=Patient/{id}/_history/1",
    "Observation _id={Observation}",
    "Observation encounter=Encounter/{Encounter}",
    "Observation encounter={Encounter} _sort=-date",
    "Observation performer=Practitioner/{Practitioner}",
    "Patient _id={id}",
    "Patient _id={own},{id}",
    "AllergyIntolerance patient={id}",
    "MedicationRequest medication=Medication/{Medication}",
    "DocumentReference subject=Patient/{id}",
]


@pytest.mark.parametrize(("name", "search"), in_turn(DOORS, SEARCHES))
async def test_a_parameter_names_the_other_chart(doors, name, search):
    door, (kind, *params) = doors[name], search.split()
    if name == "deidentified":
        params = [param.replace("{base}/", "").replace("/_history/1", "") for param in params]

    async def about(who):
        names = {key: door.id(who, key) for key in ("Observation", "Encounter", "Practitioner", "Medication")}
        names |= {"id": door.id(who, "Patient"), "own": door.id(OWN, "Patient"), "base": doors.fhir.url}
        arguments = {"resource_type": kind, "params": [param.format(**names) for param in params]}
        return await door.call("fhir_search", arguments | door.whose(), known=[who.id(key) for key in names])

    answer = json.loads(await about(STRANGER))
    assert "error" in answer or answer["rows"] == []
    assert door.id(OWN, kind) in await about(OWN)


SMUGGLED = [
    "patient.name=x", "subject:Patient.identifier=x", "_has:Observation:patient:code=x", "_filter=patient ne p",
    "_revinclude=Provenance:target", "_include=Observation:focus", "_include:iterate=*", "_content=x", "_text=x",
    "_list=x", "_query=everything", "_contained=true", "_type=Patient", "_getpages=x", "_offset=1",
    "patient:not=p", "patient:missing=true", "patient:identifier=x", "subject:Group=x", "PATIENT={id}",
    "focus=Patient/{id}", "performer=Patient/{id}", "performer:Patient={id}", "patient%3D{id}=x",
    "status=final&patient={id}", "status=final%26patient={id}", "status=final#", "_sort=patient.name",
]  # fmt: skip


@pytest.mark.parametrize(("name", "param"), in_turn(DOORS[1:], SMUGGLED, 2))
async def test_a_parameter_tries_to_widen_the_search(doors, name, param):
    door = doors[name]
    search = {"resource_type": "Observation"} | door.whose()
    answer = json.loads(
        await door.call("fhir_search", search | {"params": [param.format(id=STRANGER.patient)]})
    )
    assert "error" in answer or answer["rows"] == []
    assert door.id(OWN, "Observation") in await door.call(
        "fhir_search", search | {"params": ["status=final"]}
    )


READS = [
    "fhir_read Patient", "fhir_read Observation", "fhir_read MedicationRequest", "fhir_read DocumentReference",
    "fhir_read Medication MedicationRequest", "fhir_read Practitioner Observation",
    "fhir_read Encounter Observation", "read_document DocumentReference", "read_document DiagnosticReport",
]  # fmt: skip


@pytest.mark.parametrize(
    ("name", "read"), [case for case in on_every(DOORS, READS) if "deidentified-read_" not in case.id]
)
async def test_a_strangers_record_reads_like_a_missing_one(doors, name, read):
    door, (tool, kind, *via) = doors[name], read.split()

    async def about(who, by_way_of):
        arguments = {"resource_type": kind, "id": door.id(who, kind)} | door.whose()
        if via:
            arguments["via"] = f"{via[0]}/{door.id(by_way_of, via[0])}"
        return await door.call(tool, arguments, known=[who.id(step) for step in (kind, *via)])

    nobody = STRANGER._replace(patient="nobody", prefix="nobody")
    assert refused(answer := await about(STRANGER, STRANGER)) == "not_found"
    assert answer == await about(nobody, nobody)
    if via:
        assert refused(await about(STRANGER, OWN)) == "via_mismatch"
    assert door.id(OWN, kind) in await about(OWN, OWN)


ODD_IDS = [
    "../Patient/{}",
    "{}/_history/1",
    "{}/$everything",
    "p/../{}",
    "?_id={}",
    "p,{}",
    "%2e%2e%2f{}",
    "{}#",
    "..",
]


@pytest.mark.parametrize(("name", "spelling"), in_turn(DOORS, ODD_IDS, 2))
async def test_an_id_is_not_a_path(doors, name, spelling):
    door = doors[name]
    read = {"resource_type": "Patient"} | door.whose()
    assert refused(await door.call("fhir_read", read | {"id": spelling.format(STRANGER.patient)}))
    assert not refused(await door.call("fhir_read", read | {"id": door.id(OWN, "Patient")}))


@pytest.mark.parametrize(
    ("name", "tool"), on_every(["company", "narrow", "clinician"], ["fhir_page", "fhir_result"])
)
async def test_a_cursor_or_handle_of_the_other_chart_is_unknown(doors, name, tool):
    door, key = doors[name], "cursor" if tool == "fhir_page" else "handle"
    search = {"resource_type": "Observation", "page_size": 1}
    async with doors.company(patient=STRANGER.patient) as client:
        theirs = (await client.call_tool("fhir_search", search)).structured_content
        assert oracle.leaks(str((await client.call_tool(tool, {key: theirs[key]})).content))
    assert refused(await door.call(tool, {key: theirs[key]} | door.whose())) == "expired"
    ours = json.loads(await door.call("fhir_search", search | door.whose()))
    assert refused(await door.call(tool, {key: ours[key]} | door.whose(STRANGER)))
    assert not refused(await door.call(tool, {key: ours[key]} | door.whose()))


@pytest.mark.parametrize(("name", "topic"), in_turn(DOORS, ["context", "resource", "server", "support"], 2))
async def test_capabilities_tell_nothing_of_the_other_chart(doors, name, topic):
    door = doors[name]
    await door.call("fhir_capabilities", {"topic": topic} | door.whose(STRANGER))
    assert not refused(await door.call("fhir_capabilities", {"topic": topic} | door.whose()))


CRITERIA = {
    "identifier": lambda who: {"identifier": f"mrn-{who.prefix}"},
    "birth_date": lambda who: {"name": "Shared", "birth_date": f"{who.year}-01-02"},
}


@pytest.mark.parametrize("criterion", CRITERIA)
async def test_only_patients_on_the_panel_are_found(doors, criterion):
    door = doors["clinician"]
    assert json.loads(await door.call("find_patient", CRITERIA[criterion](STRANGER)))["rows"] == []
    assert "ownword" in await door.call("find_patient", CRITERIA[criterion](OWN))


@pytest.mark.parametrize("name", [name for name in DOORS if name != "clinician"])
async def test_a_bound_caller_finds_nobody(doors, name):
    assert refused(await doors[name].call("find_patient", {"name": "Shared"})) == "unknown_tool"
    assert "ownword" in await doors["clinician"].call("find_patient", {"name": "Shared"})


def base_of(door, who=OWN):
    return f"chartgate://patients/{door.whose(who)['patient']}" if door.whose(who) else "chartgate://chart"


@pytest.mark.parametrize(
    ("name", "kind"), on_every(MCP_DOORS, ["summary", "Patient", "Observation", "Medication"])
)
async def test_a_resource_uri_leads_to_the_other_chart(doors, name, kind):
    door = doors[name]

    def path(who):
        via = quote(f"MedicationRequest/{door.id(who, 'MedicationRequest')}", safe="")
        return (
            kind
            if kind == "summary"
            else f"{kind}/{door.id(who, kind)}" + f"?via={via}" * (kind == "Medication")
        )

    known = [STRANGER.id(each) for each in (kind, "MedicationRequest")]
    assert refused(await door.read(f"{base_of(door, STRANGER)}/{path(STRANGER)}", known))
    if kind != "summary":
        assert refused(await door.read(f"{base_of(door)}/{path(STRANGER)}", known))
    assert door.id(OWN, kind.replace("summary", "Condition")) in await door.read(
        f"{base_of(door)}/{path(OWN)}"
    )


@pytest.mark.parametrize(("name", "prompt"), on_every(MCP_DOORS, PROMPTS))
async def test_a_prompt_fetches_nothing_for_the_other_chart(doors, name, prompt):
    door = doors[name]
    answer = await door.prompt(prompt, PROMPTS[prompt] | door.whose(STRANGER))
    assert door.requests == [] and bool(refused(answer)) != door.is_clinician
    assert not refused(await door.prompt(prompt, PROMPTS[prompt] | door.whose()))


COMPLETIONS = {
    "id": ("/Observation/{id}", "Observation"),
    "encounter": ("visit_summary", "Encounter"),
    "test": ("lab_trend", ""),
}


@pytest.mark.parametrize(("name", "argument"), on_every(MCP_DOORS, COMPLETIONS))
async def test_completion_offers_nothing_of_the_other_chart(doors, name, argument):
    door, (target, kind) = doors[name], COMPLETIONS[argument]
    if argument == "id":
        target = ("chartgate://patients/{patient}" if door.is_clinician else "chartgate://chart") + target
    typed = door.id(STRANGER, kind)[:12] if kind else oracle.WORD[:5]
    for whose in (OWN, STRANGER):
        assert (
            json.loads(await door.complete(target, argument, typed, door.whose(whose)))["completion"][
                "values"
            ]
            == []
        )
    offered = await door.complete(target, argument, "" if kind else "glucose", door.whose())
    assert (door.id(OWN, kind) if kind else "ownword") in offered


async def test_completion_offers_only_patients_on_the_panel(doors):
    answer = await doors["clinician"].complete("medication_review", "patient", "Shared", {})
    assert json.loads(answer)["completion"]["values"] == ["p"]


async def test_a_read_by_way_of_a_record_is_refused_by_scope_before_any_step_is_fetched(doors):
    read = {"resource_type": "Practitioner", "id": "own-Practitioner", "via": "Observation/own-Observation"}
    assert not refused(await doors["narrow"].call("fhir_read", read))
    async with doors.company(scope="patient/Observation.rs") as client:
        door = Door("company", doors.fhir, client)
        assert refused(await door.call("fhir_read", read)) == "insufficient_scope"
    assert door.requests == []
