"""WSO2's fhir-mcp-server, in a Python environment of its own."""

import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import click
import platformdirs

from chartgate.errors import SetupError
from chartgate.policy.programs import conda_program
from chartgate_eval.bench.bench import Bench
from chartgate_eval.bench.clients import HANDSHAKE, Client, Transport
from chartgate_eval.bench.processes import free_port, running
from chartgate_eval.bench.servers import connected

VERSION = "0.10.0"
NAME = f"WSO2's fhir-mcp-server {VERSION}"
# It does not start with newer releases of pydantic.
PINS = (f"fhir-mcp-server=={VERSION}", "pydantic==2.11.*", "pydantic-settings<2.11")
INSTALL_S = 600


async def install() -> Path:
    """The program, installed into the user's cache if it is not there."""
    home = platformdirs.user_cache_path("chartgate") / f"fhir-mcp-server-{VERSION}"
    if not (home / ".installed").exists():
        click.echo(f"Installing {NAME} into the user's cache; this happens once", err=True)
        python = str(await conda_program("python", "3.12"))
        for command in ([python, "-m", "venv", str(home)], [str(home / "bin/pip"), "install", "-q", *PINS]):
            try:
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=INSTALL_S)
            except subprocess.SubprocessError:
                raise SetupError(f"`{' '.join(command[1:])}` failed.") from None
        (home / ".installed").touch()
    return home / "bin/fhir-mcp-server"


def variables(fhir_url: str, port: int | None) -> dict[str, str]:
    return {
        "FHIR_SERVER_BASE_URL": fhir_url,
        "FHIR_SERVER_DISABLE_AUTHORIZATION": "True",
        "FHIR_MCP_HOST": "127.0.0.1",
        "FHIR_MCP_PORT": str(port or 0),
    }


@asynccontextmanager
async def started(bench: Bench, program: Path, fhir_url: str, transport: Transport) -> AsyncIterator[Client]:
    port = free_port() if transport == "HTTP" else None
    # Both sides run at their default log level, at which both log every call.
    command = [program, "--transport", "streamable-http" if port else "stdio"]
    async with (
        running(bench, command, variables(fhir_url, port), port=port) as child,
        connected(child, port, HANDSHAKE) as client,
    ):
        yield client
