import os
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from aiohttp import web

from chartgate import Gateway, Settings
from chartgate.cli.demo_tour import http_client
from chartgate.listening import listening
from tests.harness import TOKEN, Agent, StubServer, held, running_opa


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CHARTGATE_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
async def opa():
    """One real OPA with the shipped bundle, which gateways use as their sidecar."""
    async with running_opa() as process:
        yield process


@pytest.fixture
async def fhir():
    server, app = StubServer(), web.Application(handler_args={"max_line_size": 20_000})
    app.router.add_get("/fhir{path:.*}", server.handle)
    async with listening(app, grace_s=0.01) as origin:
        server.url = f"{origin}/fhir"
        yield server


@pytest.fixture
def settings(opa, fhir, tmp_path):
    """Settings for patient p on the stub server. With `policy_dir`, the gateway runs its own OPA."""

    def make(**changes):
        own_opa = changes.keys() & {"policy_dir", "bundle_dir", "opa_url"}
        sidecar = {} if own_opa else {"opa_url": opa.url, "opa_token": opa.token}
        patient = {} if changes.get("access") == "clinician" else {"patient": "p"}
        usual = {
            "fhir_url": fhir.url,
            "token": TOKEN,
            "state_dir": str(tmp_path / "state"),
            "calls_per_minute": 0,
            "fhir_profile": "generic",
        }
        return Settings(**usual | patient | sidecar | changes)

    return make


@pytest.fixture
async def start(settings):
    """`await start(**settings)` gives an Agent: a real MCP client, over HTTP, of a new gateway."""

    @asynccontextmanager
    async def connected(mode, changes):
        async with (
            Gateway(settings(**changes)) as gateway,
            gateway.serve_http() as url,
            http_client(url, TOKEN, mode=mode) as client,
        ):
            yield Agent(client, gateway, url)

    async with AsyncExitStack() as stack:
        yield lambda mode="auto", **changes: stack.enter_async_context(held(connected(mode, changes)))


@pytest.fixture
async def agent(start):
    return await start()


@pytest.fixture
def site(tmp_path):
    """`site(rules)` writes a site policy and returns its folder."""

    def write(rules=""):
        folder = tmp_path / "policy"
        folder.mkdir(exist_ok=True)
        (folder / "site.rego").write_text(f"package chartgate.site\n\n{rules}\n")
        return str(folder)

    return write
