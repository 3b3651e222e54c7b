"""What several commands share. Heavy imports stay inside commands, so that `--help` is quick."""

import asyncio
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

T = TypeVar("T")

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="TOML file of settings [default: $CHARTGATE_CONFIG]. CHARTGATE_<NAME> variables override it.",
)


class Address(NamedTuple):
    host: str
    port: int


def address(text: str) -> Address:
    """HOST:PORT as a click type. A port alone means loopback."""
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and int(port) < 65536):
        raise ValueError(f"{text!r} is not HOST:PORT or PORT")
    return Address(host.strip("[]") or "127.0.0.1", int(port))


def tool_arguments(pairs: tuple[str, ...]) -> dict[str, Any]:
    """NAME=VALUE pairs. A repeated name gives a list."""
    given: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.UsageError(f"{pair!r} is not NAME=VALUE.")
        given.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in given.items()}


def run(main: Coroutine[Any, Any, T]) -> T:
    import uvloop

    return uvloop.run(main)


async def until_stopped() -> None:
    """Wait for SIGINT or SIGTERM, so that whatever is open gets closed in order."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()


def start_logging(level: str = "INFO", *, as_json: bool = False) -> None:
    from chartgate.server.logs import log_to_stderr

    log_to_stderr(level, as_json=as_json)
