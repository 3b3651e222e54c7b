import os
import platform
import signal
import subprocess
import tempfile
import time
from datetime import date
from importlib.metadata import version
from pathlib import Path

import click
import platformdirs
import psutil
import uvloop

from chartgate.errors import SetupError
from chartgate.policy.programs import find_opa
from chartgate_eval.bench.bench import Bench, BenchFailure
from chartgate_eval.bench.records import Records
from chartgate_eval.bench.sections import BY_DEFAULT, SECTIONS

POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(list(SECTIONS), case_sensitive=False),
    help=f"A section to run. Repeatable [default: {', '.join(BY_DEFAULT)}].",
)
@click.option("--match", default="", help="Measure only the rows whose name holds this text.")
@click.option("--seconds", type=POSITIVE, default=1.0, show_default=True, help="Length of a run under load.")
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="Runs for each median.")
@click.option(
    "--scale", type=POSITIVE, default=1.0, help="Multiplies the records of scan and the calls of soak."
)
@click.option("--peer/--no-peer", default=True, help="Compare with WSO2's fhir-mcp-server, installed once.")
@click.option(
    "--data",
    envvar="FHIR_DATA",
    show_envvar=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with synthea* and mimic* folders of records [default: generated patients].",
)
def main(
    only: tuple[str, ...], match: str, seconds: float, runs: int, scale: float, peer: bool, data: Path | None
) -> None:
    """Measure the gateway, and print Markdown tables."""
    # SIGTERM unwinds like Ctrl-C, which stops every process that was started.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # The usual temporary folder may be in memory, where the audit's fsync would be free.
    cache = platformdirs.user_cache_path("chartgate", ensure_exists=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=cache) as folder:
        try:
            bench = Bench(Path(folder), Records(data), match, seconds, runs, scale, peer)
            uvloop.run(_report(bench, only or BY_DEFAULT))
        except SetupError as error:
            raise click.ClickException(str(error)) from None


async def _report(bench: Bench, names: tuple[str, ...]) -> None:
    click.echo(f"{await _machine()}\n")
    failed = []
    for name in names:
        started = time.monotonic()
        click.echo(f"## {name.capitalize()}\n")
        try:
            async for block in SECTIONS[name](bench):
                click.echo(f"{block}\n")
        except BenchFailure as failure:
            failed.append(name)
            click.echo(f"**Failed:** {failure}\n")
        click.echo(f"{name} took {time.monotonic() - started:.0f} s", err=True)
    if failed:
        raise click.ClickException(f"These sections failed: {', '.join(failed)}.")


async def _machine() -> str:
    opa = subprocess.check_output([await find_opa(), "version"], text=True).split()[1]
    packages = ", ".join(f"{name} {version(name)}" for name in ("chartgate", "mcp", "aiohttp", "uvloop"))
    return (
        f"Measured on {date.today()}: {platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, load average {os.getloadavg()[0]:.1f} at the start. "
        f"Python {platform.python_version()}, OPA {opa}, {packages}. The gateway is one `chartgate serve` "
        "process with its own OPA, the shipped bundle and the durable audit. "
        "It shares the cores with the FHIR server and the callers."
    )


if __name__ == "__main__":
    main()
