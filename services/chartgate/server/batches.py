"""JSON-RPC batches over HTTP, which revision 2025-03-26 requires and the SDK refuses."""

from contextlib import suppress
from typing import Any

import msgspec
from aiohttp import web
from starlette.types import ASGIApp

from chartgate.server.asgi_bridge import serve_asgi

REVISION = "2025-03-26"
MAX_MESSAGES = 100


def batch_in(request: web.Request, body: bytes) -> list[msgspec.Raw]:
    """Empty for any other body, which is left to the SDK."""
    if request.headers.get("MCP-Protocol-Version", REVISION) == REVISION and body.lstrip().startswith(b"["):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(body, type=list[msgspec.Raw])
    return []


async def serve_batch(
    app: ASGIApp, request: web.Request, batch: list[msgspec.Raw], extra: dict[str, Any]
) -> web.StreamResponse:
    """`app` must answer in JSON, without a stream."""
    if len(batch) > MAX_MESSAGES:
        return web.Response(status=413, text=f"A batch may have {MAX_MESSAGES} messages.")
    replies = []
    for message in batch:
        response = await serve_asgi(app, request, bytes(message), extra)
        assert isinstance(response, web.Response)
        if response.status not in (200, 202, 400):
            return response  # About the headers, and so about every message.
        if response.text:
            replies.append(response.text)
    return web.json_response(text=f"[{','.join(replies)}]") if replies else web.Response(status=202)
