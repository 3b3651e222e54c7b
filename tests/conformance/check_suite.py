"""The official MCP conformance suite. Each revision's baseline says why a listed scenario cannot pass."""

from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from chartgate.listening import listening
from tests.faults.process import HANDSHAKE, MODERN
from tests.harness import TOKEN, held

OF_ONE_CONNECTION = ("connection", "content-length", "transfer-encoding")


def passed_on(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in OF_ONE_CONNECTION]


@pytest.fixture
async def signed_in_url(url):
    """The suite cannot send a token, so a proxy adds it. Host and Origin reach the gateway unchanged."""

    async def forward(request):
        headers = [*passed_on(request.headers), ("Authorization", f"Bearer {TOKEN}")]
        async with session.request(request.method, url, headers=headers, data=await request.read()) as reply:
            response = web.StreamResponse(status=reply.status, headers=passed_on(reply.headers))
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
        return response

    app = web.Application()
    app.router.add_route("*", "/mcp", forward)
    async with (
        aiohttp.ClientSession(skip_auto_headers=["Accept", "Content-Type"]) as session,
        held(listening(app, grace_s=0.01)) as origin,
    ):
        yield f"{origin}/mcp"


@pytest.mark.parametrize("revision", [MODERN, HANDSHAKE])
async def test_required_scenarios(node, signed_in_url, revision):
    baseline = Path(__file__).with_name(f"expected-{revision}.yml")
    report = await node(
        *("node_modules/.bin/conformance", "server", "--url", signed_in_url, "-o", f"results-{revision}"),
        *("--requirements", revision, "--expected-failures", baseline),
    )
    print(report)
    assert "✓ tools-list" in report
