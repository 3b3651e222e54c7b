"""The gateway as an authorization server, in front of the sandbox's."""

import asyncio
import io
import time
from contextlib import AsyncExitStack

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from chartgate.cli.demo_tour import http_client
from chartgate.identity import client_documents
from chartgate.store.interface import StoreUnavailable
from chartgate.store.memory import MemoryStore
from chartgate.upstream.transport import Transport
from chartgate_sandbox.smart import Approval, approve
from tests.harness import Agent, code_of, held, ids
from tests.sign_in.hosted import REDIRECT, hosted, location
from tests.sign_in.hosts import Storage, sdk_agent, status


@pytest.fixture
async def host(settings):
    async with AsyncExitStack() as stack:
        yield lambda **changes: stack.enter_async_context(held(hosted(settings, **changes)))


@pytest.fixture
async def gate(host):
    return await host()


@pytest.fixture
def later(monkeypatch):
    """`later(seconds)` moves the wall clock, by which the FHIR server's tokens age in the gateway."""
    clock = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: clock() + seconds)


async def search(gate, tokens):
    async with http_client(gate.url, tokens["access_token"]) as client:
        return await Agent(client).search("Observation")


async def test_the_sdks_client_signs_in_and_two_users_keep_apart(gate):
    async def as_patient(patient):
        async with sdk_agent(gate.url, lambda url: gate.browse(url, patient), REDIRECT) as agent:
            return ids(await agent.search("Observation"))

    assert [await as_patient(patient) for patient in "pq"] == [["of-p"], ["of-q"]]


async def test_a_client_known_by_its_metadata_document(host, publisher, monkeypatch):
    gate, storage = await host(ca_bundle=publisher.certificate), Storage()
    document = {"client_id": publisher.url, "redirect_uris": ["http://127.0.0.1/back"]}
    publisher.reply = lambda: web.json_response(document)
    assert (await gate.get(gate.authorize_url(publisher.url))).status == 400
    assert publisher.requests == 0
    monkeypatch.setattr(client_documents, "is_public", lambda address: address == "127.0.0.1")
    async with sdk_agent(
        gate.url, gate.browse, REDIRECT, storage, client_metadata_url=publisher.url
    ) as agent:
        assert ids(await agent.search("Observation")) == ["of-p"]
    assert (storage.client.client_id, publisher.requests) == (publisher.url, 1)


async def test_no_token_is_stored_in_the_clear_or_crosses_the_gateway(gate, monkeypatch):
    stored, sent, put, send = [], set(), MemoryStore.put, Transport.send

    def recording_put(store, *entry):
        stored.append(entry)
        return put(store, *entry)

    def recording_send(transport, url, headers, form=None):
        sent.update(headers.get("Authorization", "").split()[1:])
        return send(transport, url, headers, form)

    monkeypatch.setattr(MemoryStore, "put", recording_put)
    monkeypatch.setattr(Transport, "send", recording_send)
    tokens = await gate.sign_in()
    assert ids(await search(gate, tokens)) == ["of-p"]
    (upstream,) = sent
    assert tokens["expires_in"] <= 3600 and upstream not in str(tokens)
    assert stored and not any(
        t in str(stored) for t in (upstream, tokens["access_token"], tokens["refresh_token"])
    )
    assert [await status(gate.url, token) for token in (upstream, tokens["refresh_token"])] == [401, 401]


async def test_redirects_match_exactly(gate):
    client_id = await gate.register("https://app.example/back")
    for uri in (
        "https://app.example/back/",
        "https://app.example/back?x",
        "https://app.example:8443/back",
        REDIRECT,
    ):
        assert (await gate.get(gate.authorize_url(client_id, redirect_uri=uri))).status == 400
    assert "/consent" in location(
        await gate.get(gate.authorize_url(client_id, redirect_uri="https://app.example/back"))
    )
    for uri in (
        "javascript:alert(1)",
        "http://app.example/back",
        "https://app.example/#x",
        "https://a@app.example/",
    ):
        assert await gate.register(uri) is None
    assert await gate.register("cursor://anysphere.cursor-mcp/oauth/callback")


async def test_pkce_and_the_resource_are_checked(gate):
    for changes, error in (
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge": ""}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"client_id": "<b>"}, "&lt;b&gt;"),
    ):
        refusal = await gate.get(gate.authorize_url(**changes))
        assert (refusal.status, refusal.content_type) == (400, "text/html")
        assert error in refusal.page and "Location" not in refusal.headers
    code = await gate.code()
    for changes in ({"code_verifier": "w" * 43}, {"client_id": await gate.register()}):
        assert (await gate.exchange(code, **changes))["error"] == "invalid_grant"
    assert "access_token" in await gate.exchange(code)


async def test_consent_is_bound_to_the_browser_and_answered_once(gate):
    page, fields = await gate.consent_page(gate.authorize_url())
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert (await gate.decide(fields, cookie="another-browser")).status == 403
    assert (await gate.decide(fields | {"proof": "é"})).status == 403
    assert (await gate.decide(fields | {"launch": "planted"})).status == 403
    assert (await gate.decide(fields, Origin="https://other.example")).status == 403
    assert URL(location(await gate.decide(fields, "deny"))).query["error"] == "access_denied"
    assert (await gate.decide(fields)).status == 400


async def test_the_callback_needs_its_state_and_its_browser(gate):
    callback = await approve(await gate.consented(gate.authorize_url()), "p")
    assert (await gate.get(callback.update_query(state="wrong"))).status == 400
    assert (await gate.get(callback, cookie="another-browser")).status == 400
    assert not gate.smart.counts
    assert URL(location(await gate.get(callback))).query.keys() == {"code", "state", "iss"}
    assert (await gate.get(callback)).status == 400


async def test_a_refusal_at_the_health_system_or_another_patient_gives_no_code(host):
    gate = await host(patient="p")
    for choice in (
        {"patient": "p", "allow": False},
        {"patient": "q"},
        {"patient": "p", "scopes": ["launch/patient"]},
    ):
        assert URL(await gate.browse(gate.authorize_url(), **choice)).query["error"] == "access_denied"
    assert await gate.code()


async def test_a_replayed_code_revokes_its_tokens(gate):
    tokens = await gate.exchange(code := await gate.code())
    assert await status(gate.url, tokens["access_token"]) == 200
    assert (await gate.exchange(code))["error"] == "invalid_grant"
    assert await status(gate.url, tokens["access_token"]) == 401


async def test_refresh_tokens_rotate_and_reuse_ends_the_session(gate):
    first, bystander = await gate.sign_in(), await gate.sign_in()
    assert (await gate.refresh(first, client_id=await gate.register()))["error"] == "invalid_grant"
    third = await gate.refresh(second := await gate.refresh(first))
    assert [await status(gate.url, t["access_token"]) for t in (first, second, third)] == [401, 200, 200]
    assert (await gate.refresh(first))["error"] == (await gate.refresh(third))["error"] == "invalid_grant"
    assert [await status(gate.url, t["access_token"]) for t in (third, bystander)] == [401, 200]


@pytest.mark.parametrize("store_suspends", [False, True])
async def test_raced_refreshes_get_the_same_tokens(gate, monkeypatch, store_suspends):
    get = MemoryStore.get

    async def slow_get(store, owner, key):
        value = await get(store, owner, key)
        if owner == "sign-in refresh":
            await asyncio.sleep(0.01)
        return value

    tokens = await gate.sign_in()
    if store_suspends:  # As one across a network does.
        monkeypatch.setattr(MemoryStore, "get", slow_get)
    answers = await asyncio.gather(*(gate.refresh(tokens) for _ in range(5)))
    answers.append(await gate.refresh(tokens))
    assert len({(answer["access_token"], answer["refresh_token"]) for answer in answers}) == 1
    assert await status(gate.url, answers[0]["access_token"]) == 200
    assert await status(gate.url, (await gate.refresh(answers[0]))["access_token"]) == 200


async def test_a_repeat_after_the_grace_ends_the_session(gate, monkeypatch):
    monkeypatch.setattr("chartgate.identity.sessions.REFRESH_GRACE_S", 0)
    second = await gate.refresh(first := await gate.sign_in())
    assert await status(gate.url, second["access_token"]) == 200
    assert (await gate.refresh(first))["error"] == "invalid_grant"
    assert await status(gate.url, second["access_token"]) == 401


async def test_a_host_may_repeat_its_scope_when_it_refreshes_and_gains_nothing(gate):
    arrived = URL(await gate.browse(gate.authorize_url(scope="mcp user/*.rs")))
    tokens = await gate.exchange(arrived.query["code"])
    assert (await gate.refresh(tokens, scope="system/*.rs"))["error"] == "invalid_scope"
    renewed = await gate.refresh(tokens, scope="mcp user/*.rs")
    assert renewed["scope"] == tokens["scope"] and "user/" not in renewed["scope"]
    assert ids(await search(gate, renewed)) == ["of-p"]


async def test_strangers_are_slowed_and_signed_in_users_are_not(gate, monkeypatch):
    tokens, code = await gate.sign_in(), await gate.code()
    monkeypatch.setattr("chartgate.server.throttle.REQUESTS_PER_MINUTE", 4)
    for method, path in (
        *(("POST", path) for path in ("/register", "/token", "/revoke")),
        *(("GET", path) for path in ("/authorize", "/launch")),
    ):
        statuses = []
        for _ in range(6):
            async with aiohttp.request(method, gate.origin + path, data={"refresh_token": "x"}) as response:
                statuses.append(response.status)
        assert statuses[0] != statuses[-1] == 429 and int(response.headers["Retry-After"]) > 0
    for answer in await gate.refresh(tokens), await gate.exchange(code):
        assert await status(gate.url, answer["access_token"]) == 200
        await gate.post("/revoke", token=answer["access_token"])
        assert await status(gate.url, answer["access_token"]) == 401


async def test_strangers_cause_few_fetches_and_a_client_in_use_still_gets_its_own(
    host, publisher, monkeypatch
):
    monkeypatch.setattr(client_documents, "is_public", lambda address: address == "127.0.0.1")
    monkeypatch.setattr("chartgate.server.oauth_clients.DOCUMENT_LIFE_S", 0)
    gate = await host(ca_bundle=publisher.certificate)
    gate.client_id = publisher.url
    publisher.reply = lambda: web.json_response({"client_id": publisher.url, "redirect_uris": [REDIRECT]})
    tokens = await gate.sign_in()
    monkeypatch.setattr("chartgate.server.throttle.FETCHES_PER_MINUTE", 3)
    publisher.requests = 0
    for number in range(6):
        assert (await gate.get(gate.authorize_url(f"{publisher.url}{number}"))).status == 400
    assert (fetched := publisher.requests) in (2, 3)
    assert "access_token" in await gate.refresh(tokens) and publisher.requests == fetched + 1


async def test_a_store_outage_during_a_refresh_loses_no_session(gate, monkeypatch):
    async def unavailable(*_):
        raise StoreUnavailable("it is down")

    tokens = await gate.sign_in()
    form = {
        "grant_type": "refresh_token",
        "client_id": gate.client_id,
        "refresh_token": tokens["refresh_token"],
    }
    with monkeypatch.context() as outage:
        outage.setattr(MemoryStore, "put", unavailable)
        async with aiohttp.request("POST", f"{gate.origin}/token", data=form) as response:
            assert response.status == 503
    assert await status(gate.url, (await gate.refresh(tokens))["access_token"]) == 200


async def test_an_access_token_expires(gate, monkeypatch):
    monkeypatch.setattr("chartgate.identity.sessions.ACCESS_LIFE_S", 0)
    tokens = await gate.sign_in()
    assert await status(gate.url, tokens["access_token"]) == 401
    monkeypatch.undo()
    assert await status(gate.url, (await gate.refresh(tokens))["access_token"]) == 200


async def test_raced_calls_share_one_upstream_refresh(gate, later):
    tokens = await gate.sign_in()
    later(3600)
    results = await asyncio.gather(*(search(gate, tokens) for _ in range(5)))
    assert ids(*results) == ["of-p"] * 5
    assert gate.smart.counts["refresh_token"] == 1


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
async def test_revocation_reaches_the_health_system(gate, kind):
    tokens = await gate.sign_in()
    await gate.post("/revoke", token=tokens[kind], client_id=await gate.register())
    assert await status(gate.url, tokens["access_token"]) == 200
    await gate.post("/revoke", token=tokens[kind])
    assert await status(gate.url, tokens["access_token"]) == 401
    assert (await gate.refresh(tokens))["error"] == "invalid_grant"
    assert gate.smart.counts["revoke"] == 2


async def test_a_sign_in_that_ends_at_the_health_system_ends_here(gate):
    tokens = await gate.sign_in()
    gate.smart.clock = lambda: time.time() + 3601
    assert ids(await search(gate, tokens)) == ["of-p"]
    gate.smart.clock = lambda: time.time() + 40 * 86_400
    assert code_of(await search(gate, tokens)) == "server_sign_in"
    assert await status(gate.url, tokens["access_token"]) == 401


async def test_a_refresh_cannot_change_the_patient(gate, later):
    tokens = await gate.sign_in()
    gate.smart.on_refresh = Approval("q")
    later(3600)
    assert await status(gate.url, tokens["access_token"]) == 401


async def test_an_outage_at_the_health_system_loses_no_session(gate, later, monkeypatch):
    async def unavailable(*_):
        raise web.HTTPServiceUnavailable

    tokens = await gate.sign_in()
    later(3600)
    with monkeypatch.context() as outage:
        outage.setattr("chartgate_sandbox.smart.tokens.Tokens._caller", unavailable)
        assert await status(gate.url, tokens["access_token"]) == 503
    assert ids(await search(gate, tokens)) == ["of-p"]


async def test_without_offline_access_there_is_no_refresh_token(host):
    gate = await host(smart_scope="launch/patient patient/*.rs")
    gate.smart.token_life_s = 600
    tokens = await gate.sign_in()
    assert "refresh_token" not in tokens and tokens["expires_in"] <= 600
    assert ids(await search(gate, tokens)) == ["of-p"]


async def test_ehr_launch(gate):
    ehr = URL(gate.fhir_url).with_path("/auth/launch").with_query(client_id="gate", patient="q")
    launch = URL(location(await gate.get(ehr)))
    assert (await gate.get(launch.update_query(iss=f"{gate.fhir_url}2"))).status == 400
    assert ids(await search(gate, await gate.sign_in())) == ["of-p"]
    assert (await gate.get(launch)).status == 200
    assert ids(await search(gate, await gate.sign_in())) == ["of-q"]
    assert ids(await search(gate, await gate.sign_in())) == ["of-p"]


async def test_a_flood_of_registrations_evicts_no_session(host, monkeypatch):
    monkeypatch.setattr("chartgate.gateway.VISITOR_BYTES", 8000)
    gate = await host()
    tokens, unused = await gate.sign_in(), await gate.register()
    for _ in range(12):
        await gate.register()
    assert (await gate.get(gate.authorize_url(unused))).status == 400
    assert await status(gate.url, (await gate.refresh(tokens))["access_token"]) == 200


async def test_the_store_drops_what_has_expired_before_what_is_oldest():
    store = MemoryStore(3000)
    for key, life_s in ("old", 60), ("expired", 0), ("new", 60):
        assert await store.put_if_absent("owner", key, b"x" * 1000, life_s)
    assert not await store.put_if_absent("owner", "old", b"", 60)
    assert [await store.take("owner", "old") for _ in range(2)] == [b"x" * 1000, None]


@pytest.mark.parametrize(
    "uri", ["http://localhost:4711", "https://app.example/back?tenant=a", "app://host/back"]
)
async def test_redirect_uris_as_hosts_spell_them(gate, uri):
    gate.client_id = await gate.register(uri)
    arrived = URL(await gate.browse(gate.authorize_url(redirect_uri=uri)))
    assert str(arrived).startswith(uri)
    assert "access_token" in await gate.exchange(arrived.query["code"], redirect_uri=uri)


async def test_malformed_requests_are_refused_plainly(gate):
    form = "application/x-www-form-urlencoded"
    for path in ("/consent", "/token", "/register", "/revoke", "/authorize"):
        for kind, body in (
            (form, b"request=\xff&client_id=https://[&proof=%ff"),
            (f"{form}; charset=none", b"a=b"),
            ("multipart/form-data", b"x"),
            ("application/json", b"[" * 5000),
            (form, b"a" * 1_100_000),
        ):
            post = aiohttp.request(
                "POST", gate.origin + path, data=io.BytesIO(body), headers={"Content-Type": kind}
            )
            async with post as response:
                assert response.status in (400, 401, 403, 413), (path, kind)
    for path in (
        "/consent?request=%ff",
        "/callback?state=%00",
        "/launch?iss=%ff",
        "/authorize?client_id=https://",
    ):
        assert (await gate.get(URL(gate.origin + path, encoded=True))).status == 400
