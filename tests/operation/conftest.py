from contextlib import AsyncExitStack

import pytest


@pytest.fixture
async def admin():
    """`await admin(agent)` gives the origin of the admin listener of that agent's gateway."""
    async with AsyncExitStack() as stack:
        yield lambda agent: stack.enter_async_context(agent.gateway.serve_admin())
