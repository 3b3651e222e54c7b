import asyncio

import pytest
from aiohttp import web

from chartgate import Settings
from chartgate.errors import CallError, SetupError
from chartgate.upstream.profile import named_profile, shipped_profiles
from tests.harness import bundle, code_of, fhir_response, ids, loinc, observation, reasons, record
from tests.upstream.charts import searches, statement


async def test_profile_is_chosen_once_and_only_for_an_allowed_search(start, fhir):
    fhir.script("metadata", statement("HAPI FHIR Server"))
    agent = await start(fhir_profile="")

    assert code_of(await agent.search("Observation", "cod=1")) == "param_not_listed"
    await agent.call("fhir_capabilities")
    assert fhir.requests == []

    results = await asyncio.gather(*(agent.search("Observation") for _ in range(5)))
    assert {result["source"]["name"] for result in results} == {"hapi"}
    assert fhir.asked("metadata") == ["metadata"]


async def test_source_name_overrides_the_profiles(start):
    agent = await start(fhir_profile="HAPI", source_name="ward")
    assert (await agent.search("Observation"))["source"]["name"] == "ward"


async def hang(_):
    await asyncio.sleep(60)


@pytest.mark.parametrize("reply", [web.Response(status=500), {"resourceType": "Patient"}, hang])
async def test_search_works_without_a_statement(start, fhir, reply):
    fhir.script("metadata", reply)
    fhir.add(observation("o"))
    agent = await start(fhir_profile="", timeout_s=4)
    assert ids(await agent.search("Observation"), await agent.search("Observation")) == ["o", "o"]
    assert len(fhir.asked("metadata")) == 1


@pytest.mark.parametrize("name", shipped_profiles())
async def test_each_profiles_link_is_followed(start, fhir, name):
    link = shipped_profiles()[name].next_link.format(base=fhir.url, type="Encounter")
    fhir.script(
        "Encounter", bundle(record("Encounter", "a"), next_link=link), bundle(record("Encounter", "b"))
    )
    for path in ("", "Encounter/"):
        fhir.script(path, bundle(record("Encounter", "b")))
    result = await (await start(fhir_profile=name)).search("Encounter")
    assert (ids(result), reasons(result)) == (["a", "b"], [])


async def test_filter_that_is_not_sent_still_applies(start, fhir):
    fhir.add(record("Condition", "a", code=loinc("1")), record("Condition", "b", code=loinc("2")))
    assert ids(await (await start(fhir_profile="cerner")).search("Condition", "code=2")) == ["b"]
    assert fhir.requests[0] == "Condition?patient=p&_count=100"


@pytest.mark.parametrize(("name", "expected"), [("google", []), ("generic", ["server_incomplete"])])
async def test_estimated_total_is_not_held_against_the_server(start, fhir, name, expected):
    fhir.script("Observation", bundle(observation("a"), total=9, next_link="Observation?page=2"), bundle())
    assert reasons(await (await start(fhir_profile=name)).search("Observation")) == expected


@pytest.mark.parametrize("params", [(), ("_sort=-date",), ("code:text=a1c",)])
async def test_raw_search_is_told_what_is_required(start, fhir, params):
    agent = await start(fhir_profile="epic")
    error = (await agent.search("Observation", *params))["error"]

    assert (error["code"], fhir.requests) == ("criteria_required", [])
    assert "category or code" in error["fix"]
    assert code_of(await agent.search("Observation", "cod=1")) == "param_not_listed"
    assert ids(await agent.search("Observation", "code=1", *params)) == []


async def by_category_only(request):
    pages = {
        "laboratory": bundle(observation("lab"), next_link="Observation?category=last"),
        "last": bundle(observation("both")),
        "vital-signs": bundle(observation("both"), observation("vital"), observation("theirs", "q")),
        "survey": bundle(),
    }
    page = pages.get(request.query.get("category"))
    return fhir_response(page) if page else web.Response(status=400)


async def scanned(settings):
    async with searches(settings) as chart:
        scan = await chart.scan("Observation", ())
        return [r.resource["id"] async for records in scan for r in records], scan


@pytest.mark.parametrize(("name", "asked_alone"), [("epic", 0), ("generic", 1)])
async def test_scan_fans_out_by_category(settings, fhir, name, asked_alone):
    fhir.script("Observation", by_category_only)
    found, scan = await scanned(settings(fhir_profile=name))

    assert (found, scan.coverage.reasons) == (["lab", "both", "vital"], ["listed_categories_only"])
    assert scan.coverage.notes[0].endswith("searched: laboratory, vital-signs, survey.")
    assert sum("category" not in request for request in fhir.asked("Observation")) == asked_alone


async def test_scan_fails_when_every_category_does(settings, fhir):
    fhir.script("Observation", web.Response(status=400))
    with pytest.raises(CallError, match="server_refused"):
        await scanned(settings())


async def test_fan_out_does_not_get_round_a_refusal(settings, fhir, site):
    rule = 'deny_query contains "no" if not "category" in {p.name | some p in input.query.params}'
    with pytest.raises(CallError, match="rule no"):
        await scanned(settings(fhir_profile="epic", policy_dir=site(rule)))
    assert fhir.requests == []


def test_file_extends_a_profile_and_lies_beside_the_settings(tmp_path):
    (tmp_path / "ours.toml").write_bytes(
        b'\xef\xbb\xbfextends = "Epic"\r\n[required]\r\nGoal = ["category"]\r\n'
    )
    (tmp_path / "settings.toml").write_text('fhir_profile = "ours.toml"')
    profile = named_profile(Settings.load(tmp_path / "settings.toml", {}).fhir_profile)
    assert profile.required.keys() == {"Observation", "CarePlan", "Goal"}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("pagesize = 1", "pagesize"),
        ("page_size = 0", "page_size"),
        ('extends = "epik"', "Did you mean 'epic'"),
        ('not_sent = { observation = ["code"] }', "Did you mean 'Observation'"),
        ('not_sent = { Observation = ["cod"] }', "no parameter 'cod'"),
        ("=", "line 1"),
    ],
)
def test_bad_file_is_named(tmp_path, text, named):
    (tmp_path / "ours.toml").write_text(text)
    with pytest.raises(SetupError, match=named):
        named_profile(str(tmp_path / "ours.toml"))


async def test_medplum_is_not_sent_what_would_lose_records(start, fhir):
    await (await start(fhir_profile="medplum")).search("Observation", "date=2024", "encounter=e")
    assert fhir.requests[0] == "Observation?patient=p&date=le2025-01-01&_sort=_lastUpdated&_count=200"
