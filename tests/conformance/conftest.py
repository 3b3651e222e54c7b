"""A gateway process on the sandbox, and the pinned Node programs that talk to it."""

import asyncio
import os
from pathlib import Path

import pytest

from chartgate import Settings
from chartgate.policy.programs import conda_program
from chartgate_sandbox.server import running_sandbox
from tests.faults.process import PIPE, serving
from tests.harness import TOKEN, held, observation, quantity

HERE = Path(__file__).parent
NODE_VERSION = "26.10.0"
RECORDS = [{"resourceType": "Patient", "id": "p"}, observation("o1", valueQuantity=quantity("7.0"))]


@pytest.fixture(scope="session")
async def node(tmp_path_factory):
    """`await node(script, *arguments)` gives its output, and fails unless it succeeds."""
    from tests.backends.backend import build_once, run_tool  # Slow, and every test run loads this file.

    programs = (await conda_program("nodejs", NODE_VERSION)).parent
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    build_once(
        lambda: run_tool("env", f"PATH={path}", "npm", "ci", "--ignore-scripts", cwd=HERE),
        sources=[HERE / "package-lock.json"],
        output=HERE / "node_modules",
    )
    home = tmp_path_factory.mktemp("home")

    async def run(script, *arguments, **variables):
        process = await asyncio.create_subprocess_exec(
            *(programs / "node", HERE / script, *arguments),
            cwd=home,
            env={"PATH": path, "HOME": str(home), "NO_COLOR": "1", **variables},
            stdout=PIPE,
            stderr=PIPE,
        )
        output, errors = await process.communicate()
        assert process.returncode == 0, (output[-9000:] + errors[-3000:]).decode(errors="replace")
        return output.decode()

    return run


@pytest.fixture(scope="session")
async def sandbox_settings(opa, tmp_path_factory):
    async with held(running_sandbox(RECORDS)) as url:
        state = str(tmp_path_factory.mktemp("state"))
        yield Settings(
            fhir_url=url, patient="p", token=TOKEN, opa_url=opa.url, opa_token=opa.token, state_dir=state
        )


@pytest.fixture(scope="session")
async def url(sandbox_settings):
    async with held(serving(sandbox_settings, "--http", "0")) as served:
        yield await served.url()
