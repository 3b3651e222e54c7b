import signal
from pathlib import Path

import click

from chartgate.cli.options import Address, address, config_option, run, start_logging, until_stopped


@click.command()
@click.option(
    "--http", type=address, metavar="[HOST:]PORT", help="Serve Streamable HTTP at /mcp instead of stdio."
)
@config_option
def serve(http: Address | None, config: Path | None) -> None:
    """Serve MCP, over stdio unless --http is given."""
    start_logging()
    run(_serve(http, config))


async def _serve(http: Address | None, config: Path | None) -> None:
    from chartgate import Gateway, Settings

    async with Gateway(Settings.load(config)) as gateway:
        if http is None:
            # A read of stdin cannot be cancelled, so signals end the process at once. That loses nothing.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            await gateway.serve_stdio()
            return
        async with gateway.serve_http(*http) as url:
            click.echo(f"Serving MCP at {url}", err=True)
            await until_stopped()
