import asyncio

import pytest
from aiohttp import web

from chartgate.clinical.demographics import age
from tests.harness import code_of, ids, reasons, record
from tests.overview.charts import allergy, coded, condition, drug, lab, notes, pressure, refusing, table


def section(result, name):
    return [row["id"] for row in table(result) if row["section"] == name]


@pytest.fixture
def chart(fhir):
    fhir.add(
        {"resourceType": "Patient", "id": "p", "birthDate": "1970-06-15", "name": [{"text": "Ann Lee"}]},
        allergy("nut", "Peanut", "active"),
        condition("asthma", "Asthma", "active"),
        condition("flu", "Flu", "resolved"),
        drug("w1", "Warfarin", authoredOn="2023"),
        drug("w2", "Warfarin", authoredOn="2024"),
        drug("never", "Ibuprofen", doNotPerform=True),
        lab("old", "2023", "8.0"),
        lab("new", "2024", "7.0"),
        lab("wrong", "2025", "70", status="entered-in-error"),
        pressure("bp", "2024-03-15T23:30:00-05:00", "120", "80"),
        record("Encounter", "visit", status="finished", period={"start": "2024"}),
        record("Immunization", "shot", status="completed", vaccineCode=coded("140", "Flu vaccine")),
    )


async def test_summary_holds_the_current_and_the_latest(start, chart):
    agent = await start(now="2025-06-14")

    result = await agent.call("get_patient_summary")

    assert result["patient"] == {"name": "Ann Lee", "born": "1970-06-15", "age": "54 years"}
    shown = ["nut", "w2", "asthma", "bp", "new", "visit", "shot"]
    assert [row["id"] for row in table(result)] == shown
    assert ["vitals", "bp", "2024-03-15", "Blood pressure panel", "120/80 mmHg", "final"] in result["rows"]
    assert result["sections"]["problems"] == {"state": "complete", "left_out": {"ended": 1}}
    assert "NOT to give" in notes(result)
    assert result["coverage"]["state"] == "complete"
    assert sum(map(len, agent.audit()[-1]["released"].values())) == len(shown) + 1
    assert ids(await agent.call("fhir_result", handle=result["handle"])) == shown


async def test_refused_failing_and_slow_sections_spare_the_rest(start, chart, fhir, site):
    async def hang(request):
        await asyncio.Event().wait()

    fhir.script("Immunization", web.Response(status=500))
    fhir.script("Encounter", hang)
    agent = await start(policy_dir=site(refusing("AllergyIntolerance", "Patient")), timeout_s=3)

    result = await agent.call("get_patient_summary")

    unavailable = {
        name: s["reasons"] for name, s in result["sections"].items() if s["state"] == "unavailable"
    }
    assert unavailable == {"allergies": ["closed"], "visits": ["timeout"], "immunizations": ["server_error"]}
    assert result["patient"] == {"unavailable": "closed"}
    assert set(reasons(result)) == {"part_refused", "part_failed"}
    assert "None found" not in notes(result)
    assert ids(await agent.call("fhir_result", handle=result["handle"])) == ["w2", "asthma", "bp", "new"]


async def test_no_policy_decision_fails_the_whole_summary(start, chart, site):
    """Two values for one rule are an evaluation error, here for one section alone."""
    rules = (
        'clash := 1\nclash := 2 if input.query.type == "Immunization"\ndeny_query contains "x" if clash == 3'
    )
    agent = await start(policy_dir=site(rules))

    assert code_of(await agent.call("get_patient_summary")) == "policy_unavailable"
    assert ids(await agent.call("get_allergies")) == ["nut"]


async def test_an_unknown_patient_has_no_summary(start):
    assert code_of(await (await start(patient="nobody")).call("get_patient_summary")) == "not_found"


@pytest.mark.parametrize("max_bytes", [4096, 10_000, 262_144])
@pytest.mark.parametrize("allergies", [3, 200])
async def test_a_huge_chart_fits_and_every_cut_is_counted(agent, chart, fhir, max_bytes, allergies):
    fhir.add({"resourceType": "Patient", "id": "p", "name": [{"text": "名" * 500}], "birthDate": "1970"})
    fhir.records["Patient/p"]["link"] = [{"type": "replaces", "other": {"reference": "Patient/q"}}]
    fhir.script("MedicationStatement", web.Response(status=404))
    for i in range(200):
        fhir.add(drug(f"d{i}", f"Médicament {i}"), condition(f"c{i}", f"Problem {i}"))
        fhir.add(lab(f"l{i}", "2024", "1", code=coded(str(i))), allergy(f"a{i % allergies}", f"Food {i}"))

    result = await agent.call("get_patient_summary", max_bytes=max_bytes)

    assert len(agent.text.encode()) <= 8000
    for name, total in {"allergies": allergies + 1, "medications": 201, "problems": 201, "labs": 201}.items():
        cut = result["sections"][name].get("cut", 0)
        assert len(section(result, name)) + cut == total
        assert (f"{cut} more {name}" in notes(result)) == (cut > 0 and name != "labs")
    assert not (result["sections"]["allergies"].get("cut") and section(result, "medications"))
    assert section(result, "allergies")
    assert "rows_cut" in reasons(result)


@pytest.mark.parametrize(
    ("death", "expected"),
    [
        ({"deceasedDateTime": "2020-06-14"}, {"deceased": "2020-06-14", "age_at_death": "49 years"}),
        ({"deceasedBoolean": True}, {"deceased": "yes, date unknown"}),
    ],
)
async def test_the_deceased_have_no_current_age(agent, fhir, death, expected):
    fhir.add({"resourceType": "Patient", "id": "p", "birthDate": "1970-06-15", **death})

    assert (await agent.call("get_patient_summary"))["patient"] == {"born": "1970-06-15", **expected}


@pytest.mark.parametrize(
    ("born", "expected"),
    [
        ("1970-06-15", "55 years"),
        ("1970-06-16", "54 years"),
        ("1970", "54 to 55 years"),
        ("1970-01", "about 55 years"),
        ("2024-05-15", "13 months"),
        ("2025-06-14", "1 day"),
        ("2180-01-01", None),
        ("", None),
    ],
)
def test_age_claims_no_more_than_the_birth_date(born, expected):
    assert age(born, "2025-06-15T23:00:00-05:00") == expected
