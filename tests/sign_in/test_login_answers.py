"""What the SMART client makes of servers that answer unlike the sandbox. Nothing is sent anywhere."""

import jwt
import orjson
import pytest
from yarl import URL

from chartgate import Settings
from chartgate.identity.smart import SmartClient, SmartError
from chartgate.upstream.transport import Reply

BASE = "https://fhir.example.org/r4"


def client(tokens=None, **configuration):
    usual = {"authorization_endpoint": "/authorize?p=1", "token_endpoint": "/token", "issuer": BASE}

    async def send(url, headers, form):
        return Reply(200, 0, orjson.dumps({"access_token": "t", **tokens} if form else usual | configuration))

    return SmartClient(Settings(fhir_url=BASE, smart_client_id="app"), send)


async def sign_in(**tokens):
    app = client(tokens)
    attempt = await app.begin("http://127.0.0.1/callback")
    return await app.finish(attempt, {"state": attempt.state, "code": "c"})


def id_token(**claims):
    return jwt.encode({"iss": BASE, "aud": "app", "sub": "u"} | claims, "k" * 32)


async def test_the_request_keeps_the_endpoints_query_and_suits_a_version_1_server():
    url = URL((await client(capabilities=["permission-v1"]).begin("http://127.0.0.1/callback")).url)
    assert (url.host, url.query["p"], url.query["aud"]) == ("fhir.example.org", "1", BASE)
    assert url.query["scope"].endswith("patient/*.read")


@pytest.mark.parametrize("endpoint", ["http://auth.example.org/a", "file:///a", "https://[", None, 7])
async def test_an_endpoint_must_be_https(endpoint):
    with pytest.raises(SmartError, match="authorization_endpoint"):
        await client(authorization_endpoint=endpoint).begin("http://127.0.0.1/callback")


@pytest.mark.parametrize("patient", ["12", 12, "Patient/12"])
async def test_spellings_of_a_token_response(patient):
    result = await sign_in(patient=patient, expires_in="570", token_type="bearer", id_token=id_token())
    assert (result.patient, result.caller, round(result.expires_at - result.issued_at)) == (
        "12",
        "smart:u",
        570,
    )


@pytest.mark.parametrize(
    "tokens",
    [
        {"scope": "patient/*.rs"},
        {"patient": "a/../b"},
        {"patient": "Patient/", "scope": "user/*.rs"},
        {"patient": "p", "access_token": "a\r\nb"},
        {"patient": "p", "token_type": "DPoP"},
        {"patient": "p", "id_token": id_token(aud="other")},
        {"patient": "p", "id_token": id_token(iss="https://other.example.org")},
        {"patient": "p", "id_token": id_token(exp=1)},
    ],
)
async def test_an_unusable_token_response_is_refused(tokens):
    with pytest.raises(SmartError):
        await sign_in(**tokens)


async def test_a_refresh_keeps_what_its_answer_leaves_out():
    old = await sign_in(patient="p", scope="patient/Patient.r", refresh_token="r")
    new = await client({"access_token": "t2"}).refresh(old)
    assert (new.access_token, new.refresh_token) == ("t2", "r")
    assert (new.patient, new.scopes, new.caller) == ("p", ("patient/Patient.r",), old.caller)


async def test_a_wrong_state_is_refused():
    app = client({"patient": "p"})
    with pytest.raises(SmartError, match="wrong state"):
        await app.finish(await app.begin("http://127.0.0.1/callback"), {"state": "other", "code": "c"})
