import json

import pytest
from aiohttp import web

from tests.harness import bundle, code_of, ids, reasons, record
from tests.overview.charts import allergy, coded, condition, drug, lab, notes, pressure, refusing, table


async def test_conditions_not_known_to_have_ended(agent, fhir):
    fhir.add(
        condition("active", "Asthma", "active", onsetDateTime="2020"),
        condition("silent", "Gout"),
        condition("relapse", "Depression", "relapse", onsetDateTime="2021", abatementDateTime="2022"),
        condition("resolved", "Flu", "resolved"),
        condition("abated", "Sprain", abatementDateTime="2019"),
        condition("refuted", "Cancer", "active", "refuted"),
        condition("wrong", "Stroke", None, "entered-in-error"),
        condition("stranger", "Asthma", "active", patient="q"),
    )

    current = await agent.call("get_conditions")

    assert ids(current) == ["relapse", "active", "silent"]
    assert "Left out: 2 ended, 1 refuted, 1 entered-in-error" in notes(current)
    assert current["coverage"]["state"] == "complete"
    assert len(ids(await agent.call("get_conditions", status="ALL"))) == 7
    assert ids(await agent.call("get_conditions", status="Active")) == ["active"]
    assert ids(await agent.call("get_conditions", status="refuted, entered in error")) == ["refuted", "wrong"]
    assert "Did you mean 'active'" in (await agent.call("get_conditions", status="activ"))["error"]["fix"]


async def test_an_empty_list_does_not_hide_what_was_left_out(agent, fhir):
    assert notes(await agent.call("get_conditions")) == "None on file that you may see."
    fhir.add(condition("c", "Flu", "resolved"))
    assert "meets these criteria. Left out: 1 ended" in notes(await agent.call("get_conditions"))


async def test_medications_of_both_types_and_never_one_that_must_not_be_given(agent, fhir):
    fhir.add(
        drug("held", "Warfarin", "on-hold", authoredOn="2024"),
        drug("said", "Aspirin", "unknown", "MedicationStatement", dateAsserted="2023"),
        drug("over", "Iron", "unknown", "MedicationStatement", effectivePeriod={"end": "2020"}),
        drug("stopped", "Heparin", "stopped"),
        drug("never", "Ibuprofen", doNotPerform=True),
    )

    current = await agent.call("get_medications")

    assert [(row["id"], row["type"]) for row in table(current)] == [
        ("held", "MedicationRequest"),
        ("said", "MedicationStatement"),
    ]
    assert "1 do-not-perform" in notes(current)
    assert ids(await agent.call("get_medications", status="active")) == []
    assert ids(await agent.call("get_medications", text="coumadin")) == ["held"]
    (never,) = table(await agent.call("get_medications", status="do-not-perform"))
    assert never["status"].startswith("DO NOT PERFORM")


@pytest.mark.parametrize("obstacle", ["policy", "server"])
async def test_medications_are_partial_without_statements(start, fhir, site, obstacle):
    fhir.add(drug("a", "Warfarin"), drug("b", "Digoxin"), drug("s", "Aspirin", kind="MedicationStatement"))
    if obstacle == "server":
        fhir.script("MedicationStatement", web.Response(status=404))
    agent = await start(
        **{"policy_dir": site(refusing("MedicationStatement"))} if obstacle == "policy" else {}
    )

    pages = await agent.pages(await agent.call("get_medications", page_size=1))

    assert ids(*pages) == ["a", "b"]
    assert reasons(pages[-1]) == ["part_refused" if obstacle == "policy" else "part_failed"]
    assert all("MedicationStatement records may be missing" in notes(page) for page in pages)
    fhir.script("MedicationRequest", web.Response(status=500))
    assert "error" in await agent.call("get_medications")


async def test_a_server_that_fails_midway_gives_a_partial_list(agent, fhir):
    first = bundle(lab("o", "2020", "7.0"), next_link=f"{fhir.url}/Observation?_offset=1")
    fhir.script("Observation", first, web.Response(status=500))

    result = await agent.call("get_observations")

    assert (ids(result), reasons(result)) == (["o"], ["part_failed"])
    assert "newer ones" in notes(result)


@pytest.mark.parametrize(
    ("records", "said"),
    [
        ([], "no current allergy record"),
        ([allergy("a", coded("716186003", "NKA"), "active")], 'Recorded as "no known allergy"'),
        ([allergy("a", "No Known Allergies")], 'Recorded as "no known allergy"'),
        ([allergy("a", coded("1631000175102", "Not on File"), "active", "unconfirmed")], "not asked"),
        ([allergy("a", coded("409137002", "NKDA"), "active")], "Other kinds are unknown"),
        ([allergy("a", "No Known Allergies", None, "entered-in-error")], "no current allergy record"),
        ([allergy("a", "NKA"), allergy("b", "Peanut")], "others name allergies"),
        ([allergy("a", "No known allergies except penicillin")], None),
    ],
)
@pytest.mark.parametrize("tool", ["get_allergies", "get_patient_summary"])
async def test_no_known_allergy_not_asked_and_none_on_file_differ(agent, fhir, tool, records, said):
    fhir.add(*records)

    result = await agent.call(tool)

    assert [
        said in note for note in result.get("notes", ()) if "allergy" in note.lower() or "kind" in note
    ] == ([True] if said else [])


async def test_newest_first_over_all_pages_with_a_cursor(agent, fhir):
    fhir.page_size = 7
    fhir.add(*(lab(f"o{year}", str(year), "7.0") for year in range(1980, 2025)), lab("undated", None, "6"))

    pages = await agent.pages(await agent.call("get_observations", text="a1c"))

    assert ids(*pages) == [*(f"o{year}" for year in range(2024, 1979, -1)), "undated"]
    assert (len(ids(pages[0])), reasons(pages[0]), reasons(pages[-1])) == (10, ["more_pages"], [])
    assert "46 found, newest first; 1 undated come last" in notes(pages[0])
    assert ids(await agent.call("get_observations", since="2022", until="2023")) == ["o2023", "o2022"]


async def test_categories_in_everyday_words(agent, fhir):
    fhir.add(
        lab("a1c", "2024", "7.0"),
        pressure("bp", "2024", "120", "80"),
        record("Encounter", "stay", **{"class": {"code": "IMP"}}),
        record("Encounter", "ed", **{"class": {"code": "EMER"}}),
        record("DiagnosticReport", "panel", code={"text": "CBC"}, category=[coded("LAB")]),
        allergy("nut", "Peanut", category=["food"]),
    )

    assert [row["value"] for row in table(await agent.call("get_observations", category="Vitals"))] == [
        "120/80 mmHg"
    ]
    assert "category=vital-signs" in fhir.asked("Observation")[0]
    assert ids(await agent.call("get_observations", category="labs")) == ["a1c"]
    assert ids(await agent.call("get_observations", category="labs, vital-signs")) == ["a1c", "bp"]
    assert ids(await agent.call("get_encounters", category="inpatient")) == ["stay"]
    assert ids(await agent.call("get_reports", category="laboratory")) == ["panel"]
    assert ids(await agent.call("get_allergies", category="food")) == ["nut"]
    assert "IMP (1), EMER (1)" in notes(await agent.call("get_encounters", category="virtual"))


@pytest.mark.parametrize("tool", ["get_observations", "get_observation_trend", "search_codes"])
async def test_long_names_in_any_script_fit_the_least_budget(agent, fhir, tool):
    fhir.add(
        *(lab(f"o{i}", "2024", "7", code=coded(str(i), f"sugar {i} " + "血糖 " * 15)) for i in range(30))
    )

    assert (await agent.call(tool, text="sugar", max_bytes=4096))["rows"]


async def test_search_codes_counts_each_code_and_suggests_near_ones(agent, fhir):
    fhir.add(
        lab("old", "2020-01-01", "7"),
        lab("new", "2024-01-01", "7"),
        lab("wrong", "2025-01-01", "70", status="entered-in-error"),
        lab("stranger", "2026-01-01", "7", patient="q"),
        pressure("bp", "2023", "120", "80"),
        drug("w", "Warfarin 5 mg"),
    )

    found = await agent.call("search_codes", text="a1c")

    assert found["rows"][0][:6] == ["Observation", "http://loinc.org", "4548-4", "HbA1c", "2", "2024-01-01"]
    assert ids(await agent.call("fhir_result", handle=found["handle"])) == ["new"]
    assert [row["code"] for row in table(await agent.call("search_codes", text="systolic"))] == ["8480-6"]
    assert "Near codes on this chart: Warfarin 5 mg" in notes(
        await agent.call("search_codes", text="warfrin")
    )
    assert code_of(await agent.call("search_codes", text=" ")) == "invalid_argument"


async def test_search_codes_adds_the_servers_codes(agent, fhir):
    fhir.add(lab("o", "2024", "7"))
    offered = [
        {"system": "http://loinc.org", "code": code, "display": "A1c"} for code in ("4548-4", "17856-6")
    ]
    fhir.script(
        "metadata", {"resourceType": "CapabilityStatement", "rest": [{"operation": [{"name": "expand"}]}]}
    )
    fhir.script("ValueSet/$expand", {"resourceType": "ValueSet", "expansion": {"contains": offered}})

    rows = table(await agent.call("search_codes", text="a1c"))

    assert [(row["type"], row["code"], row["count"]) for row in rows] == [
        ("Observation", "4548-4", "1"),
        (None, "17856-6", None),
    ]


async def test_the_nine_tools_are_listed_within_seven_kilobytes(agent):
    tools = [
        t for t in (await agent.client.list_tools()).tools if t.name.startswith(("get_", "search_codes"))
    ]
    listing = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]

    assert len(tools) == 9
    assert len(json.dumps(listing, separators=(",", ":"))) <= 7168
