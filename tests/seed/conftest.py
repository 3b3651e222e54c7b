import time
from types import SimpleNamespace

import pytest

from tests.seed.mock_server import running_mock


@pytest.fixture
def hapi():
    with running_mock("HAPI FHIR Server") as mock:
        yield mock


@pytest.fixture
def medplum():
    with running_mock("medplum") as mock:
        yield mock


@pytest.fixture(params=["hapi", "medplum"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def clock(monkeypatch):
    """Notes each pause in `pauses` instead of taking it."""
    clock = SimpleNamespace(pauses=[], monotonic=time.monotonic)
    clock.sleep = clock.pauses.append
    monkeypatch.setattr("chartgate_sandbox.seed_client.time", clock)
    return clock
