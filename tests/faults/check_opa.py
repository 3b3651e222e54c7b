"""OPA fails under load: nothing is released, and the same gateway process recovers."""

import aiohttp
import psutil
from aiohttp import web

from chartgate.listening import listening
from tests.faults.rig import rigged
from tests.harness import eventually

NONSENSE = {
    "no policy": "{}",
    "no body": "",
    "HTML": "<html>Bad gateway</html>",
    "cut off": '{"result": {"allow": tr',
    "a list": "[true]",
    "a bare true": '{"result": true}',
    "allow as text": '{"result": {"allow": "true", "reason": "ok", "verdicts": [{"allow": "true"}]}}',
    "allows anything": '{"result": {"allow": true, "reason": "ok", "verdicts": [{"allow": true, "reason": "ok"}]}}',
    "deep nesting": "[" * 100_000 + "]" * 100_000,
}


def opa_of(rig):
    (opa,) = (
        child for child in psutil.Process(rig.served.process.pid).children() if "--server" in child.cmdline()
    )
    return opa


async def test_own_opa_is_killed_and_then_hangs(settings):
    async with rigged(settings(opa_url="")) as rig, rig.load():
        before = len(rig.received)
        opa_of(rig).kill()
        await eventually(lambda: any("policy_unavailable" in text for text in rig.received[before:]))
        await rig.reaches("ok")

        (opa := opa_of(rig)).suspend()
        try:
            assert await rig.next_outcomes() == {"policy_unavailable"}
        finally:
            opa.resume()
        await rig.reaches("ok")


async def test_sidecar_answers_nonsense(settings, opa):
    broken, seen = {}, {}

    async def sidecar(request):
        for gate, answer in broken.items():
            if f"/{gate}/" in request.path:
                return web.Response(text=answer, content_type="application/json")
        headers = {"Authorization": f"Bearer {opa.token}"}
        async with session.post(
            opa.url + request.path_qs, data=await request.read(), headers=headers
        ) as reply:
            return web.Response(status=reply.status, body=await reply.read(), content_type="application/json")

    app = web.Application()
    app.router.add_post("/{path:.*}", sidecar)
    async with (
        aiohttp.ClientSession() as session,
        listening(app, grace_s=0.01) as url,
        rigged(settings(opa_url=url)) as rig,
        rig.load(),
    ):
        for gate in ("query", "record"):
            for name, answer in NONSENSE.items():
                broken[gate] = answer
                seen[gate, name] = await rig.next_outcomes()
                broken.clear()
                await rig.reaches("ok")
    assert {case: outcomes for case, outcomes in seen.items() if outcomes != {"policy_unavailable"}} == {}
