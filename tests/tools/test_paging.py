import asyncio
import random

import pytest

from tests.harness import code_of, ids, loinc, observation, quantity, reasons


def many(count, **elements):
    return [observation(f"o{i:03}", **elements) for i in range(count)]


@pytest.mark.parametrize("seed", range(6))
async def test_any_budget_yields_each_record_once(agent, fhir, seed):
    draw = random.Random(seed)
    fhir.add(
        *(
            observation(f"o{i:03}", valueString=draw.choice('é"x😀') * draw.randrange(1, 60))
            for i in range(120)
        )
    )
    fhir.page_size = draw.choice([7, 50, 1000])
    budget = {"max_bytes": draw.randrange(4096, 30_000)}
    view = {"format": draw.choice(["compact", "fhir"]), "page_size": draw.randrange(5, 200)}

    first = await agent.search("Observation", *["_sort=_id"] * (seed % 2), **view, **budget)
    pages = await agent.pages(first, **budget)

    assert ids(*pages) == [f"o{i:03}" for i in range(120)]
    assert [page["coverage"]["state"] for page in pages] == ["partial"] * (len(pages) - 1) + ["complete"]


async def test_five_hundred_records_do_not_overflow_the_host(agent, fhir):
    fhir.add(*many(500))
    result = await agent.search("Observation", page_size=200, format="fhir")
    assert 50 < len(ids(result)) < 200
    assert reasons(result) == ["more_pages"]


async def test_cursor_is_safe_to_repeat(agent, fhir):
    fhir.add(*many(9))
    fhir.page_size = 4
    cursor = (await agent.search("Observation", page_size=3))["cursor"]
    for _ in range(2):
        assert ids(await agent.call("fhir_page", cursor=cursor)) == ["o003", "o004", "o005"]


async def test_cursor_expires(start, fhir):
    agent = await start(retention_s=0.01)
    fhir.add(*many(2))
    cursor = (await agent.search("Observation", page_size=1))["cursor"]
    await asyncio.sleep(0.02)
    assert code_of(await agent.call("fhir_page", cursor=cursor)) == "expired"


async def test_handle_works_without_the_server(agent, fhir):
    fhir.add(*many(3, valueQuantity=quantity("4", comparator="<")))
    handle = (await agent.search("Observation"))["handle"]
    fhir.requests.clear()

    inspected = await agent.call("fhir_result", handle=handle, action="inspect")
    projected = await agent.call("fhir_result", handle=handle, action="project", fields=["value.value"])
    cells = await agent.call("fhir_result", handle=handle, fields=["value.value"])
    pages = await agent.pages(await agent.call("fhir_result", handle=handle, page_size=2))

    assert ["valueQuantity", "3"] in [row[:2] for row in inspected["rows"]]
    assert projected["records"][0] == {
        "resourceType": "Observation",
        "id": "o000",
        "status": "final",
        "valueQuantity": {"value": 4, "comparator": "<"},
    }
    assert cells["rows"][0] == ["o000", "<4", "final"]
    assert (ids(*pages), reasons(pages[-1])) == (["o000", "o001", "o002"], [])
    assert fhir.requests == []
    assert code_of(await agent.call("fhir_page", cursor=handle)) == "expired"


async def test_large_record_can_be_fetched_in_parts(agent, fhir):
    components = [{"code": loinc(str(i))} for i in range(150)]
    text = "".join(f"é{i} " for i in range(3000))
    fhir.add(observation("big", component=components, note=[{"text": text}]), observation("small"))

    first, last = await agent.pages(
        await agent.search("Observation", format="fhir", max_bytes=8192), max_bytes=8192
    )

    assert (first["records"], first["outline"]["id"]) == ([], "big")
    assert (ids(last), reasons(last)) == (["small"], ["record_too_large"])
    parts = []
    for field, _ in first["outline"]["parts"]:
        part = await agent.call(
            "fhir_result", handle=first["handle"], action="project", fields=[field], max_bytes=8192
        )
        parts += part["records"]
    assert [item for part in parts for item in part.get("component", [])] == components
    assert "".join(part["note"][0]["text"] for part in parts if "note" in part) == text
    assert "outline" in await agent.read("Observation", "big", max_bytes=4096)
    assert ids(await agent.read("Observation", "big", max_bytes=262_144)) == ["big"]
