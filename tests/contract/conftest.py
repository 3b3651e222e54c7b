"""The same charts on the sandbox and on the back end under test: `pytest tests/contract --backend hapi`."""

import asyncio
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest

from chartgate_sandbox.seed import seed
from chartgate_sandbox.server import running_sandbox
from tests.contract.charts import records
from tests.harness import held


def pytest_addoption(parser):
    parser.addoption("--backend", choices=["sandbox", "hapi", "medplum"], default="sandbox")


@dataclass
class Loaded:
    name: str
    settings: dict
    locations: dict = field(default_factory=dict)

    def id_of(self, reference):
        """The server's own id for a record of the source."""
        return self.locations.get(reference, reference).partition("/")[2]

    def source_ids(self, kind, ids):
        sources = {location: source for source, location in self.locations.items()}
        return [sources.get(f"{kind}/{id_}", f"{kind}/{id_}").partition("/")[2] for id_ in ids]


@pytest.fixture(scope="session")
async def sandbox():
    async with held(running_sandbox(records())) as url:
        yield Loaded("sandbox", {"fhir_url": url, "fhir_profile": ""})


@pytest.fixture(scope="session")
async def backend(request, sandbox):
    # The option exists only when this folder is named on the command line.
    name = request.config.getoption("--backend", "sandbox")
    if name == "sandbox":
        yield sandbox
        return
    from tests.backends.hapi import running_hapi
    from tests.backends.medplum import running_medplum

    with ExitStack() as stack:
        server = stack.enter_context({"hapi": running_hapi, "medplum": running_medplum}[name]())
        seeded = await asyncio.to_thread(seed, records(), server.url, credentials=server.credentials)
        settings = {"fhir_url": server.url, "fhir_profile": ""}
        if client := server.credentials:
            settings |= {"fhir_client_id": client.client_id, "fhir_client_secret": client.client_secret}
        yield Loaded(name, settings, seeded.locations)


@pytest.fixture
def open_chart(start, backend):
    """`await open_chart(patient)` gives an Agent for a patient of the source."""

    def open_(patient, server=backend, **changes):
        return start(**server.settings | {"patient": server.id_of(f"Patient/{patient}")} | changes)

    return open_
