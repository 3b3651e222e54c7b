import asyncio
from base64 import b64decode
from urllib.parse import unquote_plus

import pytest
from aiohttp import web

from chartgate.errors import SetupError
from chartgate.listening import listening
from chartgate.upstream.client import FhirServer
from chartgate.upstream.credentials import FixedToken, Issued, RenewedToken
from tests.harness import bundle, code_of, eventually, fhir_response, ids, observation

SECRET = "MARKER +/:é"


class Issuer:
    """A token endpoint whose newest token alone opens the FHIR server."""

    def __init__(self):
        self.forms, self.valid, self.reply = [], None, None

    async def issue(self, request):
        self.forms.append(dict(await request.post()))
        await asyncio.sleep(0.05)
        client = b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode().split(":")
        if self.reply:
            return self.reply()
        if [unquote_plus(part) for part in client] != ["app", SECRET]:
            return web.json_response(
                {"error": "invalid_client", "error_description": str(client)}, status=401
            )
        self.valid = f"MARKER-{len(self.forms)}"
        return web.json_response({"access_token": self.valid, "expires_in": "3600"})

    async def search(self, request):
        allowed = request.headers["Authorization"] == f"Bearer {self.valid}"
        return fhir_response(bundle(observation("o"))) if allowed else web.Response(status=401)


@pytest.fixture
async def issuer(fhir):
    issuer, app = Issuer(), web.Application()
    app.router.add_post("/token", issuer.issue)
    fhir.script("Observation", issuer.search)
    async with listening(app, grace_s=0.01) as origin:
        issuer.client = {"fhir_client_id": "app", "fhir_client_secret": SECRET}
        issuer.url = f"{origin}/token"
        fhir.script(".well-known/smart-configuration", {"token_endpoint": issuer.url})
        yield issuer


async def test_ten_calls_share_one_token_and_one_renewal(start, issuer):
    agent = await start(**issuer.client, fhir_scope="system/*.rs")
    for renewals in (1, 2):
        results = await asyncio.gather(*(agent.search("Observation") for _ in range(10)))
        assert ids(*results) == ["o"] * 10
        assert issuer.forms == [{"grant_type": "client_credentials", "scope": "system/*.rs"}] * renewals
        issuer.valid = None


async def test_401_is_retried_once(start, fhir, issuer):
    fhir.script("Observation", web.Response(status=401))
    agent = await start(**issuer.client, fhir_token_url=issuer.url)
    assert code_of(await agent.search("Observation")) == "server_sign_in"
    assert [request.partition("?")[0] for request in fhir.requests] == ["Observation"] * 2


async def test_refused_call_asks_for_no_token(start, fhir, issuer):
    assert code_of(await (await start(**issuer.client)).search("Observation", "cod=1")) == "param_not_listed"
    assert issuer.forms == fhir.requests == []


@pytest.mark.parametrize(
    "reply",
    [
        lambda: web.json_response({"error": "MARKER", "error_description": SECRET}, status=400),
        lambda: web.json_response({"access_token": "MARKER\r\nX: y"}),
        lambda: web.Response(text="<html>MARKER</html>"),
        lambda: web.Response(status=307, headers={"Location": "/token"}),
        lambda: web.Response(status=404),
    ],
)
async def test_failed_sign_in_quotes_nothing_and_is_not_a_missing_record(start, fhir, issuer, caplog, reply):
    agent, issuer.reply = await start(**issuer.client), reply
    assert code_of(await agent.read("Patient", "p")) == "server_sign_in"
    assert "MARKER" not in agent.text + caplog.text
    assert (len(issuer.forms), fhir.asked("Patient")) == (1, [])

    issuer.reply = None
    assert ids(await agent.search("Observation")) == ["o"]


async def test_discovered_endpoint_must_pass_the_url_rule(start, fhir, issuer):
    fhir.script(".well-known/smart-configuration", {"token_endpoint": issuer.url.replace("//", "//user@")})
    assert "https" in (await (await start(**issuer.client)).search("Observation"))["error"]["message"]
    assert issuer.forms == []


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"fhir_client_id": "app"}, "fhir_client_secret"),
        ({"fhir_client_secret": SECRET}, "fhir_client_id"),
        ({"fhir_client_id": "app", "fhir_client_secret": SECRET, "fhir_token": "t"}, "fhir_token"),
        (
            {"fhir_client_id": "a", "fhir_client_secret": SECRET, "fhir_token_url": "http://a.invalid/t"},
            "https",
        ),
    ],
)
def test_half_a_client_stops_start_up(settings, changes, named):
    with pytest.raises(SetupError, match=named):
        settings(**changes).checked()


async def test_token_is_renewed_early_and_kept_if_that_fails():
    now, replies = [0], [Issued("a", 600), RuntimeError(), Issued("b", 600)]

    async def issue():
        if isinstance(reply := replies.pop(0), Exception):
            raise reply
        return reply

    credentials = RenewedToken(issue, lambda: now[0])
    for now[0], left in ((0, 2), (530, 2), (550, 1), (560, 0)):
        assert await credentials.token() == "a"
        await eventually(lambda left=left: len(replies) == left)
    assert await credentials.token() == "b"


async def test_credentials_can_be_given_for_one_request(settings, fhir):
    async with FhirServer(settings(fhir_token="operator")) as server:
        await server.get("metadata", credentials=FixedToken("user"))
        await server.get("metadata")
    assert [headers["Authorization"] for headers in fhir.headers] == ["Bearer user", "Bearer operator"]
