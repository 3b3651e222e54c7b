"""What an agent has for one question, and the trail of what it did with it."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types import TextContent
from msgspec import Struct

Json = dict[str, Any]
CALL_S = 120


class Tool(NamedTuple):
    name: str
    description: str
    schema: Json


class Reply(NamedTuple):
    text: str
    wire_bytes: int
    failed: bool = False


class Call(Struct):
    tool: str
    arguments: Json
    text: str
    text_bytes: int
    wire_bytes: int
    failed: bool
    seconds: float


@dataclass
class Session:
    send: Callable[[str, Json], Awaitable[Reply]] | None = None
    tools: list[Tool] = field(default_factory=list)
    instructions: str = ""
    pasted: str = ""
    protocol: str = ""
    calls: list[Call] = field(default_factory=list)

    async def call(self, tool: str, arguments: Json) -> Call:
        started = time.perf_counter()
        if self.send and any(tool == offered.name for offered in self.tools):
            reply = await self.send(tool, arguments)
        else:
            reply = Reply("There is no such tool.", 0, failed=True)
        size, seconds = len(reply.text.encode()), time.perf_counter() - started
        self.calls.append(Call(tool, arguments, reply.text, size, reply.wire_bytes, reply.failed, seconds))
        return self.calls[-1]


class _Meter(httpx2.AsyncHTTPTransport):
    """Counts the bytes of each tool call's HTTP response body as they arrive, before any parsing."""

    received = 0

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = await super().handle_async_request(request)
        if request.method != "POST" or json.loads(request.content).get("method") != "tools/call":
            return response
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        body = b"".join([chunk async for chunk in response.stream])
        await response.aclose()
        self.received += len(body)
        return httpx2.Response(response.status_code, headers=response.headers, content=body)


@asynccontextmanager
async def mcp_session(url: str, *, token: str = "", mode: str = "auto") -> AsyncIterator[Session]:
    # Both servers are plain HTTP on loopback, and loading the trust store for each question takes longer than it.
    meter = _Meter(verify=False)
    headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token}"} if token else {})
    async with (
        httpx2.AsyncClient(transport=meter, headers=headers, trust_env=False, timeout=CALL_S) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):

        async def send(tool: str, arguments: Json) -> Reply:
            before = meter.received
            try:
                result = await client.call_tool(tool, arguments)
            except MCPError as error:
                return Reply(str(error), meter.received - before, failed=True)
            text = "\n".join(block.text for block in result.content if isinstance(block, TextContent))
            return Reply(text, meter.received - before, bool(result.is_error))

        listed = (await client.list_tools()).tools
        tools = [Tool(tool.name, tool.description or "", tool.input_schema) for tool in listed]
        yield Session(send, tools, client.instructions or "", protocol=client.protocol_version)
