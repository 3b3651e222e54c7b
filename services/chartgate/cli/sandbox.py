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
    help="Where to listen. Whoever reaches it can read every record, also with --smart.",
)
@click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the records in this file, and serve it without loading if it exists.",
)
@click.option("--smart", is_flag=True, help="Require a SMART sign-in, by the public client `chartgate`.")
@click.option(
    "--redirect-uri",
    multiple=True,
    metavar="URL",
    help="Register a redirect URI beside that of `chartgate login`. Repeatable; implies --smart.",
)
def sandbox(
    data: tuple[Path, ...], http: Address, db: Path | None, smart: bool, redirect_uri: tuple[str, ...]
) -> None:
    """Run a small read-only FHIR R4 server with test patients."""
    from chartgate_sandbox.loading import contents, open_or_load
    from chartgate_sandbox.server import listen, serving
    from chartgate_sandbox.smart import CLIENT_ID, LOGIN_REDIRECT, RegisteredClient, SmartOptions

    client = RegisteredClient(CLIENT_ID, [LOGIN_REDIRECT, *redirect_uri])
    options = SmartOptions(clients=[client]) if smart or redirect_uri else None

    # During the load, SIGTERM unwinds like Ctrl-C, which removes a half-written database.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(*http) as listener, closing(open_or_load(data, db)) as database:

        async def serve() -> None:
            # Started first, so that a signal sent as soon as the URL shows is a clean stop.
            stopped = asyncio.create_task(until_stopped())
            await asyncio.sleep(0)
            async with serving(database, listener, options) as url:
                click.echo(f"Chartgate sandbox at {url}\n{contents(database)}")
                if options:
                    variables = f"CHARTGATE_FHIR_URL={url} CHARTGATE_SMART_CLIENT_ID={CLIENT_ID}"
                    click.echo(f"Sign in with:\n  {variables} chartgate login")
                await stopped

        run(serve())
