from pathlib import Path
from typing import Any

import click

from chartgate.cli.options import config_option, run, tool_arguments


@click.command()
@click.argument("tool")
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@config_option
def call(tool: str, pairs: tuple[str, ...], config: Path | None) -> None:
    """Run one tool and print its result. Repeat a name to give a list.

    \b
    chartgate call fhir_search resource_type=Observation params=code=4548-4 params=_sort=-date

    A failed call exits with 1. Cursors and handles end with the command.
    """
    if not run(_call(tool, tool_arguments(pairs), config)):
        raise SystemExit(1)


async def _call(tool: str, arguments: dict[str, Any], config: Path | None) -> bool:
    from chartgate import Gateway, Settings

    async with Gateway(Settings.load(config)) as gateway:
        reply = await gateway.reply(tool, arguments, client="chartgate call")
    click.echo(reply.text)
    return not reply.is_error
