"""MCP's Streamable HTTP at /mcp, behind a bearer token and checks of Host and Origin."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings

from chartgate.listening import listening
from chartgate.server.asgi_bridge import serve_asgi
from chartgate.server.batches import batch_in, serve_batch
from chartgate.server.door import RETRY_AFTER_S, Door
from chartgate.server.pipeline import Pipeline
from chartgate.server.protocol import GRANT_KEY, mcp_server
from chartgate.server.splice import splicing
from chartgate.settings import MIB, Settings
from chartgate.store.interface import StoreUnavailable

MAX_REQUEST_BYTES = MIB
# How long calls in flight may go on at a stop. Docker kills a container after 10 s.
GRACE_S = 5
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


@asynccontextmanager
async def serve_http(pipeline: Pipeline, door: Door, host: str, port: int) -> AsyncIterator[str]:
    """Yield the URL of the MCP endpoint."""
    server, security = mcp_server(pipeline), _security(pipeline.settings, host)
    plain, streaming = (
        StreamableHTTPSessionManager(
            server, json_response=as_json, stateless=True, security_settings=security
        )
        for as_json in (True, False)
    )

    async def handle(request: web.Request) -> web.StreamResponse:
        grant = await door.admit(request)
        body = await request.read()
        if batch := batch_in(request, body):
            return await serve_batch(splicing(plain.handle_request), request, batch, {GRANT_KEY: grant})
        # An event stream costs more than a plain reply, and only progress needs one.
        manager = streaming if b'"progressToken"' in body else plain
        return await serve_asgi(splicing(manager.handle_request), request, body, {GRANT_KEY: grant})

    async def forbid_caching(_: web.Request, response: web.StreamResponse) -> None:
        response.headers["Cache-Control"] = "no-store, no-transform"

    async def count(_: web.Request, response: web.StreamResponse) -> None:
        pipeline.metrics.count_response(response.status)

    app = web.Application(client_max_size=MAX_REQUEST_BYTES, middlewares=[_explain_outage])
    app.on_response_prepare.extend([forbid_caching, count])
    app.add_routes(door.routes())
    for path in ("/mcp", "/mcp/"):
        app.router.add_route("*", path, handle)
    # aiohttp waits twice for a handler before it cancels it.
    async with plain.run(), streaming.run(), listening(app, host, port, grace_s=GRACE_S / 2) as origin:
        yield f"{origin}/mcp"


@web.middleware
async def _explain_outage(request: web.Request, handler: Handler) -> web.StreamResponse:
    """For the steps of a sign-in, which have no tool result to say it in."""
    try:
        return await handler(request)
    except StoreUnavailable as error:
        headers = {"Retry-After": str(RETRY_AFTER_S)}
        raise web.HTTPServiceUnavailable(headers=headers, text=f"{error.message} {error.fix}") from None


def _security(settings: Settings, bound_host: str) -> TransportSecuritySettings:
    names = [*_LOOPBACK, *settings.allowed_hosts]
    if bound_host not in ("0.0.0.0", "::"):
        names.append(f"[{bound_host}]" if ":" in bound_host else bound_host)
    origins = [*(f"http://{name}:*" for name in _LOOPBACK), *settings.allowed_origins]
    if settings.public_url:
        names.append(urlsplit(settings.public_url).netloc)
        origins.append(settings.public_url)
    return TransportSecuritySettings(
        allowed_hosts=[*names, *(f"{name}:*" for name in names)],
        allowed_origins=origins,
    )
