"""What the specification asks for and the official suite leaves out, or cannot try with our tools."""

import json

from tests.faults.process import HANDSHAKE, MODERN, http_wire, request, stdio_wire

BATCHING = "2025-03-26"
READ = {"name": "fhir_read", "arguments": {"resource_type": "Observation", "id": "o1"}}


def batch():
    return [
        request("tools/call", **READ),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        request("ping"),
    ]


def check_batch(sent, replies):
    by_id = {reply["id"]: reply["result"] for reply in replies}
    assert len(replies) == 2 and by_id[sent[2]["id"]] == {}
    assert '"value":7.0' in by_id[sent[0]["id"]]["content"][0]["text"]


async def test_batch_over_stdio(sandbox_settings):
    async with stdio_wire(sandbox_settings, BATCHING) as wire:
        wire.send(sent := batch())
        check_batch(sent, [json.loads(await wire.receive()) for _ in range(2)])


async def test_nothing_may_be_cached_for_others(url):
    asked = [
        (method, {})
        for method in ("server/discover", "tools/list", "prompts/list", "resources/templates/list")
    ]
    async with http_wire(url) as wire:

        async def result_of(method, params):
            _, reply = await wire.post(
                json.dumps(request(method, MODERN, **params)), method=method, name=params.get("uri", "")
            )
            return json.loads(reply)["result"]

        listed = await result_of("resources/list", {})
        asked += [
            ("resources/read", {"uri": each["uri"]})
            for each in listed["resources"]
            if not each["uri"].startswith("ui:")
        ]
        for result in [listed, *[await result_of(*each) for each in asked]]:
            assert (result["cacheScope"], result["ttlMs"]) == ("private", 0)


async def test_unknown_resource_has_the_code_of_its_era(url):
    for revision, code in ((MODERN, -32602), (HANDSHAKE, -32002)):
        async with http_wire(url, revision) as wire:
            message = request("resources/read", revision, uri="test://none")
            _, reply = await wire.post(json.dumps(message), method="resources/read", name="test://none")
        assert json.loads(reply)["error"]["code"] == code


async def test_batch_over_http(url):
    async with http_wire(url, BATCHING) as wire:
        status, replies = await wire.post(json.dumps(sent := batch()))
        assert status == 200
        check_batch(sent, json.loads(replies))
        assert await wire.post(json.dumps(sent[1:2])) == (202, b"")
        assert (await wire.post(json.dumps(sent * 34)))[0] == 413
    async with http_wire(url, HANDSHAKE) as later:
        assert (await later.post(json.dumps(sent)))[0] == 400
