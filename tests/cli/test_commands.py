"""The installed command, in processes of its own."""

import asyncio
import json
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.harness import Agent, eventually, ids, observation, quantity

PIPE = asyncio.subprocess.PIPE


@pytest.fixture
def environment(fhir, tmp_path):
    fhir.add(observation("o", valueQuantity=quantity("7.0")))
    names = {"FHIR_URL": fhir.url, "PATIENT": "p", "STATE_DIR": str(tmp_path / "state")}
    return os.environ | {f"CHARTGATE_{name}": value for name, value in names.items()}


async def spawn(environment, *arguments):
    command = [sys.executable, "-m", "chartgate", *arguments]
    return await asyncio.create_subprocess_exec(
        *command, env=environment, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )


async def run(environment, *arguments):
    process = await spawn(environment, *arguments)
    out, err = await process.communicate()
    return process.returncode, out.decode(), err.decode()


async def test_demo_checks_itself():
    status, out, _ = await run(os.environ, "demo", "--check")
    assert (status, out.count("ok:")) == (0, 7)


async def test_call_then_verify(environment):
    search = ["call", "fhir_search", "resource_type=Observation", "params=code=4548-4", "format=fhir"]
    status, out, _ = await run(environment, *search, "params=status=final")
    assert (status, '"value":7.0' in out) == (0, True)
    status, out, _ = await run(environment, *search, "params=cod=1")
    assert (status, json.loads(out)["error"]["code"]) == (1, "param_not_listed")
    assert (await run(environment, "audit", "verify"))[0] == 0


async def test_bad_setting_is_one_clear_line(environment):
    status, out, err = await run(environment | {"CHARTGATE_PATEINT": "p"}, "serve")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "Did you mean 'patient'" in err


@pytest.mark.parametrize(("host", "mode"), [("claude-code", "auto"), ("vscode", "legacy")])
async def test_printed_configuration_serves_over_stdio(environment, host, mode):
    _, out, err = await run(environment | {"CHARTGATE_TOKEN": "secret-0123456789"}, "connect", host)
    entry = (
        json.loads(shlex.split(out)[-1]) if host == "claude-code" else json.loads(out)["servers"]["chartgate"]
    )
    assert "secret-0123456789" not in out + err

    server = StdioServerParameters(command=entry["command"], args=entry["args"], env=entry["env"])
    async with Client(server, mode=mode) as client:
        assert ids(await Agent(client).search("Observation")) == ["o"]


@pytest.mark.skipif(sys.platform != "linux", reason="Finds processes in /proc")
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, "end of input"])
async def test_opa_ends_with_the_gateway(environment, ending):
    gateway = await spawn(environment, "serve")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    gateway.stdin.write(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).encode() + b"\n"
    )
    assert json.loads(await gateway.stdout.readline())["id"] == 1
    (opa,) = [
        status for status in Path("/proc").glob("[0-9]*/status") if f"PPid:\t{gateway.pid}\n" in read(status)
    ]

    gateway.stdin.close() if ending == "end of input" else gateway.send_signal(ending)

    await eventually(lambda: gateway.returncode is not None)
    assert await gateway.stdout.read() == b""
    assert gateway.returncode == (0 if ending == "end of input" else -ending)
    await eventually(lambda: "State:\tZ" in (read(opa) or "State:\tZ"))


def read(path):
    try:
        return path.read_text()
    except OSError:
        return ""
