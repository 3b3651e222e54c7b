"""Raw JSON-RPC over HTTP and pipes. The SDK's client would cost more than the servers that it measures."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from typing import Literal

import aiohttp
import orjson

from chartgate.fhir.exact_json import Json
from chartgate_eval.bench.bench import BenchFailure
from chartgate_eval.bench.processes import DEADLINE_S, Child

Transport = Literal["HTTP", "stdio"]
TRANSPORTS: tuple[Transport, ...] = ("HTTP", "stdio")
CURRENT = "2026-07-28"
# The newest revision with a handshake that the peer speaks too.
HANDSHAKE = "2025-06-18"
TOKEN = "only-for-this-benchmark"

_CLIENT = {"name": "chartgate-bench", "version": "1"}
_META = {
    "io.modelcontextprotocol/protocolVersion": CURRENT,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_REPLY_ID = re.compile(rb'\{"jsonrpc": ?"2.0", ?"id": ?(\d+)')


class Client(ABC):
    def __init__(self, server: Child, revision: str) -> None:
        self.server = server
        self.revision = revision
        self._ids = count(1)

    async def request(self, method: str, params: Json) -> bytes:
        """The whole reply, unparsed."""
        if self.revision == CURRENT:
            params = params | {"_meta": _META}
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        try:
            async with asyncio.timeout(DEADLINE_S):
                return await self._send(message)
        except (aiohttp.ClientError, OSError) as error:
            raise self.server.failure(f"A server gave no answer to {method} ({error!r}).") from None

    async def call(self, tool: str, arguments: Json) -> bytes:
        return await self.request("tools/call", {"name": tool, "arguments": arguments})

    async def listed(self, method: str, key: str) -> list[Json]:
        """Empty if the server lacks the method."""
        return list(orjson.loads(await self.request(method, {})).get("result", {}).get(key, []))

    async def tools(self) -> set[str]:
        return {tool["name"] for tool in await self.listed("tools/list", "tools")}

    @abstractmethod
    async def _send(self, message: Json) -> bytes: ...


class _Http(Client):
    def __init__(self, server: Child, revision: str, session: aiohttp.ClientSession, url: str) -> None:
        super().__init__(server, revision)
        self._session = session
        self._url = url

    async def _send(self, message: Json) -> bytes:
        headers = {"Mcp-Method": message["method"]}
        if name := message["params"].get("name") or message["params"].get("uri"):
            headers["Mcp-Name"] = name
        async with self._session.post(
            self._url, data=orjson.dumps(message), headers=headers, allow_redirects=False
        ) as reply:
            return await reply.read()


class _Stdio(Client):
    def __init__(self, server: Child, revision: str) -> None:
        super().__init__(server, revision)
        self._waiting: dict[int, asyncio.Future[bytes]] = {}

    def write(self, message: Json) -> None:
        assert self.server.process.stdin
        if self.server.process.stdin.is_closing():
            raise BrokenPipeError
        self.server.process.stdin.write(orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE))

    async def read_replies(self) -> None:
        assert self.server.process.stdout
        async for line in self.server.process.stdout:
            id_ = int(found[1]) if (found := _REPLY_ID.match(line)) else orjson.loads(line).get("id")
            if id_ in self._waiting:
                self._waiting.pop(id_).set_result(line)
        for reply in self._waiting.values():
            reply.set_exception(BrokenPipeError())

    async def _send(self, message: Json) -> bytes:
        self.write(message)
        reply = self._waiting[message["id"]] = asyncio.Future[bytes]()
        try:
            return await reply
        finally:
            self._waiting.pop(message["id"], None)


@asynccontextmanager
async def over_http(server: Child, url: str, revision: str) -> AsyncIterator[Client]:
    """Both sides are stateless over HTTP, so there is no handshake to make."""
    headers = {
        "Accept": "application/json, text/event-stream",
        "Authorization": f"Bearer {TOKEN}",
        "Content-Type": "application/json",
        "MCP-Protocol-Version": revision,
    }
    async with aiohttp.ClientSession(headers=headers, skip_auto_headers=["Accept-Encoding"]) as session:
        yield _Http(server, revision, session, url)


@asynccontextmanager
async def over_stdio(server: Child, revision: str) -> AsyncIterator[Client]:
    client = _Stdio(server, revision)
    reading = asyncio.create_task(client.read_replies())
    try:
        if revision != CURRENT:
            hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": _CLIENT}
            await client.request("initialize", hello)
            client.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield client
    finally:
        reading.cancel()


def text_of(reply: bytes) -> str:
    """The text of a tool's result or of a resource."""
    match orjson.loads(reply):
        case {"result": {"isError": True, "content": [{"text": text}]}} | {"error": {"message": text}}:
            raise BenchFailure(f"A call failed: {text[:400]}")
        case {"result": {"content": [{"text": text}]} | {"contents": [{"text": text}]}}:
            return str(text)
    raise BenchFailure(f"A reply has no text: {reply[:400]!r}")
