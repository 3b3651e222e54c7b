"""These tests need Docker, so they run only when named: `pytest tests/containers`."""

import os
from pathlib import Path

import pytest

from tests.containers.stack import Stack
from tests.harness import held

HERE = Path(__file__).parent


def pytest_ignore_collect(config):
    named = [(config.invocation_params.dir / argument).resolve() for argument in config.args]
    return None if any(path.is_relative_to(HERE.resolve()) for path in named) else True


@pytest.fixture(scope="module", autouse=True)
def no_ambient_stack():
    """The shell overrides .env, and could point `down --volumes` at a stack that is in use."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("CHARTGATE_", "GATEWAY_", "COMPOSE_PRO", "COMPOSE_ENV_FILES")):
                patch.delenv(name)
        yield


@pytest.fixture(scope="module")
def stack(tmp_path_factory, no_ambient_stack):
    stack = Stack(tmp_path_factory.mktemp("stack"), "sandbox")
    with stack.compose:
        yield stack


@pytest.fixture
async def agent(stack):
    async with held(stack.agent()) as agent:
        yield agent
