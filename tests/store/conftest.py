import pytest

from tests.store.servers import ValkeyServer


@pytest.fixture
async def valkey(tmp_path):
    async with ValkeyServer(tmp_path) as server:
        yield server
