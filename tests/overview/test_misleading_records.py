"""Records that invite a confident wrong answer from the clinical tools."""

import mcp_types as types
from aiohttp import web

from tests.harness import ids, loinc, observation, reasons, record, ref
from tests.overview.charts import allergy, coded, condition, drug, lab, notes, pressure, table


async def aggregate(agent, resource_type, op, **arguments):
    return await agent.call("fhir_aggregate", resource_type=resource_type, op=op, **arguments)


async def summary_ids(agent, section):
    return [row["id"] for row in table(await agent.call("get_patient_summary")) if row["section"] == section]


async def test_a_grouping_code_does_not_blend_vital_signs(agent, fhir):
    for id_, code, value in (("Pulse", "8867-4", "130"), ("Resp", "9279-1", "16"), ("Pain", "", "3")):
        codings = loinc("8716-3", "Vital signs")["coding"] + (loinc(code)["coding"] if code else [])
        fhir.add(lab(id_, "2024", value, "/min", code={"text": id_, "coding": codings}))
    assert sorted(row["mean"] for row in table(await aggregate(agent, "Observation", "mean"))) == [
        "130",
        "16",
        "3",
    ]
    for tool in ("search_codes", "get_observations"):
        assert [row["code"] for row in table(await agent.call(tool, text="pulse"))] == ["8867-4"]


async def test_a_drug_without_a_name_is_not_ruled_out(agent, fhir):
    fhir.add(drug("a", "Aspirin"))
    assert (
        table(await aggregate(agent, "MedicationRequest", "exists", text="warfarin"))[0]["exists"] == "false"
    )
    fhir.add(record("MedicationRequest", "m", authoredOn="2020", medicationReference=ref("Medication/w")))
    fhir.script("Medication/w", web.Response(status=500))
    for asked in ({"text": "warfarin"}, {"code": "855332"}):
        answer = await aggregate(agent, "MedicationRequest", "exists", **asked)
        assert (answer["rows"], reasons(answer)) == ([], ["unnamed_records"])
        assert reasons(await agent.call("get_medications", **asked)) == ["unnamed_records"]
    assert reasons(await agent.call("get_medications", text="warfarin", since="2021")) == []
    fhir.add(
        record("MedicationAdministration", "g", medicationCodeableConcept=coded("HEPA5I", system="urn:f"))
    )
    assert (await aggregate(agent, "MedicationAdministration", "count", text="heparin"))["rows"] == []
    assert reasons(await aggregate(agent, "MedicationAdministration", "count", code="other")) == []


async def test_naming_a_status_admits_only_that_status(agent, fhir):
    fhir.add(drug("no", "Warfarin", doNotPerform=True), drug("off", "Warfarin", "cancelled"))
    for param, found in (("status=active", None), ("status=cancelled", "off"), ("status:not=stopped", None)):
        assert table(await aggregate(agent, "MedicationRequest", "exists", params=[param]))[0]["ids"] == found


async def test_notes_say_what_words_may_have_missed(agent, fhir):
    fhir.add(drug("e", "Eliquis"), condition("c", "Portal hypertension"), allergy("a", "Cefalexin"))
    assert "not exhaustive" in notes(await agent.call("get_medications", text="anticoagulant"))
    assert "either text or code" in notes(await agent.call("get_medications", text="eliquis", code="1"))
    assert "something else: Portal hypertension" in notes(
        await agent.call("get_conditions", text="hypertension")
    )
    assert "related: Cefalexin" in notes(await agent.call("get_allergies", text="penicillin"))
    assert "related: Cefalexin" in notes(await aggregate(agent, "AllergyIntolerance", "exists", text="pcn"))
    assert set(agent.audit()[-1]["released"]) == {"AllergyIntolerance"}


async def test_records_without_a_category_are_not_lost(agent, fhir):
    fhir.add(allergy("bare", "Penicillin"), allergy("nut", "Peanut", category=["food"]))
    newer = lab("new", "2024", "9")
    del newer["category"]
    fhir.add(lab("old", "2020", "5"), newer)
    assert ids(await agent.call("get_allergies", category="medication")) == ["bare"]
    labs = await agent.call("get_observations", category="labs")
    assert ids(labs) == ["old"] and "1 without a category" in notes(labs)
    assert await summary_ids(agent, "labs") == ["new"]


async def test_a_threshold_that_cannot_be_held_is_not_false(agent, fhir):
    fhir.add(lab("kg", "2020", "80", "kg"))
    assert table(await aggregate(agent, "Observation", "exists", value=">85 kg"))[0]["exists"] == "false"
    text = observation("x", valueString=">90", effectiveDateTime="2024")
    for unclear in (lab("x", "2024", "200", "lb"), lab("x", "2024", "70", "kg", ">"), text):
        fhir.add(unclear)
        answer = await aggregate(agent, "Observation", "exists", value=">85 kg")
        assert (answer["rows"], reasons(answer)) == ([], ["threshold_unsettled"])
    assert "NEWER" in notes(await agent.call("get_observation_trend", text="a1c"))
    fhir.add(lab("kg", "2025", "80", "kg"))
    assert "NEWER" not in notes(await agent.call("get_observation_trend", text="a1c"))


async def test_the_closest_series_comes_first(agent, fhir):
    fhir.add(*(lab(f"u{n}", f"202{n}", "90", code=loinc("2161-8", "Creatinine in Urine")) for n in range(3)))
    fhir.add(lab("s", "2020", "1", code=loinc("2160-0", "Creatinine in Serum")))
    series = (await agent.call("get_observation_trend", text="creatinine"))["series"]
    assert [each["code"] for each in series] == ["2160-0", "2161-8"]


async def test_a_statement_of_no_allergy_is_not_counted(agent, fhir):
    fhir.add(allergy("n", coded("1631000175102", "Not on File")))
    answer = await aggregate(agent, "AllergyIntolerance", "count")
    assert table(answer)[0]["count"] == "0" and "status is unknown" in notes(answer)


async def test_a_component_and_its_lone_results_are_one_series(agent, fhir):
    fhir.add(pressure("b1", "2020", "120", "80"), pressure("b2", "2021", "180", "95"))
    fhir.add(lab("s", "2024", "150", "mmHg", code=loinc("8480-6", "Systolic blood pressure")))
    assert ids(await aggregate(agent, "Observation", "last", text="systolic")) == ["s"]
    assert ids(await aggregate(agent, "Observation", "nth", n=-2, text="systolic")) == ["b2"]


async def test_what_never_happened_is_not_the_latest(agent, fhir):
    fhir.add(lab("real", "2020", "5"), lab("off", "2024", "99", status="cancelled"))
    for status, start in (("finished", "2020-01-01"), ("cancelled", "2021-01-01"), ("planned", "2999-01-01")):
        fhir.add(record("Encounter", status, status=status, period={"start": start}))
    trend = await agent.call("get_observation_trend", text="a1c")
    assert trend["series"][0]["last"]["id"] == "real" and "1 cancelled" in notes(trend)
    assert (await summary_ids(agent, "labs"), await summary_ids(agent, "visits")) == (["real"], ["finished"])
    assert ids(await aggregate(agent, "Encounter", "elapsed")) == ["finished"]
    assert ids(await aggregate(agent, "Encounter", "last", params=["status=planned"])) == ["planned"]


async def test_long_names_in_notes_fit_the_smallest_budget(agent, fhir):
    fhir.add(*(lab(f"o{n}", "2024", "5", code=loinc(f"{n}-1", f"Глюкоза {n} {'ж' * 60}")) for n in range(8)))
    assert (
        table(await aggregate(agent, "Observation", "count", text="глюкоза", max_bytes=4096))[0]["count"]
        == "8"
    )


async def test_an_aggregate_cites_the_medication_behind_a_record(agent, fhir):
    fhir.add({"resourceType": "Medication", "id": "w", "code": {"text": "Warfarin"}})
    fhir.add(record("MedicationRequest", "m", authoredOn="2020", medicationReference=ref("Medication/w")))
    await aggregate(agent, "MedicationRequest", "last")
    assert set(agent.audit()[-1]["released"]) == {"Medication", "MedicationRequest"}


async def test_test_names_complete_from_their_first_letters(agent, fhir):
    fhir.add(pressure("b", "2020", "120", "80"))
    prompt = types.PromptReference(type="ref/prompt", name="lab_trend")
    for typed, count in (("", 3), ("sys", 1), ("sbp", 1), ("blood pr", 3), ("x", 0)):
        completed = await agent.client.complete(prompt, {"name": "test", "value": typed})
        assert len(completed.completion.values) == count, typed


async def test_the_tool_listing_leaves_room_to_grow(start):
    listing = await (await start(access="clinician")).client.list_tools()
    assert len(listing.model_dump_json(by_alias=True, exclude_none=True).encode()) < 15_500
