"""The sandbox's authorization server keeps the rules that real ones do."""

import time

import aiohttp
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from msgspec.structs import replace
from yarl import URL

from chartgate.identity.smart import SignInEnded, SmartError
from chartgate_sandbox.smart import Approval, RegisteredClient, approve
from tests.sign_in.smart_site import REDIRECT, smart_site


@pytest.fixture
async def smart(tmp_path):
    async with smart_site(tmp_path) as site:
        yield site


@pytest.mark.parametrize(
    ("scope", "found", "reads"),
    [
        ("patient/*.rs", ["p-lab", "p-vital"], [200, 200, 404]),
        ("patient/Observation.read", ["p-lab", "p-vital"], [200, 200, 404]),
        ("patient/Observation.rs?category=laboratory", ["p-lab"], [200, 404, 404]),
        ("patient/Observation.rs?nonsense=1", [], [404, 404, 404]),
        ("patient/Observation.r", 403, [200, 200, 404]),
        ("patient/Observation.s", ["p-lab", "p-vital"], [403, 403, 403]),
        ("patient/Condition.rs", 403, [403, 403, 403]),
        ("user/Observation.rs", ["p-lab", "p-vital", "q-lab"], [200, 200, 200]),
    ],
)
async def test_a_token_reaches_its_patient_and_scopes_only(smart, scope, found, reads):
    token = (await smart.sign_in(smart_scope=scope)).access_token

    reply = await smart.get("Observation", token)
    ids = [entry["resource"]["id"] for entry in reply.json().get("entry", [])]
    assert (ids if reply.status == 200 else reply.status) == found
    assert [
        (await smart.get(f"Observation/{id_}", token)).status for id_ in ("p-lab", "p-vital", "q-lab")
    ] == reads


async def test_a_token_expires_and_metadata_needs_none(smart):
    token = (await smart.sign_in()).access_token
    assert (await smart.get("Patient/p", token)).status == 200
    assert (await smart.get("Patient/p", "made-up")).status == 401
    smart.wait(3601)
    assert (await smart.get("Patient/p", token)).status == 401
    assert (await smart.get("metadata", token)).status == 200


@pytest.mark.parametrize(
    "change",
    [
        {"aud": "http://127.0.0.1:9/fhir"},
        {"code_challenge": ""},
        {"code_challenge_method": "plain"},
        {"state": ""},
        {"response_type": "token"},
        {"launch": "unknown"},
        {"scope": "system/*.rs"},
    ],
)
async def test_a_faulty_request_gets_no_code(smart, change):
    smart.options.auto_approve = Approval("p")
    url = URL((await smart.client().begin(REDIRECT)).url)
    assert "code" in (await approve(str(url))).query
    answer = (await approve(str(url.update_query(change)))).query
    assert "error" in answer and "code" not in answer


@pytest.mark.parametrize(
    "uri", [f"{REDIRECT}/", f"{REDIRECT}?x=1", "http://127.0.0.1:9@example.invalid/callback"]
)
async def test_an_unregistered_redirect_is_never_used(smart, uri):
    assert (await smart.send((await smart.client().begin(uri)).url, {})).status == 400


async def test_the_picker_cannot_grant_more_than_was_asked(smart):
    sign_in = await smart.sign_in("p", ["patient/Observation.r", "user/*.rs"])
    assert sign_in.scopes == ("patient/Observation.r",)


async def test_a_code_works_once_and_its_replay_revokes(smart):
    client = smart.client()
    attempt = await client.begin(REDIRECT)
    answer = (await approve(attempt.url, "p")).query
    sign_in = await client.finish(attempt, answer)
    with pytest.raises(SignInEnded):
        await client.finish(attempt, answer)
    assert (await smart.get("Patient/p", sign_in.access_token)).status == 401


@pytest.mark.parametrize("change", [{"verifier": "x" * 43}, {"redirect_uri": "http://127.0.0.1:8/callback"}])
async def test_a_code_needs_its_verifier_and_redirect(smart, change):
    attempt = await smart.client().begin(REDIRECT)
    with pytest.raises(SignInEnded):
        await smart.client().finish(replace(attempt, **change), (await approve(attempt.url, "p")).query)


async def test_refresh_tokens_rotate(smart):
    first = await smart.sign_in()
    second = await smart.client().refresh(first)
    assert (await smart.get("Patient/p", second.access_token)).status == 200
    for used_or_revoked in first, second:
        with pytest.raises(SignInEnded):
            await smart.client().refresh(used_or_revoked)


async def test_an_ehr_launch_fixes_the_patient(smart):
    smart.options.clients.append(RegisteredClient("app", [REDIRECT], launch_url=REDIRECT))
    opened = (await approve(f"{smart.origin}/auth/launch?client_id=app&patient=q")).query
    client = smart.client(smart_client_id="app")
    attempt = await client.begin(REDIRECT, launch=opened["launch"])

    sign_in = await client.finish(attempt, (await approve(attempt.url, "p")).query)

    assert (opened["iss"], sign_in.patient) == (smart.url, "q")
    assert sign_in.caller == "smart:Practitioner/sandbox-clinician"


async def test_the_id_token_verifies_with_the_published_key(smart):
    attempt = await smart.client().begin(REDIRECT)
    code = (await approve(attempt.url + "&nonce=n", "p")).query["code"]
    form = {"code": code, "code_verifier": attempt.verifier, "redirect_uri": REDIRECT}
    reply = await smart.post("token", grant_type="authorization_code", client_id="chartgate", **form)
    (key,) = jwt.PyJWKSet.from_dict((await smart.send(f"{smart.origin}/auth/keys", {})).json()).keys

    claims = jwt.decode(reply.json()["id_token"], key, audience="chartgate", issuer=smart.origin)

    assert (claims["fhirUser"], claims["nonce"]) == ("Patient/p", "n")


async def test_a_confidential_client_needs_its_secret(smart):
    smart.options.clients.append(RegisteredClient("a:b", [REDIRECT], secret="p+ss:wörd %"))
    assert (await smart.sign_in(smart_client_id="a:b", smart_client_secret="p+ss:wörd %")).patient == "p"
    for secret in "", "wrong":
        with pytest.raises(SmartError, match="smart_client_secret"):
            await smart.sign_in(smart_client_id="a:b", smart_client_secret=secret)


async def test_client_credentials_introspection_and_revocation(smart):
    smart.options.clients.append(RegisteredClient("job", secret="s", system_scope="system/Patient.rs"))
    job, grant = {"client_id": "job", "client_secret": "s"}, {"grant_type": "client_credentials"}
    assert (await smart.post("token", client_id="chartgate", **grant)).json()[
        "error"
    ] == "unauthorized_client"
    assert (await smart.post("token", scope="system/*.rs", **job, **grant)).json()["error"] == "invalid_scope"
    token = (await smart.post("token", **job, **grant)).json()["access_token"]
    assert (await smart.get("Patient", token)).json()["total"] == 2

    await smart.post("revoke", token=token, client_id="chartgate")
    assert (await smart.post("introspect", token=token, **job)).json()["scope"] == "system/Patient.rs"
    await smart.post("revoke", token=token, **job)
    assert (await smart.post("introspect", token=token, **job)).json() == {"active": False}


@pytest.mark.parametrize("algorithm", ["RS384", "ES384"])
async def test_backend_services_assertions(smart, algorithm):
    key = (
        rsa.generate_private_key(65537, 2048)
        if algorithm == "RS384"
        else ec.generate_private_key(ec.SECP384R1())
    )
    public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
    smart.options.clients.append(RegisteredClient("job", jwks={"keys": [public | {"kid": "k"}]}))
    usual = {"iss": "job", "sub": "job", "aud": f"{smart.origin}/auth/token", "exp": int(time.time()) + 240}

    async def status(key=key, algorithm=algorithm, **claims):
        reply = await smart.post(
            "token",
            grant_type="client_credentials",
            client_assertion_type="urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            client_assertion=jwt.encode(usual | claims, key, algorithm, {"kid": "k"}),
        )
        return reply.status

    assert [await status(jti="1"), await status(jti="1"), await status()] == [200, 401, 401]
    for fault in {"aud": smart.url}, {"sub": "x"}, {"exp": 1}, {"exp": usual["exp"] + 600}:
        assert await status(jti="2", **fault) == 401
    assert await status(None, "none", jti="2") == 401
    assert await status(ec.generate_private_key(ec.SECP384R1()), "ES384", jti="2") == 401
    assert (await smart.post("token", grant_type="client_credentials", client_id="job")).status == 401


async def test_an_unknown_patient_cannot_be_picked(smart):
    with pytest.raises(aiohttp.ClientResponseError, match="400"):
        await smart.sign_in("nobody")
