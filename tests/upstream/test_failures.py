"""A failing server is an error that names the cause and quotes nothing, and the gateway keeps serving."""

import asyncio
import gzip

import pytest
from aiohttp import web

from chartgate.listening import listening
from tests.harness import bundle, code_of, eventually, fhir_response, ids, observation

GOOD = bundle(observation("o"))


def nested(depth):
    return {"extension": [nested(depth - 1)]} if depth else {"url": "x"}


async def cut_off(request):
    response = web.StreamResponse(headers={"Content-Length": "1000"})
    await response.prepare(request)
    await response.write(b'{"resourceType": "Bundle", "id": "MARKER')
    request.transport.close()
    return response


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (web.Response(status=500, text="<html>MARKER</html>"), "server_error"),
        (web.Response(text="<html>MARKER</html>"), "server_reply_invalid"),
        (web.Response(body=b'{"a": "\xff"}'), "server_reply_invalid"),
        (web.Response(text="[" * 50_000), "server_reply_invalid"),
        (web.Response(status=302, headers={"Location": "/fhir/MARKER"}), "server_redirect"),
        (web.Response(status=401), "server_sign_in"),
        (web.Response(status=403), "server_forbidden"),
        (web.Response(status=429, headers={"Retry-After": "30"}), "server_busy"),
        (web.Response(body=b" " * 2_000_000), "server_reply_too_large"),
        (web.Response(body=b"[" + b"{}," * 100_000 + b"{}]"), "server_reply_too_large"),
        (
            web.Response(body=gzip.compress(b" " * 50_000_000), headers={"Content-Encoding": "gzip"}),
            "server_reply_too_large",
        ),
        (["MARKER"], "server_reply_invalid"),
        (observation("MARKER"), "server_reply_invalid"),
        (bundle(observation("o", **nested(40))), "server_reply_invalid"),
        (cut_off, "server_reply_invalid"),
    ],
)
async def test_failure_is_an_error(start, fhir, caplog, reply, code):
    agent = await start(max_response_bytes=1_000_000)
    fhir.script("Observation", reply)

    assert code_of(await agent.search("Observation")) == code
    assert not any(secret in agent.text + caplog.text for secret in ("MARKER", fhir.url))
    # Only a reply that is too large is asked for again, in smaller pages.
    assert len(fhir.requests) == (3 if code == "server_reply_too_large" else 1)
    fhir.script("Observation", bundle(observation("o", **nested(20))))
    assert ids(await agent.search("Observation")) == ["o"]
    assert [entry["outcome"] for entry in agent.audit()] == [code, "ok"]


async def test_complaint_names_the_parameter_in_our_words(agent, fhir):
    text = 'MARKER: patient p has no "method" index. Valid: [code, patient]'
    issue = {"severity": "error", "code": "not-supported", "diagnostics": text}
    fhir.script("Observation", fhir_response({"resourceType": "OperationOutcome", "issue": [issue]}, 400))

    error = (await agent.search("Observation", "code=1", "method=2"))["error"]

    assert "'method'" in error["message"]
    assert "not-supported" in error["message"]
    assert "MARKER" not in agent.text


async def test_search_by_patient_alone_gets_a_fix(agent, fhir):
    fhir.script("Observation", web.Response(status=400))
    assert "category" in (await agent.search("Observation"))["error"]["fix"]


@pytest.mark.parametrize("status", [429, 503])
async def test_busy_server_is_retried_briefly(agent, fhir, status):
    fhir.script("Observation", web.Response(status=status), GOOD, web.Response(status=status))
    assert ids(await agent.search("Observation")) == ["o"]
    assert code_of(await agent.search("Observation")) == "server_busy"
    assert len(fhir.asked("Observation")) == 5


async def test_deadline_ends_the_request(start, fhir):
    agent, ended = await start(timeout_s=0.5), asyncio.Event()

    async def hang(_):
        try:
            await asyncio.sleep(60)
        finally:
            ended.set()

    fhir.script("Observation", hang)
    assert code_of(await agent.search("Observation")) == "timeout"
    await eventually(ended.is_set)


async def test_stopped_server_is_unreachable(start):
    async with listening(web.Application()) as origin:
        agent = await start(fhir_url=origin)
    assert code_of(await agent.search("Observation")) == "server_unreachable"


async def test_only_a_configured_proxy_is_used(start, fhir, monkeypatch):
    async def answer(_):
        return fhir_response(bundle(observation("proxied")))

    fhir.script("Observation", GOOD)
    proxy = web.Application()
    proxy.router.add_get("/{path:.*}", answer)
    async with listening(proxy) as origin:
        monkeypatch.setenv("http_proxy", origin)
        monkeypatch.setenv("no_proxy", "")
        assert ids(await (await start()).search("Observation")) == ["o"]
        assert ids(await (await start(proxy=origin)).search("Observation")) == ["proxied"]


async def test_callers_token_is_not_forwarded(start, fhir):
    await (await start()).search("Observation")
    await (await start(fhir_token="upstream")).search("Observation")
    assert {headers.get("Authorization") for headers in fhir.headers} == {None, "Bearer upstream"}
