"""`chartgate sandbox`."""

import asyncio
import signal
from contextlib import closing
from pathlib import Path

import click

from chartgate.cli.options import Address, address, run, until_stopped


@click.command()
@click.option(
    "--data",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A file or folder of Bundles, resources or NDJSON, gzipped or not. Repeatable "
    "[default: five generated patients].",
)
@click.option(
    "--http",
    type=address,
    default="127.0.0.1:8090",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to listen. There is no sign-in: whoever reaches it reads every record.",
)
@click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the records in this file, and serve it without loading if it exists.",
)
def sandbox(data: tuple[Path, ...], http: Address, db: Path | None) -> None:
    """Run a small read-only FHIR R4 server with test patients."""
    from chartgate_sandbox.loading import contents, open_or_load
    from chartgate_sandbox.server import listen, serving

    # During the load, SIGTERM unwinds like Ctrl-C, which removes a half-written database.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(*http) as listener, closing(open_or_load(data, db)) as database:

        async def serve() -> None:
            # Started first, so that a signal sent as soon as the URL shows is a clean stop.
            stopped = asyncio.create_task(until_stopped())
            await asyncio.sleep(0)
            async with serving(database, listener) as url:
                click.echo(f"Chartgate sandbox at {url}\n{contents(database)}")
                await stopped

        run(serve())
