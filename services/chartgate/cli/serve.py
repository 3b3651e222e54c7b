import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chartgate.cli.options import Address, address, config_option, run, start_logging

if TYPE_CHECKING:
    from chartgate import Gateway

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

log = logging.getLogger(__name__)


@click.command()
@click.option(
    "--http", type=address, metavar="[HOST:]PORT", help="Serve Streamable HTTP at /mcp instead of stdio."
)
@click.option("--admin", type=address, metavar="[HOST:]PORT", help="Serve /healthz, /readyz and /metrics.")
@config_option
def serve(http: Address | None, admin: Address | None, config: Path | None) -> None:
    """Serve MCP, over stdio unless --http is given."""
    for number in STOP_SIGNALS:
        # HTTP has nothing to close yet. A read of stdin cannot be cancelled, so stdio always ends at once.
        signal.signal(number, (lambda *_: sys.exit(0)) if http else signal.SIG_DFL)
    start_logging(as_json=True)
    run(_serve_http(http, admin, config) if http else _serve_stdio(admin, config))


async def _serve_stdio(admin: Address | None, config: Path | None) -> None:
    async with _started(admin, config) as gateway:
        await gateway.serve_stdio()


async def _serve_http(http: Address, admin: Address | None, config: Path | None) -> None:
    """A signal cancels this wherever it is, which closes in order whatever is open by then."""
    task = asyncio.current_task()

    def stop() -> None:
        if task and not task.cancelling():
            log.info("Stopping")
            task.cancel()

    for number in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        async with _started(admin, config, http):
            await asyncio.Future()


@asynccontextmanager
async def _started(
    admin: Address | None, config: Path | None, http: Address | None = None
) -> AsyncIterator["Gateway"]:
    from chartgate import Gateway, Settings

    async with Gateway(Settings.load(config)) as gateway, AsyncExitStack() as stack:
        if http:
            log.info("Serving MCP at %s", await stack.enter_async_context(gateway.serve_http(*http)))
        # Last to open and first to close, so that /readyz says yes only while calls are accepted.
        if admin:
            log.info("Serving admin at %s", await stack.enter_async_context(gateway.serve_admin(*admin)))
        # Records are many small objects without cycles. By default, looking for cycles takes a third of a call.
        gc.freeze()
        gc.set_threshold(100_000, 20, 100)
        yield gateway
