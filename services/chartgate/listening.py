"""An aiohttp application on a port, for as long as a block lasts."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from yarl import URL

from chartgate.errors import SetupError


@asynccontextmanager
async def listening(
    app: web.Application,
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    grace_s: float = 5,
    bound: socket.socket | None = None,
) -> AsyncIterator[str]:
    """Yield the origin. `bound` replaces host and port. There is no access log: URLs can hold patient ids."""
    host = bound.getsockname()[0] if bound else host
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=grace_s)
    await runner.setup()
    try:
        try:
            await (web.SockSite(runner, bound) if bound else web.TCPSite(runner, host, port)).start()
        except OSError as error:
            raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}") from None
        yield str(URL.build(scheme="http", host=host, port=runner.addresses[0][1]))
    finally:
        await runner.cleanup()
