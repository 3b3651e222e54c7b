"""Tokens of a company's identity provider, which here does what each test tells it to."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec

from chartgate import Settings
from chartgate.cli.demo_tour import http_client
from chartgate.doctor.examine import examine
from chartgate.errors import SetupError
from chartgate.identity import company, provider
from chartgate.identity.grant import Grant
from chartgate.listening import listening
from tests.harness import TOKEN, Agent, code_of, held, ids, observation
from tests.sign_in.hosts import knock, public_gateway, status

PUBLIC = "https://chart.example"
INTROSPECTING = {"oidc_client_id": "gateway", "oidc_client_secret": "secret"}


class Idp:
    def __init__(self):
        self.keys = {"one": ec.generate_private_key(ec.SECP256R1())}
        self.opaque, self.asked, self.down = {}, [], False

    def claims(self, **changes):
        usual = {"iss": self.url, "aud": f"{PUBLIC}/mcp", "exp": time.time() + 600, "sub": "ann"}
        claims = usual | {"patient": "p", "scope": "openid patient/*.rs"} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, kid="one", key=None, **changes):
        return jwt.encode(self.claims(**changes), key or self.keys[kid], "ES256", {"kid": kid})

    async def handle(self, request):
        self.asked.append(request.path)
        if self.down:
            return web.Response(status=502)
        if request.path == "/keys":
            public = jwt.algorithms.ECAlgorithm.to_jwk
            return web.json_response(
                {"keys": [public(key.public_key(), True) | {"kid": kid} for kid, key in self.keys.items()]}
            )
        if request.path == "/introspect":
            return web.json_response(self.opaque.get((await request.post())["token"], {"active": False}))
        endpoints = {"jwks_uri": f"{self.url}/keys", "introspection_endpoint": f"{self.url}/introspect"}
        return web.json_response({"issuer": self.url, **endpoints})


@pytest.fixture
async def idp():
    server, app = Idp(), web.Application()
    app.router.add_route("*", "/{path:.*}", server.handle)
    async with listening(app, grace_s=0.01) as server.url:
        yield server


@pytest.fixture
async def serve(settings, idp):
    async with AsyncExitStack() as stack:
        usual = {"oidc_issuer": idp.url, "public_url": PUBLIC}
        yield lambda **changes: stack.enter_async_context(held(public_gateway(settings, **usual | changes)))


@asynccontextmanager
async def agent_with(url, token):
    async with http_client(url, token) as client:
        yield Agent(client)


async def test_the_token_picks_the_patient_and_is_not_forwarded(serve, idp, fhir):
    fhir.add(observation("of-p"), observation("of-q", "q"))
    url = await serve(fhir_token="the-gateways-own")
    for patient in "pq":
        async with agent_with(url, idp.token(patient=patient)) as agent:
            assert ids(await agent.search("Observation")) == [f"of-{patient}"]
    assert {headers["Authorization"] for headers in fhir.headers} == {"Bearer the-gateways-own"}
    assert idp.asked.count("/keys") == 1


async def test_a_host_finds_its_way_from_the_challenge(serve, idp):
    url = await serve()
    path = "/.well-known/oauth-protected-resource/mcp"
    challenge = (await knock(url)).headers["WWW-Authenticate"]
    assert challenge == f'Bearer scope="patient/*.rs", resource_metadata="{PUBLIC}{path}"'
    async with aiohttp.request("GET", url.replace("/mcp", path)) as response:
        metadata = await response.json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (f"{PUBLIC}/mcp", [idp.url])


async def test_invalid_tokens(serve, idp):
    url, now = await serve(), time.time()
    invalid = {
        "wrong audience": idp.token(aud="https://fhir.example"),
        "no audience": idp.token(aud=None),
        "wrong issuer": idp.token(iss="https://other.example"),
        "expired": idp.token(exp=now - 1),
        "no expiry": idp.token(exp=None),
        "not yet valid": idp.token(nbf=now + 600),
        "alg none": jwt.encode(idp.claims(), None, "none", {"kid": "one"}),
        "shared secret": jwt.encode(idp.claims(), "s" * 32, "HS256", {"kid": "one"}),
        "forged": idp.token(key=ec.generate_private_key(ec.SECP256R1())),
        "another curve": jwt.encode(
            idp.claims(), ec.generate_private_key(ec.SECP384R1()), "ES384", {"kid": "one"}
        ),
        "alg of another kind of key": "eyJhbGciOiJSUzI1NiJ9.e30.AAAA",
        "bound to a key": idp.token(cnf={"jkt": "x"}),
        "not a JWT": "a.b.c",
        "not ASCII": "é",
    }
    assert {name: await status(url, token) for name, token in invalid.items()} == dict.fromkeys(invalid, 401)
    assert await status(url, idp.token(aud=["other", f"{PUBLIC}/mcp"], iat=int(now) + 20)) == 200


async def test_a_remembered_token_still_expires(serve, idp, monkeypatch):
    url, now = await serve(), time.time()
    token = idp.token(exp=now + 20)
    assert await status(url, token) == 200
    monkeypatch.setattr(time, "time", lambda: now + 21)
    assert await status(url, token) == 401


async def test_a_token_that_opens_no_chart_is_forbidden(serve, idp):
    url = await serve()
    for changes in (
        {"scope": "openid"},
        {"scope": "patient/*.cud user/*.write"},
        {"patient": None},
        {"patient": ["p", "q"], "scope": "user/*.rs"},
        {"patient": "https://other.example/Patient/p", "scope": "user/*.rs"},
        {"sub": None},
    ):
        response = await knock(url, idp.token(**changes))
        assert response.status == 403, changes
        assert 'error="insufficient_scope"' in response.headers["WWW-Authenticate"]
    assert await status(url, idp.token(patient="Patient/p")) == 200


async def test_clinician_access_and_a_patient_setting(serve, idp, fhir):
    fhir.add(observation("of-p"), observation("of-q", "q"))
    clinician = idp.token(patient=None, scope="user/*.read")
    async with agent_with(await serve(), clinician) as agent:
        assert ids(await agent.search("Observation", patient="q")) == ["of-q"]
    url = await serve(patient="p")
    assert await status(url, idp.token(patient="q")) == 403
    assert await status(url, idp.token(patient=None)) == 403
    async with agent_with(url, clinician) as agent:
        assert code_of(await agent.search("Observation", patient="q"))
        assert ids(await agent.search("Observation")) == ["of-p"]


async def test_claims_can_be_renamed_and_reach_policy(serve, idp, fhir, site):
    fhir.add(observation("of-q", "q"))
    url = await serve(
        oidc_audience="api://chart",
        oidc_patient_claim="ext.chart",
        oidc_scope_claim="https://example.org/scp",
        oidc_caller_claim="oid",
        policy_dir=site(
            'deny_query contains "ward" if [input.caller.id, input.caller.claims.ward] != ["oidc:7", "a"]'
        ),
    )
    claims = {
        "aud": "api://chart",
        "ext": {"chart": "q"},
        "https://example.org/scp": ["patient/*.rs"],
        "oid": 7,
    }
    async with agent_with(url, idp.token(**claims, ward="a", scope=None)) as agent:
        assert ids(await agent.search("Observation")) == ["of-q"]
    async with agent_with(url, idp.token(**claims, ward="b")) as agent:
        assert code_of(await agent.search("Observation"))


async def test_a_cursor_survives_a_refresh_and_crosses_nothing(serve, idp, fhir):
    fhir.add(observation("a"), observation("b"))
    url = await serve()
    async with agent_with(url, idp.token()) as agent:
        cursor = (await agent.search("Observation", page_size=1))["cursor"]
    for changes in ({"sub": "bob"}, {"patient": "q"}, {"scope": "patient/Observation.rs"}):
        async with agent_with(url, idp.token(**changes)) as agent:
            assert code_of(await agent.call("fhir_page", cursor=cursor))
    async with agent_with(url, idp.token(jti="new", scope="patient/*.rs openid")) as agent:
        assert len(ids(await agent.call("fhir_page", cursor=cursor))) == 1
    alike = {"caller": "ann", "access": "patient", "patient": "p", "scopes": ()}
    assert Grant(**alike, issuer="a").key != Grant(**alike, issuer="b").key


async def test_key_rotation_without_flooding_the_provider(serve, idp, monkeypatch):
    url, old = await serve(), idp.keys["one"]
    made_up = [idp.token(str(number), old) for number in range(10)]
    assert set(await asyncio.gather(*(status(url, token) for token in made_up))) == {401}
    assert await status(url, idp.token("another", old)) == 401
    assert idp.asked.count("/keys") == 1
    monkeypatch.setattr(provider, "REFETCH_AFTER_S", 0)
    idp.keys = {"two": ec.generate_private_key(ec.SECP256R1())}
    assert await status(url, idp.token("two")) == 200
    assert await status(url, idp.token("one", old)) == 401


async def test_provider_down(serve, idp, monkeypatch):
    monkeypatch.setattr(provider, "REFETCH_AFTER_S", 0)
    monkeypatch.setattr(provider, "KEYS_LIFE_S", 0)
    url, idp.down = await serve(**INTROSPECTING), True
    assert await status(url, idp.token()) == 503
    idp.down = False
    assert await status(url, idp.token()) == 200
    idp.down = True
    assert await status(url, idp.token(sub="bob")) == 200
    assert await status(url, idp.token("new", idp.keys["one"])) == 503
    assert await status(url, "opaque") == 503


async def test_introspection(serve, idp, monkeypatch):
    url = await serve(**INTROSPECTING, token=TOKEN, patient="p")
    invalid = [
        {"active": "false"},
        {"aud": None},
        {"aud": f"{PUBLIC}/mcp2"},
        {"exp": 1},
        {"iss": "x"},
        {"token_type": "refresh_token"},
    ]
    for changes in invalid:
        idp.opaque["bad"] = idp.claims(**{"active": True} | changes)
        assert await status(url, "bad") == 401, changes
    idp.opaque["good"] = idp.claims(active=True)
    idp.asked.clear()
    assert [await status(url, token) for token in ("good", "good", TOKEN)] == [200] * 3
    assert idp.asked == ["/introspect"]
    idp.opaque.clear()
    later = time.time() + company.INTROSPECTION_VERDICT_S
    monkeypatch.setattr(time, "time", lambda: later)
    assert await status(url, "good") == 401


@pytest.mark.parametrize(("ending", "verdict"), [("", "ok"), ("/", "FAIL")])
async def test_doctor_checks_the_provider(settings, idp, ending, verdict):
    given = settings(oidc_issuer=idp.url + ending, public_url=PUBLIC, token="", patient="")
    verdicts = {finding.check: finding.verdict async for finding in examine(lambda: given, patient="p")}
    assert (verdicts["callers"], verdicts["patient"]) == (verdict, "ok")


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"public_url": ""}, "public_url is missing"),
        ({"public_url": f"{PUBLIC}/gate"}, "without a path"),
        ({"oidc_issuer": "http://idp.example"}, "use https"),
        ({"oidc_client_id": "x"}, "oidc_client_secret is missing"),
        ({"smart_client_id": "x"}, "two ways"),
        ({"token": TOKEN}, "patient is missing"),
        ({"oidc_scope": 'a"b'}, "oidc_scope"),
    ],
)
def test_settings(changes, named):
    usual = {
        "fhir_url": PUBLIC,
        "oidc_issuer": "https://idp.example",
        "public_url": "https://Chart.example:443/mcp/",
    }
    assert Settings(**usual).checked().resource_url == f"{PUBLIC}/mcp"
    with pytest.raises(SetupError, match=named):
        Settings(**usual | changes).checked()
