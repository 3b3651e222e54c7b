"""MCP over standard input and output."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator
from typing import Any

from mcp.server.stdio import stdio_server

from chartgate.identity.grant import Grant
from chartgate.server.pipeline import Pipeline
from chartgate.server.protocol import mcp_server
from chartgate.server.splice import Splicer
from chartgate.settings import MIB

MAX_LINE_BYTES = MIB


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
            try:
                line = await self._reader.readline()
            except ValueError:
                line = b"a line over the limit"  # The SDK answers with a parse error.
            if line.strip():
                yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(self._splicer.fill(text.encode()))

    async def flush(self) -> None:
        await self._writer.drain()


async def serve_stdio(pipeline: Pipeline, grant: Grant) -> None:
    """Serve until stdin ends."""
    # Hosts give pipes or sockets. An event loop cannot wait on a file, so that is left to the SDK.
    piped = all(stat.S_ISFIFO(mode := os.fstat(fd).st_mode) or stat.S_ISSOCK(mode) for fd in (0, 1))
    splicer = Splicer() if piped else None
    pipes: Any = await Pipes.open(splicer) if splicer else None
    server = mcp_server(pipeline, grant, splicer)
    async with stdio_server(pipes, pipes) as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
