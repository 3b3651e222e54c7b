import json

import pytest

from chartgate.doctor.examine import examine
from chartgate.upstream.qualification import qualification_path
from tests.harness import ids, labelled, observation, reasons
from tests.upstream.charts import SortingServer, statement

NEWEST_FIRST = [f"o{n:02}" for n in reversed(range(60))]


@pytest.fixture
def server(fhir):
    return SortingServer(fhir)


@pytest.fixture
def qualify(settings, fhir):
    async def run():
        verdicts = [finding.verdict async for finding in examine(settings, qualify=True)]
        fhir.requests.clear()
        return None if "FAIL" in verdicts else json.loads(qualification_path(settings()).read_text())

    return run


async def latest(agent, *params):
    result = await agent.search("Observation", "_sort=-date", *params, page_size=1)
    return *ids(result), result["coverage"]["constraints"]["_sort"]


async def test_latest_takes_one_small_page(server, qualify, start, fhir):
    saved = await qualify()
    assert (saved["filters"], saved["sorts"]) == (
        {"Observation": ["code"]},
        {"Observation": ["-date", "date"]},
    )
    agent = await start()

    assert await latest(agent) == ("o59", "profile")
    assert await latest(agent, "code=a") == ("o58", "profile")
    assert [request.partition("_sort")[2] for request in fhir.asked("Observation")] == [
        "=-date&_count=12"
    ] * 2
    assert await latest(agent, "date=le2000") == ("o40", "gateway")


async def test_cursor_goes_on_through_the_whole_order(server, qualify, start):
    await qualify()
    server.records.append(observation("undated"))
    server.undated_first = True
    agent = await start()

    pages = await agent.pages(await agent.search("Observation", "_sort=-date", page_size=25))

    assert ids(*pages) == [*NEWEST_FIRST, "undated"]
    assert (pages[0]["coverage"]["evidence"], reasons(pages[0]), reasons(pages[-1])) == (
        "profile",
        ["more_pages"],
        [],
    )
    assert ids(await agent.call("fhir_page", cursor=pages[0]["cursor"])) == ids(pages[1])


@pytest.mark.parametrize("elements", [{}, {"meta": labelled("R"), "effectiveDateTime": "2025"}])
@pytest.mark.parametrize("count", [1, 30])
async def test_undated_or_withheld_records_in_front_change_nothing(server, qualify, start, elements, count):
    await qualify()
    agent = await start()
    before = await agent.search("Observation", "_sort=-date", page_size=1)
    server.undated_first = True
    server.records += [observation(f"x{i}", **elements) for i in range(count)]

    after = await agent.search("Observation", "_sort=-date", page_size=1)

    assert [after.get(key) for key in ("rows", "coverage", "notes")] == [
        before["rows"],
        before["coverage"],
        None,
    ]


async def test_server_that_stops_sorting_is_caught(server, qualify, start, fhir, caplog):
    await qualify()
    agent, server.sorts = await start(), False

    assert [await latest(agent), await latest(agent)] == [("o59", "gateway")] * 2
    assert sum("_sort" in request for request in fhir.requests) == 1
    assert "against its qualified profile" in caplog.text


async def test_another_version_is_not_qualified(server, qualify, start, fhir, settings, caplog):
    await qualify()
    fhir.script("metadata", statement(version="2"))

    assert await latest(await start()) == ("o59", "gateway")
    assert "another version" in caplog.text
    assert ("warn", "profile") in [finding[:2] async for finding in examine(settings)]


async def test_order_that_is_right_by_chance_is_not_qualified(server, qualify):
    server.sorts = False
    server.records.sort(key=lambda record: record["id"], reverse=True)
    assert (await qualify())["sorts"] == {}


async def test_filter_that_loses_records_is_no_longer_sent(server, qualify, start):
    server.loses_codes = True
    for _ in range(2):
        assert (await qualify())["unsafe"] == {"Observation": ["code"]}
    assert len(ids(await (await start()).search("Observation", "code=a"))) == 30


async def test_thin_chart_or_unversioned_server_saves_nothing(server, qualify, fhir, settings):
    fhir.script("metadata", statement(version=""))
    assert await qualify() is None
    fhir.script("metadata", statement())
    del server.records[1:]
    assert await qualify() is None
    assert not qualification_path(settings()).exists()


async def test_damaged_file_is_ignored(server, qualify, start, settings):
    await qualify()
    qualification_path(settings()).write_text('{"format": 2}')
    assert await latest(await start()) == ("o59", "gateway")
