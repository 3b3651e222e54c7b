"""MCP Inspector's CLI and the TypeScript SDK as clients, over both transports and in both eras."""

import json

import pytest

from tests.faults.process import SERVE, environment
from tests.harness import TOKEN

TRANSPORTS = pytest.mark.parametrize("transport", ["http", "stdio"])


def check_record(result):
    assert '"value":7.0' in result["content"][0]["text"]
    assert result["structuredContent"]["records"][0]["valueQuantity"]["value"] == "7.0"


@TRANSPORTS
@pytest.mark.parametrize("sdk", ["1", "legacy", "modern"])
async def test_typescript_sdk(node, url, sandbox_settings, sdk, transport):
    target = [url] if transport == "http" else SERVE
    got = json.loads(await node("client.js", sdk, *target, **environment(sandbox_settings)))
    check_record(got["found"])
    assert got["missing"]["isError"] and got["missing"]["structuredContent"]["error"]["code"] == "not_found"
    assert "fhir_search" in got["tools"] and got["prompts"]
    assert got["resources"] and all(read["contents"][0]["text"] for read in got["resources"])


@pytest.fixture
def inspect(node, url, sandbox_settings, tmp_path):
    servers = {
        "http": {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}},
        "stdio": {"command": SERVE[0], "args": SERVE[1:], "env": environment(sandbox_settings)},
    }
    (config := tmp_path / "servers.json").write_text(json.dumps({"mcpServers": servers}))

    async def run(server, *arguments):
        chosen = ("--config", config, "--server", server, "--stored-auth-only", "--connect-timeout", "60000")
        return json.loads(await node("node_modules/.bin/mcp-inspector", "--cli", *chosen, *arguments))

    return run


@TRANSPORTS
@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_inspector_calls_a_tool(inspect, transport, era):
    call = (
        "--method",
        "tools/call",
        "--tool-name",
        "fhir_read",
        "--tool-arg",
        "resource_type=Observation",
        "id=o1",
    )
    check_record(await inspect(transport, "--protocol-era", era, *call))


async def test_inspector_finds_the_schemas_portable(inspect):
    assert (await inspect("http", "--method", "tools/list", "--strict"))["tools"]
