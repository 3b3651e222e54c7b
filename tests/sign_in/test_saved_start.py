"""A gateway whose settings name no patient starts on the saved login, or not at all."""

import aiohttp
import pytest

from chartgate import Gateway
from chartgate.doctor.examine import examine
from chartgate.errors import SetupError
from chartgate.identity.launch import log_in
from chartgate.upstream.client import FhirServer
from chartgate_sandbox.server import running_sandbox
from chartgate_sandbox.smart import CLIENT_ID, Approval, SmartOptions
from tests.harness import ids
from tests.sign_in.hosted import RECORDS


async def visit(url):
    async with aiohttp.request("GET", url):
        pass


async def test_the_saved_login_serves_local_callers_only(settings):
    async with running_sandbox(RECORDS, smart=SmartOptions(auto_approve=Approval("q"))) as url:
        bare = settings(fhir_url=url, patient="", token="")
        app = settings(fhir_url=url, patient="", token="", smart_client_id=CLIENT_ID)
        for given in (bare, app):
            with pytest.raises(SetupError, match="chartgate login"):
                await Gateway(given).__aenter__()
        async with FhirServer(app) as server:
            await log_in(app, server.transport.send, visit, port=0, timeout_s=10, use_keyring=False)
        async with Gateway(bare) as gateway:
            assert ids(await gateway.call("fhir_search", resource_type="Observation")) == ["of-q"]
            with pytest.raises(SetupError, match="token is missing"):
                await gateway.serve_http().__aenter__()
        verdicts = {finding.check: finding.verdict async for finding in examine(lambda: bare)}
        assert (verdicts["sign-in"], verdicts["patient"]) == ("ok", "ok")
