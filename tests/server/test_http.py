import asyncio

import aiohttp
import pytest

from chartgate import Gateway
from chartgate.errors import SetupError
from tests.harness import TOKEN, code_of, eventually, ids, observation

CALL = {"name": "fhir_search", "arguments": {"resource_type": "Observation"}}


async def post(url, params=CALL, version="2025-11-25", **headers):
    usual = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = usual | {"MCP-Protocol-Version": version} | headers
    async with aiohttp.request("POST", url, json=message, headers=headers) as response:
        return response.status, await response.text()


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_both_eras(start, fhir, mode, version):
    agent = await start(mode)
    fhir.add(observation("o"))

    assert agent.client.protocol_version == version
    assert "fhir_search" in agent.client.instructions
    assert ids(await agent.search("Observation")) == ["o"]
    assert agent.audit()[0]["client"] != "unknown"


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
async def test_earlier_revisions_with_and_without_a_stream(agent, fhir, version):
    fhir.add(observation("marker"))
    for params in (CALL, CALL | {"_meta": {"progressToken": 1}}):
        status, text = await post(agent.url, params, version)
        assert (status, "marker" in text, text.startswith("event:")) == (200, True, params is not CALL)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": f"Basic {TOKEN}"}, 401),
        ({"Host": "rebound.example"}, 421),
        ({"Origin": "https://evil.example"}, 403),
        ({"Host": "gate.example:8443", "Origin": "https://app.example"}, 200),
        ({"Authorization": f"bearer {TOKEN}", "Origin": "http://localhost:6274"}, 200),
    ],
)
async def test_token_host_and_origin(start, fhir, headers, status):
    agent = await start(allowed_hosts=("gate.example",), allowed_origins=("https://app.example",))
    assert (await post(agent.url, **headers))[0] == status
    assert bool(fhir.requests) == (status == 200)


async def test_oversized_request_is_refused(agent):
    assert (await post(agent.url, CALL | {"padding": "x" * 1_100_000}))[0] == 413


async def test_http_needs_a_token(settings):
    async with Gateway(settings(token="")) as gateway:
        with pytest.raises(SetupError, match="token"):
            await gateway.serve_http().__aenter__()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_vanished_client_ends_the_call_and_is_audited(start, fhir, mode):
    agent, ended = await start(mode), asyncio.Event()

    async def hang(_):
        try:
            await asyncio.sleep(60)
        finally:
            ended.set()

    fhir.script("Observation", hang)
    call = asyncio.create_task(agent.search("Observation") if mode == "auto" else post(agent.url))
    await eventually(lambda: fhir.requests)
    call.cancel()

    await eventually(ended.is_set)
    assert [entry["outcome"] for entry in await eventually(agent.audit)] == ["cancelled"]


async def test_rate_limit(start):
    agent = await start(calls_per_minute=2)
    assert [code_of(await agent.search("Observation")) for _ in range(3)] == [None, None, "rate_limited"]


async def test_too_many_waiting_calls(start, fhir):
    agent, go_on = await start(max_waiting_calls=1), asyncio.Event()

    async def slow(request):
        await go_on.wait()
        return aiohttp.web.Response(status=404)

    fhir.script("Observation/slow", slow)
    waiting = asyncio.create_task(agent.read("Observation", "slow"))
    await eventually(lambda: fhir.requests)

    assert code_of(await agent.search("Observation")) == "busy"
    go_on.set()
    await waiting
    assert code_of(await agent.search("Observation")) is None
