"""Child processes that last as long as a block."""

import asyncio
import os
import socket
import time
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from chartgate_eval.bench.bench import Bench, BenchFailure

DEADLINE_S = 120
STOP_S = 5
MAX_LINE = 2**24

Command = Sequence[object]
Variables = Mapping[str, str]


@dataclass(frozen=True)
class Child:
    process: Process
    log: Path

    def failure(self, what: str) -> BenchFailure:
        tail = self.log.read_text(errors="replace")[-1500:]
        return BenchFailure(f"{what} Its log ends:\n\n```\n{tail}\n```")

    def megabytes(self) -> float:
        """Resident memory, with that of its own children, such as OPA."""
        parent = psutil.Process(self.process.pid)
        return sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True))) / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@asynccontextmanager
async def running(
    bench: Bench, command: Command, variables: Variables | None = None, *, port: int | None = None
) -> AsyncIterator[Child]:
    """With a port, wait until the process listens there. Without one, its stdout is a pipe."""
    folder = bench.new_folder()
    # The user's own settings must not send either side to a real server.
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith(("CHARTGATE_", "FHIR_"))}
    with (folder / "log").open("wb") as log:
        process = await asyncio.create_subprocess_exec(
            *map(str, command),
            env={**inherited, **(variables or {})},
            cwd=folder,
            stdin=PIPE,
            stdout=log if port else PIPE,
            stderr=log,
            limit=MAX_LINE,
        )
    child = Child(process, folder / "log")
    try:
        if port:
            await _until_listening(child, port)
        yield child
    finally:
        await _stop(process)


async def timed_output(bench: Bench, command: Command, variables: Variables) -> tuple[float, bytes]:
    """The seconds from start to exit, and what was printed."""
    started = time.perf_counter()
    async with running(bench, command, variables) as child:
        output, _ = await asyncio.wait_for(child.process.communicate(), DEADLINE_S)
        if not output:
            raise child.failure("A command printed nothing.")
        return time.perf_counter() - started, output


async def _until_listening(child: Child, port: int) -> None:
    deadline = time.monotonic() + DEADLINE_S
    while child.process.returncode is None and time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        await asyncio.sleep(0.02)
    raise child.failure("A server did not start.")


async def _stop(process: Process) -> None:
    for end in (process.terminate, process.kill):
        with suppress(ProcessLookupError, TimeoutError):
            end()
            await asyncio.wait_for(process.wait(), STOP_S)
