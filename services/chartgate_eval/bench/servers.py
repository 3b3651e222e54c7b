"""The gateway, and what it is measured against and in front of. Each is a process on loopback."""

import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import ClientSession
from yarl import URL

from chartgate_eval.bench.bench import Bench
from chartgate_eval.bench.clients import CURRENT, HANDSHAKE, TOKEN, Client, Transport, over_http, over_stdio
from chartgate_eval.bench.processes import Child, Command, Variables, free_port, running
from chartgate_eval.bench.records import Patient

CHARTGATE = (sys.executable, "-m", "chartgate")


def settings(bench: Bench, fhir_url: str, patient: str, **changes: str) -> Variables:
    usual = {
        "fhir_url": fhir_url,
        "fhir_profile": "generic",
        "patient": patient,
        "token": TOKEN,
        "state_dir": str(bench.new_folder()),
        "calls_per_minute": "0",
    }
    return {f"CHARTGATE_{name.upper()}": value for name, value in (usual | changes).items()}


@asynccontextmanager
async def gateway(
    bench: Bench,
    variables: Variables,
    transport: Transport = "HTTP",
    revision: str = CURRENT,
    options: Command = (),
) -> AsyncIterator[Client]:
    port = free_port() if transport == "HTTP" else None
    command = [*CHARTGATE, "serve", *options, *(["--http", port] if port else [])]
    async with (
        running(bench, command, variables, port=port) as child,
        connected(child, port, revision) as client,
    ):
        yield client


@asynccontextmanager
async def connected(server: Child, port: int | None, revision: str) -> AsyncIterator[Client]:
    opening = over_http(server, f"{origin(port)}/mcp/", revision) if port else over_stdio(server, revision)
    async with opening as client:
        yield client


@asynccontextmanager
async def replay(bench: Bench, patient: Patient) -> AsyncIterator[str]:
    """Yield the base URL."""
    port = free_port()
    async with running(bench, [*_module("replay"), port, _ndjson(bench, patient.lines)], port=port):
        yield origin(port)


@asynccontextmanager
async def sandbox(bench: Bench, lines: Iterable[bytes]) -> AsyncIterator[str]:
    """Yield the base URL."""
    port = free_port()
    command = [*CHARTGATE, "sandbox", "--http", port, "--data", _ndjson(bench, lines)]
    async with running(bench, command, port=port), ClientSession() as session:
        # It listens before it has loaded its records.
        async with session.get(f"{origin(port)}/fhir/metadata", raise_for_status=True):
            pass
        yield f"{origin(port)}/fhir"


@asynccontextmanager
async def floor(bench: Bench, fhir_url: str, target: str) -> AsyncIterator[Client]:
    """Answers any call with the server's bytes for `target`."""
    port = free_port()
    async with (
        running(bench, [*_module("proxy"), port, fhir_url, 0], port=port) as child,
        over_http(child, f"{origin(port)}/{target}", HANDSHAKE) as client,
    ):
        yield client


@asynccontextmanager
async def delayed(bench: Bench, fhir_url: str, delay_s: float) -> AsyncIterator[URL]:
    """Yield the base URL of the same server, further away."""
    port, url = free_port(), URL(fhir_url)
    async with running(bench, [*_module("proxy"), port, url.origin(), delay_s], port=port):
        yield url.with_port(port)


def origin(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def _module(name: str) -> Command:
    return [sys.executable, "-m", f"{__package__}.{name}"]


def _ndjson(bench: Bench, lines: Iterable[bytes]) -> Path:
    file = bench.new_folder() / "records.ndjson"
    file.write_bytes(b"\n".join(lines))
    return file
