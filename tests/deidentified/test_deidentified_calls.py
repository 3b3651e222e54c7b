"""What an agent can and cannot do with de-identified records."""

import pytest
from click.testing import CliRunner

from chartgate.cli import main
from chartgate.clinical.deidentify.pseudonyms import Pseudonyms
from tests.harness import code_of, ids, loinc, observation, quantity, reasons, record, ref

SECRET = "a secret of some length"
alias = Pseudonyms(SECRET.encode()).of
HIDING = {"privacy": "deidentified", "secret": SECRET, "now": "2025-06-01"}
MONTHS = ["07", "02", "11", "05", "01", "09"]
IN_ORDER = [alias("Observation", f"o{month}") for month in sorted(MONTHS)]


@pytest.fixture
async def agent(start, fhir):
    for id_, period in (("spring", ("02-01", "05-31")), ("autumn", ("09-01", "11-30"))):
        start_day, end_day = (f"2024-{day}" for day in period)
        fhir.add(record("Encounter", id_, status="finished", period={"start": start_day, "end": end_day}))
    for month in MONTHS:
        link = {"encounter": ref("Encounter/autumn")} if month == "11" else {}
        dated = {
            "effectiveDateTime": f"2024-{month}-15T08:00:00Z",
            "valueQuantity": quantity(f"{int(month)}.0"),
        }
        fhir.add(observation(f"o{month}", **dated, **link))
    return await start(**HIDING)


async def aggregate(agent, op, **arguments):
    return await agent.call("fhir_aggregate", resource_type="Observation", op=op, **arguments)


async def test_order_stays_true_within_a_year(agent):
    assert ids(*await agent.pages(await agent.search("Observation", "_sort=date", page_size=4))) == IN_ORDER
    assert ids(await agent.call("get_observations")) == IN_ORDER[::-1]
    assert ids(await aggregate(agent, "first")) == IN_ORDER[:1]
    assert ids(await aggregate(agent, "nth", n=-2)) == IN_ORDER[-2:-1]
    trend = await agent.call("get_observation_trend", text="a1c")
    assert [row[1:3] for row in trend["rows"]] == [["2024", f"{int(m)}.0 %"] for m in sorted(MONTHS)]
    assert trend["series"][0]["change"] == "+10.0 %"
    assert (await aggregate(agent, "count", encounter="first"))["rows"][0][0] == "2"
    assert "2024-" not in agent.text


async def test_pseudonyms_work_in_follow_up_calls_and_real_ids_do_not(agent, fhir):
    fhir.add(
        record("MedicationRequest", "rx", status="active", medicationReference=ref("Medication/m")),
        {"resourceType": "Medication", "id": "m", "code": loinc("1-8", "Aspirin")},
    )
    result, visit = alias("Observation", "o11"), alias("Encounter", "autumn")
    assert ids(await agent.read("Observation", result)) == [result]
    for param in (f"_id={result}", f"encounter={visit}", f"encounter=Encounter/{visit}"):
        assert ids(await agent.search("Observation", param, f"patient={alias('Patient', 'p')}")) == [result]
    assert "encounter=Encounter%2Fautumn" in fhir.asked("Observation?")[-1]
    assert (await aggregate(agent, "count", encounter=visit))["rows"][0][0] == "2"
    assert (await agent.call("get_medications"))["rows"][0][2] == "Aspirin"
    drug, via = alias("Medication", "m"), f"MedicationRequest/{alias('MedicationRequest', 'rx')}"
    read = await agent.read("Medication", drug, via=via)
    assert ids(read) == ids(await agent.call("fhir_result", handle=read["handle"])) == [drug]
    assert (
        result
        in (await agent.client.read_resource(f"chartgate://chart/Observation/{result}")).contents[0].text
    )
    assert ["patient", alias("Patient", "p")] in (await agent.call("fhir_capabilities"))["rows"]

    fhir.requests.clear()
    for kind, id_ in (("Observation", "o11"), ("Patient", "p"), ("Patient", result)):
        assert code_of(await agent.read(kind, id_)) == "not_found"
    for param in ("_id=o11", "encounter=autumn", "patient=p", "subject:not=p", "_id:not=o11"):
        assert "error" in await agent.search("Observation", param)
    assert fhir.requests == []


async def test_policy_refuses_filters_that_would_recover_what_is_hidden(agent, fhir):
    for kind, param, reason in (
        ("Patient", "family=Okafor", "hidden_element"),
        ("Patient", "identifier=https://ehr.test|1", "hidden_element"),
        ("Patient", "birthdate=le1930", "age_over_89"),
        ("Encounter", "_sort=length", "hidden_element"),
        ("Observation", "code:text=ada", "hidden_element"),
        ("Observation", "date=ge2024-03", "date_too_fine"),
    ):
        refused = await agent.search(kind, param)
        assert code_of(refused) == reason
        assert "de-identified" in refused["error"]["message"]
    assert code_of(await aggregate(agent, "count", params=["date=2024-03-15"])) == "date_too_fine"
    assert fhir.asked("Observation") == []
    assert len(ids(await agent.search("Observation", "date=2024", "code=http://loinc.org|4548-4"))) == 6


async def test_arguments_finer_than_a_year_are_refused(agent):
    for tool in ("get_observations", "get_observation_trend"):
        for window in ({"since": "2024-03"}, {"until": "90 days ago"}, {"since": "2 years ago"}):
            assert code_of(await agent.call(tool, text="a1c", **window)) == "date_too_fine"
        assert len((await agent.call(tool, text="a1c", since="last year", until="2024"))["rows"]) == 6
    for op, more in (
        ("count", {"group_by": "month"}),
        ("duration", {}),
        ("elapsed", {}),
        ("max", {"until": "now"}),
    ):
        assert code_of(await aggregate(agent, op, **more)) == "date_too_fine"
    assert (await aggregate(agent, "count", group_by="year"))["rows"][0][:2] == ["2024", "6"]


async def test_hidden_names_match_nothing_but_stay_apart(agent, fhir):
    for name in ("sodium", "lithium"):
        fhir.add(observation(name, code={"text": name}, valueQuantity=quantity("1", "mmol/L")))
    assert ids(await agent.call("get_observations", text="lithium")) == []
    means = (await aggregate(agent, "mean"))["rows"]
    assert len(means) == 3
    stand_in = next(row[1] for row in means if row[1].startswith("hidden-"))
    assert len(ids(await agent.search("Observation", f"code={stand_in}"))) == 1
    assert "hidden" not in fhir.asked("Observation")[-1]
    assert code_of(await agent.search("Observation", "code=https://lab.test|1")) == "invalid_param"


async def test_the_very_old_are_pooled_and_their_early_records_are_not_lost(agent, fhir):
    fhir.add(
        {"resourceType": "Patient", "id": "p", "birthDate": "1928-04-02"},
        record(
            "Condition",
            "measles",
            onsetDateTime="1931-01-01",
            modifierExtension=[{"url": "https://x.test/ada"}],
        ),
    )
    summary = await agent.call("get_patient_summary")
    assert summary["patient"] == {"age": "90 or older, by year of birth"}
    assert "MODIFIED by extension urn:chartgate:hidden" in agent.text
    assert list((await agent.search("Condition"))["removed"].values()) == [{"over_89": ["onsetDateTime"]}]
    for year in (1930, 1931):
        assert reasons(await agent.search("Condition", f"onset-date={year}")) == ["date_hidden"]
        assert "onset-date" not in fhir.asked("Condition")[-1]


async def test_the_audit_has_the_real_ids(agent, start):
    plain = await start(secret=SECRET, now=HIDING["now"])
    for each in (agent, plain):
        await each.search("Observation")
        await each.call("get_observation_trend", text="a1c")
        await aggregate(each, "last", encounter="last")
    seen = [
        (e["tool"], e["patient"], {k: sorted(v) for k, v in e["released"].items()}) for e in plain.audit()
    ]
    assert len(seen) == 6
    assert all(seen.count(entry) == 2 and entry[2] for entry in seen)


async def test_a_clinician_names_patients_by_pseudonym(start, fhir):
    fhir.add(observation("o1"))
    agent = await start(access="clinician", **HIDING)
    printed = (
        CliRunner().invoke(main, ["pseudonym", "Patient/p"], env={"CHARTGATE_SECRET": SECRET}).output.strip()
    )
    assert ids(await agent.search("Observation", patient=printed)) == [alias("Observation", "o1")]
    assert code_of(await agent.search("Observation", patient="p")) == "not_found"
    assert code_of(await agent.call("find_patient", name="Okafor")) == "find_deidentified"


async def test_the_audit_has_a_clinicians_real_patient(start):
    await (await start(access="clinician", **HIDING)).search("Observation", patient=alias("Patient", "p"))
    plain = await start(secret=SECRET)
    await plain.search("Observation")
    first, second = plain.audit()
    assert first["patient"] == second["patient"]


async def test_a_site_may_turn_finding_on(start, fhir, site):
    who = {"name": [{"family": "Okafor"}], "birthDate": "1970-03-15", "gender": "female"}
    fhir.add({"resourceType": "Patient", "id": "p", **who})
    agent = await start(access="clinician", policy_dir=site("allow_find_deidentified := true"), **HIDING)
    found = await agent.call("find_patient", name="Okafor")
    assert found["rows"] == [[alias("Patient", "p"), None, None, "1970", "female", None, None, "exact"]]


async def test_cursors_and_handles_do_not_cross_a_change_of_privacy(start, fhir, site):
    fhir.add(observation("o1"), observation("o2"))
    rule = 'deidentify if input.tool in {"get_observations", "fhir_result"}'
    agent = await start(policy_dir=site(rule), secret=SECRET)
    full = await agent.search("Observation", page_size=1)
    hidden = await agent.call("get_observations", page_size=1)
    assert ids(await agent.call("fhir_page", cursor=full["cursor"])) == ["o2"]
    assert code_of(await agent.call("fhir_page", cursor=hidden["cursor"])) == "expired"
    assert ids(await agent.call("fhir_result", handle=hidden["handle"])) == ids(hidden)
    assert ids(hidden)[0] in (alias("Observation", "o1"), alias("Observation", "o2"))
    assert code_of(await agent.call("fhir_result", handle=full["handle"])) == "expired"
