"""Runs one aiohttp request through an ASGI application, which is all that the SDK's HTTP side speaks."""

import asyncio
from typing import Any

from aiohttp import web
from starlette.types import ASGIApp, Message


async def serve_asgi(
    app: ASGIApp, request: web.Request, body: bytes, extra: dict[str, Any]
) -> web.StreamResponse:
    """When the client goes away, aiohttp cancels this, and with it the application."""
    scope = {
        "type": "http",
        "asgi": {"version": "3.0"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": request.scheme,
        "path": request.path,
        "query_string": request.rel_url.raw_query_string.encode(),
        "headers": [(name.lower(), value) for name, value in request.raw_headers],
        **extra,
    }
    unread = [body]
    start: Message = {}
    response: web.StreamResponse | None = None

    async def receive() -> Message:
        if unread:
            return {"type": "http.request", "body": unread.pop()}
        return await asyncio.Future[Message]()

    async def send(message: Message) -> None:
        nonlocal start, response
        if message["type"] == "http.response.start":
            start = message
            return
        if response is None:
            headers = [(name.decode(), value.decode("latin-1")) for name, value in start["headers"]]
            if not message.get("more_body"):
                response = web.Response(status=start["status"], headers=headers, body=message.get("body"))
                return
            response = web.StreamResponse(status=start["status"], headers=headers)
            await response.prepare(request)
        await response.write(message.get("body", b""))

    await app(scope, receive, send)
    return web.Response(status=500) if response is None else response
