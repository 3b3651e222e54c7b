"""The FHIR server fails under load: each call says so, and the same gateway process recovers."""

import asyncio
import zlib

from aiohttp import web

from tests.faults.rig import rigged
from tests.harness import bundle, fhir_response, observation

MIB = 1024**2


async def silent(_):
    await asyncio.Future()


async def dripping(request):
    await (response := web.StreamResponse()).prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.2)


def cut_off(**headers):
    async def handler(request):
        await (response := web.StreamResponse(headers=headers)).prepare(request)
        await response.write(fhir_response(bundle(observation("o1"))).body)
        request.transport.close()
        return response

    return handler


async def endless_body(request):
    await (response := web.StreamResponse()).prepare(request)
    while True:
        await response.write(b" " * MIB)


def gzip_bomb():
    """4 GiB of spaces in 4 MiB."""
    packer = zlib.compressobj(wbits=31)
    first, again = (packer.compress(b" " * MIB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return web.Response(body=first + again * 4095, headers={"Content-Encoding": "gzip"})


def nested(depth):
    page = fhir_response(bundle(observation("o1", extension="here"))).body
    return web.Response(body=page.replace(b'"here"', b'[{"extension":' * depth + b"[]" + b"}]" * depth))


def faults(url):
    """Each fault's reply, and the outcome that every call must then have."""
    invalid = "server_reply_invalid"
    return {
        "cut off": (cut_off(**{"Content-Length": "100000"}), invalid),
        "cut off between chunks": (cut_off(), invalid),
        "looping links": (bundle(observation("o1"), next_link=f"{url}/Observation?page=2"), "link_loop"),
        "HTML": (web.Response(text="<html>stranger</html>", content_type="text/html"), invalid),
        "HTML error": (web.Response(status=502, text="<html>stranger</html>"), "server_error"),
        "a list": ([observation("stranger")], invalid),
        "a lone record": (observation("stranger", "q"), invalid),
        "entries as text": (bundle(entry="stranger"), "unreadable_record"),
        "entries without records": (bundle(entry=[None, 7, {"resource": []}]), "unreadable_record"),
        "links as text": (bundle(observation("o1"), link=f"{url}/Observation?page=2"), "link_refused"),
        "links by name": (
            bundle(observation("o1"), link={"next": f"{url}/Observation?page=2"}),
            "link_refused",
        ),
        "next link without a URL": (bundle(observation("o1"), link=[{"relation": "next"}]), "link_refused"),
        "nesting past our limit": (nested(40), invalid),
        "nesting past the parser's": (nested(100_000), invalid),
        "false gzip": (web.Response(body=b"{}", headers={"Content-Encoding": "gzip"}), invalid),
        "gzip bomb": (gzip_bomb(), "server_reply_too_large"),
        "endless body": (endless_body, "server_reply_too_large"),
    }


async def outcomes_with(rig, fhir, reply):
    fhir.script("Observation", reply)
    outcomes = await rig.next_outcomes()
    fhir.script("Observation")
    await rig.reaches("ok")
    return outcomes


async def test_server_sends_bad_replies(settings, fhir):
    cases = faults(fhir.url)
    async with rigged(settings()) as rig, rig.load():
        seen = {name: await outcomes_with(rig, fhir, reply) for name, (reply, _) in cases.items()}
    assert seen == {name: {outcome} for name, (_, outcome) in cases.items()}


async def test_server_is_slow(settings, fhir):
    async with rigged(settings(timeout_s=1.5)) as rig, rig.load():
        for reply in (silent, dripping):
            assert await outcomes_with(rig, fhir, reply) == {"timeout"}
