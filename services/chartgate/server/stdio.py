"""MCP over standard input and output."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import msgspec
from mcp.server.stdio import stdio_server

from chartgate.identity.grant import Grant
from chartgate.server.pipeline import Pipeline
from chartgate.server.protocol import mcp_server
from chartgate.server.splice import Splicer
from chartgate.settings import MIB

MAX_LINE_BYTES = MIB
# The SDK is silent on a line that is not JSON.
_TOO_LONG = (
    b'{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"A message may have %d bytes."}}\n'
    % MAX_LINE_BYTES
)


class Pipes:
    """Both files that the SDK asks for. Its own take a thread for each read, write and flush."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, splicer: Splicer) -> None:
        self._reader = reader
        self._writer = writer
        self._splicer = splicer

    @classmethod
    async def open(cls, splicer: Splicer) -> "Pipes":
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_LINE_BYTES)
        wire_in, wire_out = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
        os.dup2(2, 1)  # Stray output goes to stderr.
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), wire_in)
        transport, protocol = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, wire_out)
        transport.set_write_buffer_limits(0)  # So that a flush leaves nothing unwritten.
        return cls(reader, asyncio.StreamWriter(transport, protocol, None, loop), splicer)

    async def __aiter__(self) -> AsyncIterator[str]:
        while not self._reader.at_eof():
            if (line := await self._next_line()) is None:
                self._writer.write(_TOO_LONG)
            elif line.strip():
                for message in _messages_in(line):
                    yield message.decode(errors="replace")

    async def _next_line(self) -> bytes | None:
        """None for a line over the limit, which is skipped to its end."""
        fits = True
        while True:
            try:
                line = await self._reader.readuntil()
            except asyncio.IncompleteReadError as end:
                line = end.partial
            except asyncio.LimitOverrunError as overrun:
                await self._reader.readexactly(overrun.consumed)
                fits = False
                continue
            return line if fits else None

    async def write(self, text: str) -> None:
        self._writer.write(self._splicer.fill(text.encode()))

    async def flush(self) -> None:
        await self._writer.drain()


def _messages_in(line: bytes) -> list[bytes]:
    """Revision 2025-03-26 allows batches, which the SDK would ignore. Each message gets its own reply."""
    if line.lstrip().startswith(b"["):
        with suppress(ValueError, RecursionError):
            return list(map(bytes, msgspec.json.decode(line, type=list[msgspec.Raw])))
    return [line]


async def serve_stdio(pipeline: Pipeline, grant: Grant) -> None:
    """Serve until stdin ends."""
    # Hosts give pipes or sockets. An event loop cannot wait on a file, so that is left to the SDK.
    piped = all(stat.S_ISFIFO(mode := os.fstat(fd).st_mode) or stat.S_ISSOCK(mode) for fd in (0, 1))
    splicer = Splicer() if piped else None
    pipes: Any = await Pipes.open(splicer) if splicer else None
    server = mcp_server(pipeline, grant, splicer)
    async with stdio_server(pipes, pipes) as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
