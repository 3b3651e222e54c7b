"""`chartgate serve` as a process, and clients that see its replies as bytes."""

import asyncio
import json
import os
import re
import resource
import sys
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

import aiohttp
import msgspec

from tests.harness import TOKEN, eventually

PIPE = asyncio.subprocess.PIPE
SERVE = (sys.executable, "-m", "chartgate", "serve")
MODERN, HANDSHAKE = "2026-07-28", "2025-11-25"
# Of heap and private mappings. Past it an allocation fails, and the check with it.
MEMORY_CAP = 512 * 1024**2

_ids = count(1)


def environment(settings):
    given = {name: value for name, value in msgspec.structs.asdict(settings).items() if value not in ("", ())}
    return {f"CHARTGATE_{name.upper()}": str(value) for name, value in given.items()}


class Served:
    def __init__(self, process, settings):
        self.process, self.settings, self.log = process, settings, ""

    async def follow_log(self):
        while chunk := await self.process.stderr.read(65_536):
            self.log += chunk.decode(errors="replace")

    async def url(self):
        def announced():
            assert self.process.returncode is None, self.log
            return re.search(r'Serving MCP at ([^"]+)"', self.log)

        return (await eventually(announced, 90))[1]

    def audit(self):
        files = sorted(Path(self.settings.state_dir, "audit").glob("*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_bytes().split(b"\n")[:-1]]

    def cap_memory(self):
        """After start-up, so that the gateway's OPA does not inherit it."""
        resource.prlimit(self.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, resource.RLIM_INFINITY))


@asynccontextmanager
async def serving(settings, *arguments):
    process = await asyncio.create_subprocess_exec(
        *SERVE,
        *arguments,
        env=os.environ | environment(settings),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        limit=2**22,
    )
    served = Served(process, settings)
    following = asyncio.create_task(served.follow_log())
    try:
        yield served
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        following.cancel()
        await process.stdout.read()
        await process.wait()


def request(method, revision=HANDSHAKE, /, **params):
    if revision == MODERN:
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientCapabilities": {},
            **params.get("_meta", {}),
        }
    return {"jsonrpc": "2.0", "id": next(_ids), "method": method, "params": params}


def text_of(wire):
    return json.loads(wire)["result"]["content"][0]["text"]


class HttpWire:
    def __init__(self, session, url, revision):
        self.session, self.url, self.revision = session, url, revision

    def headers(self, method="tools/call", name="fhir_search"):
        return {
            "Authorization": f"Bearer {TOKEN}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": self.revision,
            "Mcp-Method": method,
            "Mcp-Name": name,
        }

    async def post(self, body, **about):
        async with self.session.post(self.url, data=body, headers=self.headers(**about)) as response:
            return response.status, await response.read()

    async def call(self, tool, /, **arguments):
        message = request("tools/call", self.revision, name=tool, arguments=arguments)
        status, wire = await self.post(json.dumps(message), name=tool)
        assert status == 200, wire
        return wire


@asynccontextmanager
async def http_wire(url, revision=MODERN):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield HttpWire(session, url, revision)


class StdioWire:
    def __init__(self, served, revision):
        self.served, self.revision = served, revision

    def send(self, message):
        self.served.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self):
        line = await asyncio.wait_for(self.served.process.stdout.readline(), 60)
        assert line, self.served.log[-3000:]
        return line

    async def call(self, tool, /, **arguments):
        self.send(request("tools/call", self.revision, name=tool, arguments=arguments))
        return await self.receive()


@asynccontextmanager
async def stdio_wire(settings, revision=MODERN):
    async with serving(settings) as served:
        wire = StdioWire(served, revision)
        if revision != MODERN:
            client = {"name": "wire", "version": "1"}
            wire.send(request("initialize", protocolVersion=revision, capabilities={}, clientInfo=client))
            assert json.loads(await wire.receive())["result"]["protocolVersion"] == revision
            wire.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield wire
