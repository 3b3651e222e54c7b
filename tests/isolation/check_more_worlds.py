"""Non-interference on more seeds than the usual suite has time for."""

import pytest

from tests.isolation.test_non_interference import CALLERS, SERVERS, run_property, worlds  # noqa: F401


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("seed", range(1, 9))
async def test_what_is_hidden_changes_no_reply(worlds, server, caller, seed):  # noqa: F811
    await run_property(worlds, server, caller, seed)
