"""Each limit refuses under a memory cap, and the call just inside it is answered."""

import asyncio
import io
import json
from collections import Counter

from tests.faults.process import request, stdio_wire, text_of
from tests.faults.rig import OWN, outcome_of, rigged
from tests.harness import bundle, eventually, fhir_response, ids, observation

MIB = 1024**2
SEARCH = {"resource_type": "Observation"}


def codes(count):
    return [f"code={','.join(map(str, range(count)))}"]


async def test_limits_on_a_request(settings):
    inside_and_past = [
        ("params", codes(500), codes(501), "invalid_param"),
        ("params", ["status=final"] * 100, ["status=final"] * 101, "invalid_argument"),
        ("params", ["code:text=" + "a" * 7990], ["code:text=" + "a" * 7991], "invalid_argument"),
        ("fields", ["extension." * 31 + "url"], ["extension." * 32 + "url"], "invalid_argument"),
        ("max_bytes", 262_144, 262_145, "invalid_argument"),
    ]
    async with rigged(settings()) as rig, rig.load():
        for name, inside, past, refusal in inside_and_past:
            assert outcome_of(await rig.call("fhir_search", **SEARCH, **{name: inside})) == "ok", name
            assert outcome_of(await rig.call("fhir_search", **SEARCH, **{name: past})) == refusal, name
        for wire in rig.wires:
            call = json.dumps(
                request("tools/call", wire.revision, name="fhir_search", arguments=SEARCH)
            ).encode()
            assert (await wire.post(call.ljust(MIB - 1)))[0] == 200
            assert (await wire.post(io.BytesIO(call.ljust(MIB + 1))))[0] == 413
            assert (await wire.post(b"[" * 400_000 + b"]" * 400_000))[0] == 400
        assert await rig.next_outcomes() == {"ok"}


async def test_limits_on_a_search_without_end(settings, fhir):
    def endless(count, size):
        async def handler(request):
            page = int(request.query.get("page", 0))
            found = (observation(f"o{page}-{i}", valueString="x" * size) for i in range(count))
            return fhir_response(bundle(*found, next_link=f"{fhir.url}/Observation?page={page + 1}"))

        return handler

    async with rigged(settings(max_requests=150)) as rig:
        for reply, limit in ((endless(0, 0), "request_limit"), (endless(100, 40_000), "retention_limit")):
            fhir.script("Observation", reply)
            assert limit in outcome_of(await rig.call("fhir_search", **SEARCH, params=["_sort=date"]))
        fhir.script("Observation")
        assert ids(await rig.call("fhir_search", **SEARCH)) == OWN


async def test_limits_on_calls(settings, fhir):
    go = asyncio.Event()

    async def held_back(_):
        await go.wait()
        return fhir_response(bundle())

    async with rigged(settings(calls_per_minute=140)) as rig:
        fhir.script("Observation", held_back)
        calls = [asyncio.create_task(rig.call("fhir_search", **SEARCH)) for _ in range(300)]
        # One caller may take half of the 256 places.
        await eventually(lambda: len(rig.received) == 300 - 128, 30)
        go.set()
        assert Counter(map(outcome_of, await asyncio.gather(*calls))) == {"ok": 128, "busy": 172}

        burst = await asyncio.gather(*(rig.call("fhir_search", **SEARCH) for _ in range(100)))
        assert set(map(outcome_of, burst)) == {"ok", "rate_limited"}
        await asyncio.sleep(0.5)
        assert outcome_of(await rig.call("fhir_search", **SEARCH)) == "ok"


async def test_limits_over_stdio(settings):
    async with stdio_wire(settings()) as wire:
        assert ids(json.loads(text_of(await wire.call("fhir_search", **SEARCH)))) == OWN
        wire.served.cap_memory()
        refusal = json.loads(await wire.call("fhir_search", resource_type="x" * 20 * MIB))
        assert refusal["error"]["code"] == -32600 and "bytes" in refusal["error"]["message"]
        assert ids(json.loads(text_of(await wire.call("fhir_search", **SEARCH)))) == OWN


async def test_host_that_reads_late_gets_every_reply(settings):
    async with stdio_wire(settings()) as wire:
        # Stops reading from the pipe, so that replies queue up in the gateway.
        (pipe := wire.served.process._transport.get_pipe_transport(1)).pause_reading()
        calls = [request("tools/call", wire.revision, name=f"tool{i}") for i in range(2000)]
        for call in calls:
            wire.send(call)
        await eventually(lambda: wire.served.log.count('"outcome"') == len(calls), 60)
        pipe.resume_reading()
        replies = [json.loads(await wire.receive()) for _ in calls]
    assert sorted(reply["id"] for reply in replies) == [call["id"] for call in calls]
    assert all("error" in reply["result"]["structuredContent"] for reply in replies)
