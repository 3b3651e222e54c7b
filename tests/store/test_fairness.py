"""What one caller can take from others, through the whole pipeline."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from chartgate import Gateway
from chartgate.identity.grant import Grant
from chartgate.server.pipeline import Request
from tests.harness import code_of, eventually, fhir_response, ids, observation


@pytest.fixture
async def gateway(settings):
    """`await gateway(**settings)` gives a function that calls a tool as a clinician of that name."""

    async def start(**changes):
        started = await stack.enter_async_context(Gateway(settings(access="clinician", **changes)))

        async def call(caller, tool, scopes=(), **arguments):
            grant = Grant(caller=caller, access="clinician", patient=None, scopes=("user/*.rs", *scopes))
            return (await started._pipeline.call(Request(grant, tool, {"patient": "p"} | arguments, ""))).body

        return call

    async with AsyncExitStack() as stack:
        yield start


@pytest.fixture
def go_on(fhir):
    """Reads of Observation/slow hang until this is set."""
    event = asyncio.Event()

    async def slow(_):
        await event.wait()
        return fhir_response(observation("slow"))

    fhir.script("Observation/slow", slow)
    fhir.add(observation("quick"))
    return event


def read(call, caller, id_):
    return asyncio.create_task(call(caller, "fhir_read", resource_type="Observation", id=id_))


async def test_a_flood_leaves_places_and_connections_for_others(gateway, fhir, go_on):
    call = await gateway()
    flood = [read(call, "greedy", "slow") for _ in range(140)]
    await eventually(lambda: len(fhir.asked("Observation/slow")) == 48 and all(t.done() for t in flood[128:]))
    assert ids(await read(call, "modest", "quick")) == ["quick"]
    assert len(fhir.asked("Observation/slow")) == 48
    go_on.set()
    results = await asyncio.gather(*flood)
    assert [code_of(result) for result in results] == [None] * 128 + ["busy"] * 12
    assert results[-1]["error"]["fix"] == "Try again in 1 s."
    assert ids(await read(call, "greedy", "quick")) == ["quick"]


async def test_many_callers_stay_within_the_servers_cap(gateway, fhir, go_on):
    call = await gateway(fhir_connections=3, max_waiting_calls=8)
    calls = [read(call, f"caller {number}", "slow") for number in range(9)]
    assert code_of(await calls.pop()) == "busy"
    await eventually(lambda: len(fhir.asked("Observation/slow")) >= 3)
    await asyncio.sleep(0.1)
    assert len(fhir.asked("Observation/slow")) == 3
    go_on.set()
    assert ids(*await asyncio.gather(*calls)) == ["slow"] * 8


@pytest.mark.parametrize("shared", [False, True])
async def test_many_patients_and_grants_evict_only_the_callers_own_cursors(gateway, fhir, valkey, shared):
    sharing = {"valkey_url": valkey.url, "secret": "s" * 16} if shared else {}
    call = await gateway(retention_bytes=2**20, **sharing)

    async def cursor(caller, patient, size, scopes=()):
        fhir.records.clear()
        long = observation("b", patient, note=[{"text": "x" * size}])
        fhir.add({"resourceType": "Patient", "id": patient}, observation("a", patient), long)
        arguments = {"patient": patient, "resource_type": "Observation", "page_size": 1}
        return (await call(caller, "fhir_search", scopes, **arguments))["cursor"]

    # Larger than any one of the flood's.
    modest = await cursor("modest", "p", 200_000)
    first = await cursor("greedy", "p", 100_000)
    for number in range(12):
        await cursor("greedy", f"p{number}", 100_000, [f"scope{number}"])
    assert code_of(await call("greedy", "fhir_page", cursor=first)) == "expired"
    assert ids(await call("modest", "fhir_page", cursor=modest)) == ["b"]
