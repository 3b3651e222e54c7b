"""`chartgate serve` as a process: what it logs, and how it stops."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import suppress

import aiohttp
import pytest
from aiohttp import web

from chartgate.cli.demo_tour import http_client
from chartgate.listening import listening
from tests.harness import TOKEN, Agent, bundle, eventually, fhir_response, ids, loinc, observation
from tests.operation.scraping import get, scrape

PIPE = asyncio.subprocess.PIPE


class Served:
    def __init__(self, process, state):
        self.process, self._state, self.lines = process, state, []

    async def url(self, of):
        while True:
            self.lines.append(json.loads(await asyncio.wait_for(self.process.stderr.readline(), 60)))
            if (message := self.lines[-1]["message"]).startswith(f"Serving {of} at "):
                return message.split()[-1]

    async def ended(self):
        _, rest = await asyncio.wait_for(self.process.communicate(), 30)
        self.lines += map(json.loads, rest.splitlines())
        return self.process.returncode

    def audit(self):
        files = sorted(self._state.glob("audit/*.jsonl"))
        entries = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        return [entry for entry in entries if "tool" in entry]


@pytest.fixture
async def serve(opa, fhir, tmp_path):
    processes = []

    async def spawn(*arguments, **changes):
        usual = {"fhir_url": fhir.url, "patient": "p", "token": TOKEN, "state_dir": str(tmp_path)}
        given = usual | {"opa_url": opa.url, "opa_token": opa.token} | changes
        environment = os.environ | {f"CHARTGATE_{name.upper()}": value for name, value in given.items()}
        command = [sys.executable, "-m", "chartgate", "serve", *arguments]
        processes.append(
            await asyncio.create_subprocess_exec(*command, env=environment, stdin=PIPE, stderr=PIPE)
        )
        return Served(processes[-1], tmp_path)

    yield spawn
    for process in processes:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def test_a_line_for_each_call_and_no_marker_anywhere(serve, fhir, opa):
    fhir.add(observation("marker-id", "marker-patient", code=loinc("marker-code", "marker text")))
    fhir.script("Condition", web.Response(status=500, text="marker complaint"))
    served = await serve("--http", "0", "--admin", "0", patient="marker-patient", fhir_token="marker-token")
    url, origin = await served.url("MCP"), await served.url("admin")
    async with http_client(url, TOKEN) as client:
        agent = Agent(client)
        assert ids(await agent.search("Observation", "code=marker-code")) == ["marker-id"]
        await agent.search("Condition")
        await agent.search("Observation", "marker=marker")
        await agent.read("Observation", "marker-missing")
        await agent.call("marker_tool")
    await get(f"{url}?marker", Authorization="Bearer marker")
    await get(url, Authorization=f"Bearer {TOKEN}", Host="marker.example")
    metrics = await scrape(origin)
    served.process.terminate()
    assert await served.ended() == 0

    calls = [line for line in served.lines if "outcome" in line]
    assert [line["outcome"] for line in calls] == [
        "ok",
        "server_error",
        "denied",
        "not_found",
        "unknown_tool",
    ]
    assert [line["request"] for line in calls] == [entry["request"] for entry in served.audit()]
    assert any(line["logger"].startswith("mcp.") for line in served.lines)
    for secret in ("marker", TOKEN, opa.token, fhir.url):
        assert secret not in json.dumps(served.lines) + metrics.text


async def test_a_refused_edit_is_logged_without_its_text(serve, site):
    served = await serve("--admin", "0", opa_url="", opa_token="", policy_dir=site())
    await served.url("admin")
    site('blocked := {"marker-patient" ,,}')
    message = json.loads(await asyncio.wait_for(served.process.stderr.readline(), 30))["message"]
    assert "site.rego:3" in message
    assert "marker" not in message


async def test_sigterm_lets_a_call_finish_and_audits_one_that_does_not(serve, fhir):
    release = asyncio.Event()

    async def slow(_):
        await release.wait()
        return fhir_response(bundle(observation("o")))

    fhir.script("Observation", slow)
    fhir.script("Condition", lambda _: asyncio.Future())
    served = await serve("--http", "0")
    url = await served.url("MCP")

    async def search(kind):
        params = {"name": "fhir_search", "arguments": {"resource_type": kind}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json, text/event-stream"}
        async with aiohttp.request("POST", url, json=message, headers=headers) as response:
            return (await response.json())["result"]["structuredContent"]

    async def refuses_connections():
        try:
            await get(url)
        except aiohttp.ClientConnectionError:
            return True

    finishing, stuck = (asyncio.create_task(search(kind)) for kind in ("Observation", "Condition"))
    await eventually(lambda: fhir.asked("Observation") and fhir.asked("Condition"))
    served.process.terminate()
    await eventually(refuses_connections)
    served.process.terminate()
    release.set()

    assert ids(await finishing) == ["o"]
    with pytest.raises(aiohttp.ClientError):
        await stuck
    assert await served.ended() == 0
    assert [entry["outcome"] for entry in served.audit()] == ["ok", "cancelled"]


async def test_sigterm_during_start_up(serve):
    asked = asyncio.Event()

    async def never_decide(_):
        asked.set()
        await asyncio.Future()

    app = web.Application()
    app.router.add_post("/{path:.*}", never_decide)
    async with listening(app, grace_s=0.01) as url:
        served = await serve("--http", "0", opa_url=url)
        await eventually(asked.is_set, 60)
        served.process.terminate()
        assert await served.ended() == 0
    assert [line["message"] for line in served.lines] == ["Stopping"]


async def test_admin_beside_stdio(serve):
    served = await serve("--admin", "0")
    assert await get(f"{await served.url('admin')}/readyz") == (200, "Ready.\n")
    served.process.stdin.close()
    assert await served.ended() == 0


def logging_program(body, as_json=True):
    start = f"import asyncio, logging, threading, warnings\nfrom chartgate.cli.options import *\nstart_logging(as_json={as_json})\n"
    return [sys.executable, "-c", start + body]


FAULTS = """
def fail(error): raise error("marker")
async def task(): fail(KeyError)
async def main():
    asyncio.create_task(task())
    await asyncio.sleep(0)
run(main())
(thread := threading.Thread(target=fail, args=[OSError])).start()
thread.join()
warnings.warn("marker")
logging.getLogger("library").error("%s", "marker")
fail(ValueError)
"""


@pytest.mark.parametrize("as_json", [True, False])
def test_uncaught_exceptions_show_as_type_and_place(as_json):
    logged = subprocess.run(logging_program(FAULTS, as_json), capture_output=True, text=True).stderr
    assert "marker" not in logged
    assert all(name in logged for name in ("KeyError", "OSError", "ValueError"))
    assert logged.count("__main__:5 fail") == 3
    assert {line.startswith("{") for line in logged.splitlines()} == {as_json}


def test_an_unread_stderr_does_not_halt_the_process():
    body = "log = logging.getLogger('chartgate')\nfor _ in range(5000): log.info('x')\nprint(flush=True)\ninput()\nlog.info('last')"
    with subprocess.Popen(logging_program(body), stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        process.stdout.readline()
        held = os.read(process.stderr.fileno(), 2**24).splitlines()
        _, last = process.communicate(b"\n")
    assert len(held) + json.loads(last)["lines_dropped"] == 5000
