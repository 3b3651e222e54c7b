import pytest

from tests.harness import bundle, code_of, ids, labelled, loinc, observation, quantity, reasons, record, ref

NOW = "2024-06-15T12:00:00Z"


@pytest.fixture
async def ask(start):
    agent = await start(now=NOW)

    async def ask(op, resource_type="Observation", **arguments):
        return await agent.call("fhir_aggregate", resource_type=resource_type, op=op, **arguments)

    ask.agent = agent
    return ask


def result(id_, day, spelling, unit="%", comparator=None, **elements):
    value = quantity(spelling, unit, **({"comparator": comparator} if comparator else {}))
    return observation(id_, valueQuantity=value, **({"effectiveDateTime": day} if day else {}), **elements)


def cells(answer, *names):
    return [tuple(row[answer["columns"].index(name)] for name in names) for row in answer["rows"]]


def notes(answer):
    return " ".join(answer["notes"])


@pytest.fixture
def a1c(fhir):
    fhir.page_size = 2
    fhir.add(
        result("b", "2024-02-01", "8.10"),
        result("a", "2023-01-01", "7.0"),
        result("c", "2024-03-01", "7.1"),
        result("molar", "2022-01-01", "53", "mmol/mol"),
        result("limit", "2022-06-01", "4", comparator="<"),
        result("void", "2024-05-01", "70", status="entered-in-error"),
        result("hidden", "2024-05-02", "99", meta=labelled("R")),
        result("stranger", "2024-05-03", "99", patient="q"),
        result("sugar", "2021-01-01", "100", "mg/dL", code=loinc("2339-0", "Glucose")),
    )


@pytest.mark.parametrize(
    ("op", "more", "columns", "expected"),
    [
        ("count", {}, ["count"], [("5",)]),
        ("count", {"since": "this year"}, ["count"], [("2",)]),
        ("count", {"value": ">7"}, ["unit", "count"], [("%", "2"), ("mmol/mol", "1")]),
        ("count", {"value": ">=7, <8 %", "since": "2023"}, ["count"], [("2",)]),
        ("count", {"value": "<5"}, ["ids"], [("limit",)]),
        ("count", {"group_by": "year"}, ["period", "count"], [("2022", "2"), ("2023", "1"), ("2024", "2")]),
        ("count_distinct", {"text": ""}, ["count_distinct"], [("2",)]),
        ("exists", {"until": "2020"}, ["exists"], [("false",)]),
        ("first", {}, ["id", "value"], [("molar", "53 mmol/mol")]),
        ("last", {}, ["id"], [("c",)]),
        ("nth", {"n": -2}, ["id", "value"], [("b", "8.10 %")]),
        ("nth", {"n": 9}, ["id"], []),
        ("min", {}, ["min", "unit"], [("<4", "%"), ("53", "mmol/mol")]),
        ("max", {"since": "2023"}, ["max", "time"], [("8.10", "2024-02-01")]),
        ("mean", {}, ["mean", "unit", "count"], [("7.40", "%", "3"), ("53", "mmol/mol", "1")]),
        ("sum", {"since": "2023"}, ["sum"], [("22.20",)]),
        ("change", {}, ["change"], [("0.1",), (None,)]),
        ("change", {"since": "2023", "n": -2, "to": -1}, ["change", "ids"], [("-1.00", "b c")]),
        ("elapsed", {}, ["id", "days"], [("c", "106.5")]),
    ],
)
async def test_each_operation_covers_all_pages(a1c, ask, op, more, columns, expected):
    answer = await ask(op, **{"text": "a1c"} | more)
    assert cells(answer, *columns) == expected
    assert answer["coverage"]["state"] == "complete"


async def test_a_mean_says_what_it_left_out_and_keeps_what_it_used(a1c, ask):
    answer = await ask("mean", code="4548-4")
    assert "1 entered-in-error" in notes(answer) and "1 with a comparator" in notes(answer)
    used = await ask.agent.call("fhir_result", handle=answer["handle"], action="page")
    assert ids(used) == ["c", "b", "a", "molar"]


async def test_no_match_offers_near_codes_of_allowed_records_only(a1c, fhir, ask):
    fhir.add(observation("secret", code=loinc("1-1", "Glucose secret"), meta=labelled("R")))
    answer = await ask("count", text="glucoze")
    assert "None on file that you may see" in notes(answer) and "2339-0 Glucose" in notes(answer)
    assert "secret" not in notes(answer)


async def test_components_have_their_own_rows(fhir, ask):
    parts = [("8480-6", "Systolic", "120"), ("8462-4", "Diastolic", "80")]
    components = [{"code": loinc(c, name), "valueQuantity": quantity(v, "mmHg")} for c, name, v in parts]
    fhir.add(observation("bp", code=loinc("55284-4", "Systolic and diastolic"), component=components))
    assert sorted(cells(await ask("max", text="BP"), "max")) == [("120",), ("80",)]
    assert cells(await ask("max", text="systolic"), "max") == [("120",)]


async def test_ties_and_undated_records_are_reported(fhir, ask):
    fhir.add(result("x", "2024-01-01T10:00:00Z", "1"), result("y", "2024-01-01T05:00:00-05:00", "2"))
    fhir.add(result("z", None, "3"), result("before", "2024-01-01T11:00:00+02:00", "4"))
    answer = await ask("last")
    assert sorted(ids(answer)) == ["x", "y"]
    assert "2 records tie" in notes(answer) and "1 undated" in notes(answer)
    assert "1 undated" in notes(await ask("count", since="2020"))


async def test_doses_by_route_and_exact_name(fhir, ask):
    def given(id_, name, route, dose, status="completed"):
        dosage = {"route": {"coding": [{"code": route}]}, "dose": quantity(dose, "mg")}
        drug = {"medicationCodeableConcept": {"text": name}}
        return record("MedicationAdministration", id_, status=status, dosage=dosage, **drug)

    fhir.add(given("a", "Morphine", "PO", "0.1"), given("b", "MORPHINE", "PO", "0.2"))
    fhir.add(given("c", "Morphine", "IV", "4"), given("d", "Morphine ER", "PO", "15"))
    fhir.add(given("e", "Morphine", "PO", "9", "not-done"))
    answer = await ask("sum", "MedicationAdministration", text='"morphine"', route="oral")
    assert cells(answer, "sum") == [("0.3",)]
    assert "left out: Morphine ER" in notes(answer) and "1 not-done" in notes(answer)


@pytest.mark.parametrize(
    ("encounter", "expected"),
    [("first", "er"), ("first inpatient", "icu stay timed"), ("Encounter/icu", "icu timed"), ("current", "open"),
     ("last IMP", "open"), ("last virtual", ""), ("nope", "")],
)  # fmt: skip
async def test_an_encounter_includes_its_parts(fhir, ask, encounter, expected):
    for id_, kind, start, end, more in [
        ("er", "EMER", "2020-01-01", "2020-01-01", {}),
        ("stay", "IMP", "2021-01-01T00:00:00Z", "2021-01-04T12:00:00Z", {}),
        ("icu", "ACUTE", "2021-01-02", "2021-01-03", {"partOf": ref("Encounter/stay")}),
        ("open", "IMP", "2024-06-14", None, {"status": "in-progress"}),
        ("plan", "IMP", "2024-09-01", None, {"status": "planned"}),
    ]:
        period = {"start": start} | ({"end": end} if end else {})
        fhir.add(record("Encounter", id_, period=period, **{"class": {"code": kind}}, **more))
        fhir.add(observation(id_, encounter=ref(f"Encounter/{id_}")))
    fhir.add(result("timed", "2021-01-03T08:00:00Z", "1"))
    [(found,)] = cells(await ask("count", encounter=encounter), "ids")
    assert sorted((found or "").split()) == expected.split()
    stays = await ask("duration", "Encounter", params=["class=IMP", "status:not=planned"])
    assert cells(stays, "id", "days", "hours") == [("open", None, None), ("stay", "3.5", "84")]


async def test_an_unfinished_scan_is_no_answer(a1c, fhir, start, ask):
    limited = await start(max_requests=2)
    assert (
        code_of(await limited.call("fhir_aggregate", resource_type="Observation", op="count"))
        == "not_finished"
    )
    fhir.script("Observation", bundle(total=5))
    answer = await ask("exists")
    assert answer["rows"] == [] and reasons(answer) == ["server_incomplete"]


async def test_rows_that_do_not_fit_make_it_partial(fhir, ask):
    fhir.add(*(result(f"o{year}", str(year), "1") for year in range(1800, 2000)))
    answer = await ask("mean", group_by="year", max_bytes=4096)
    assert answer["rows"] and reasons(answer) == ["too_many_rows"]


@pytest.mark.parametrize(
    "arguments",
    [{"op": "nth"}, {"n": 2}, {"to": 2}, {"route": "iv"}, {"value": "high"}, {"value": ">1,000"}, {"text": "?"},
     {"since": "01/02/2024"}, {"dated_by": "code"}, {"encounter": "my stay"}, {"params": ["_count=1"]},
     {"op": "mean", "resource_type": "Condition"}],
)  # fmt: skip
async def test_an_argument_is_never_ignored(fhir, ask, arguments):
    assert code_of(await ask(**{"op": "count"} | arguments)) in ("invalid_argument", "invalid_param")
    assert not fhir.asked("Observation")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_progress_counts_allowed_records(a1c, start, mode):
    agent, told = await start(mode), []

    async def on_progress(progress, total, message):
        told.append(progress)

    arguments = {"resource_type": "Observation", "op": "count"}
    await agent.client.call_tool("fhir_aggregate", arguments, progress_callback=on_progress)
    assert told == [2, 4, 6, 7]
