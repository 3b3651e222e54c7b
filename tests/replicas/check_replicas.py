"""Two `chartgate serve --http` processes behind nginx, with Valkey and OPA."""

import asyncio
import json
import subprocess
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import pytest

from chartgate.audit.lines import Keys
from chartgate.cli.demo_tour import http_client
from tests.harness import TOKEN, Agent, code_of, eventually, ids, observation
from tests.operation.scraping import get
from tests.sign_in.hosts import free_port
from tests.store.servers import Server, ValkeyServer, program

SECRET = "a-secret-of-both-replicas"
CALLERS, CALLS_EACH = 8, 75


class Replica(Server):
    def __init__(self, folder, **settings):
        folder.mkdir()
        self.folder, self.mcp_port, admin = folder, free_port(), free_port()
        self.readyz = f"http://127.0.0.1:{admin}/readyz"
        self.variables = {
            f"CHARTGATE_{name.upper()}": str(value)
            for name, value in (settings | {"state_dir": folder}).items()
        }
        self.command = [program("chartgate"), "serve", f"--http={self.mcp_port}", f"--admin={admin}"]
        super().__init__(self.command, admin, folder / "log", self.variables)

    def audit(self):
        """The whole lines of a log that verifies."""
        subprocess.run([program("chartgate"), "audit", "verify"], env=self.variables, check=True)
        files = sorted(self.folder.glob("audit/*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_text().split("\n")[:-1]]


@pytest.fixture
async def site(opa, fhir, tmp_path):
    async with AsyncExitStack() as stack:
        valkey = await stack.enter_async_context(ValkeyServer(tmp_path))
        settings = {"fhir_url": fhir.url, "patient": "p", "token": TOKEN, "calls_per_minute": 60_000}
        settings |= {"opa_url": opa.url, "opa_token": opa.token, "valkey_url": valkey.url, "secret": SECRET}
        replicas = [await stack.enter_async_context(Replica(tmp_path / name, **settings)) for name in "ab"]
        ports = {"port": free_port(), "first": replicas[0].mcp_port, "second": replicas[1].mcp_port}
        (tmp_path / "nginx.conf").write_text(Path(__file__).with_name("nginx.conf").read_text() % ports)
        command = [program("nginx"), "-p", tmp_path, "-e", "stderr", "-c", "nginx.conf"]
        await stack.enter_async_context(Server(command, ports["port"], tmp_path / "nginx.log"))
        url = f"http://127.0.0.1:{ports['port']}/mcp"
        yield SimpleNamespace(url=url, replicas=replicas, valkey=valkey, settings=settings)


async def test_cursors_and_handles_continue_on_the_other_replica(site, fhir):
    expected = [f"o{number}" for number in range(40)]
    fhir.add(*map(observation, expected))
    fhir.page_size = 15
    async with http_client(site.url, TOKEN) as client:
        agent = Agent(client)
        assert ids(*await agent.pages(await agent.search("Observation", page_size=4))) == expected
        handle = (await agent.call("fhir_aggregate", resource_type="Observation", op="count"))["handle"]
        for _ in site.replicas:
            assert sorted(ids(await agent.call("fhir_result", handle=handle, page_size=40))) == sorted(
                expected
            )
    for replica in site.replicas:
        assert {"fhir_page", "fhir_result"} <= {entry["tool"] for entry in replica.audit()}


async def test_a_kill_under_load_loses_no_record_of_what_was_released(site, fhir):
    fhir.add(*(observation(f"o{caller}-{n}") for caller in range(CALLERS) for n in range(CALLS_EACH)))
    doomed, survivor = site.replicas
    received, lost = {}, []

    async def keep_reading(session, caller):
        for id_ in (f"o{caller}-{n}" for n in range(CALLS_EACH)):
            call = {"name": "fhir_read", "arguments": {"resource_type": "Observation", "id": id_}}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            try:
                async with session.post(site.url, json=message, raise_for_status=True) as response:
                    received[id_] = (await response.json())["result"]["content"][0]["text"]
            except aiohttp.ClientError:
                lost.append(id_)
            if len(received) == CALLERS * CALLS_EACH // 3 and doomed.process.returncode is None:
                doomed.process.kill()

    headers = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json, text/event-stream"}
    async with aiohttp.ClientSession(headers=headers) as session:
        await asyncio.gather(*(keep_reading(session, caller) for caller in range(CALLERS)))

    assert await doomed.process.wait() == -9
    assert len(lost) <= 2 * CALLERS  # Only calls that were in flight, or on a connection that had just died.
    digest, chains = Keys(SECRET.encode()).digest, [doomed.audit(), survivor.audit()]
    audited = Counter(
        (entry["result"], released)
        for chain in chains
        for entry in chain
        for released in entry["released"].get("Observation", ())
    )
    for id_, text in received.items():
        assert ids(json.loads(text)) == [id_]
        assert audited[digest(text), digest(f"Observation/{id_}")] == 1
    assert 50 < len(chains[0]) < len(chains[1])
    print(f"{len(received)} received, {len(lost)} failed; chains of {list(map(len, chains))}")

    await doomed.start()
    async with http_client(f"http://127.0.0.1:{doomed.mcp_port}/mcp", TOKEN) as client:
        assert ids(await Agent(client).read("Observation", "o0-0")) == ["o0-0"]
    assert doomed.audit()[-1]["prev"] == chains[0][-1]["mac"]


async def test_valkey_down_and_back(site, fhir):
    async def readiness():
        return {await get(replica.readyz) for replica in site.replicas}

    async def ready():
        return await readiness() == {(200, "Ready.\n")}

    fhir.add(observation("a"), observation("b"))
    async with http_client(site.url, TOKEN) as client:
        agent = Agent(client)
        cursor = (await agent.search("Observation", page_size=1))["cursor"]
        await site.valkey.kill()
        for _ in site.replicas:
            assert code_of(await agent.call("fhir_page", cursor=cursor)) == "store_unavailable"
        assert await readiness() == {(503, "Not ready, because Valkey did not answer.\n")}
        await site.valkey.start()
        await eventually(ready)
        assert code_of(await agent.call("fhir_page", cursor=cursor)) == "expired"
        assert ids(*await agent.pages(await agent.search("Observation", page_size=1))) == ["a", "b"]
    for replica in site.replicas:
        log = replica.log.read_text()
        assert log.count("because Valkey did not answer") == log.count("Valkey works again") == 1
        assert "password" not in log


async def test_a_replica_with_another_secret_does_not_start(site, tmp_path):
    odd = Replica(tmp_path / "odd", **site.settings | {"secret": "some-other-secret"})
    ended = subprocess.run(odd.command, env=odd.variables, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert "Give all replicas the same secret" in ended.stderr
