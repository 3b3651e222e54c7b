"""Whole sign-ins by the SDK's OAuth client in Chromium: hosted, and at npm's oidc-provider.

npm install --prefix tests/sign_in/oidc_provider && pytest tests/sign_in/check_browser.py
"""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from chartgate.identity import company, provider
from chartgate.listening import listening
from chartgate.upstream.client_key import ClientKey
from tests.harness import ids, observation
from tests.sign_in.hosted import hosted
from tests.sign_in.hosts import Storage, free_port, public_gateway, sdk_agent, status

playwright = pytest.importorskip("playwright.async_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PROVIDER = Path(__file__).parent / "oidc_provider"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
needs_provider = pytest.mark.skipif(
    not (shutil.which("node") and (PROVIDER / "node_modules").exists()),
    reason="oidc-provider is not installed",
)


@pytest.fixture(scope="module")
async def browser():
    async with playwright.async_playwright() as driver:
        # The provider's pages name a font elsewhere, which must not be fetched.
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        yield await driver.chromium.launch(executable_path=CHROMIUM, args=[only_loopback])


@pytest.fixture
async def page(browser):
    page = await browser.new_page()
    page.set_default_timeout(15_000)
    yield page
    await page.close()


@pytest.fixture
async def back():
    """The MCP host's redirect URI. To a browser it is another site than the gateway."""

    async def arrive(_):
        return web.Response(text="Signed in")

    app = web.Application()
    app.router.add_get("/back", arrive)
    async with listening(app, grace_s=0.01) as origin:
        yield f"{origin}/back".replace("127.0.0.1", "localhost")


@asynccontextmanager
async def oidc_provider(token_format, key):
    arguments = PROVIDER / "server.js", str(port := free_port()), token_format, json.dumps(key.jwks)
    process = await asyncio.create_subprocess_exec("node", *arguments, stdout=asyncio.subprocess.PIPE)
    try:
        while (line := await process.stdout.readline()) != b"ready\n":
            assert line, "oidc-provider did not start"
        yield f"http://127.0.0.1:{port}", process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def test_hosted(settings, page, back):
    name = '<img src=x onerror="document.title=1">'

    async def browse(url):
        await page.goto(url)
        await playwright.expect(page.locator("dl")).to_contain_text(name)
        assert await page.locator("img").count() == 0
        await page.get_by_role("button", name="Allow").click()
        await page.get_by_label("Family-q").check()
        await page.get_by_role("button", name="Allow").click()
        await page.wait_for_url(lambda url: url.startswith(back))
        return page.url

    async with hosted(settings) as gate, sdk_agent(gate.url, browse, back, name=name) as agent:
        assert ids(await agent.search("Observation")) == ["of-q"]


async def test_consent_cannot_be_framed_or_posted_from_another_site(settings, page, back):
    async with hosted(settings) as gate:
        await page.goto(str(gate.authorize_url()))
        consent_url, form = page.url, await page.locator("form").evaluate("form => form.outerHTML")
        await page.goto(back)
        await page.set_content(
            f'<iframe src="{consent_url}"></iframe>' + form.replace("/consent", f"{gate.origin}/consent")
        )
        assert await page.frames[1].get_by_role("button", name="Allow").count() == 0
        await page.get_by_role("button", name="Allow").click()
        await playwright.expect(page.locator("h1")).to_contain_text("cannot go on")
        await page.goto(consent_url)
        await page.get_by_role("button", name="Allow").click()
        await page.wait_for_url(lambda url: "/auth/authorize?" in url)


async def test_ehr_launch(settings, page, back):
    async def browse(url):
        await page.goto(
            str(URL(gate.fhir_url).with_path("/auth/launch").with_query(client_id="gate", patient="q"))
        )
        await page.goto(url)
        await playwright.expect(page.locator("dl")).to_contain_text("EHR")
        await page.get_by_role("button", name="Allow").click()
        await page.wait_for_url(lambda url: "/auth/authorize?" in url)
        await page.get_by_role("button", name="Allow").click()
        await page.wait_for_url(lambda url: url.startswith(back))
        return page.url

    async with hosted(settings) as gate, sdk_agent(gate.url, browse, back) as agent:
        assert ids(await agent.search("Observation")) == ["of-q"]


@needs_provider
@pytest.mark.parametrize(("token_format", "algorithm"), [("jwt", "RS384"), ("opaque", "ES384")])
async def test_oidc_provider(settings, fhir, page, back, monkeypatch, token_format, algorithm):
    monkeypatch.setattr(company, "INTROSPECTION_VERDICT_S", 0)
    monkeypatch.setattr(company, "JWT_VERDICT_S", 0)
    fhir.add(observation("of-p"), observation("of-q", "q"))
    key, storage = ClientKey.generate(algorithm), Storage()

    async def browse(url):
        await page.goto(url)
        await page.fill("[name=login]", "q")
        await page.fill("[name=password]", "any")
        await page.get_by_role("button", name="Sign-in").click()
        await page.get_by_role("button", name="Continue").click()
        await page.wait_for_url(lambda url: url.startswith(back))
        return page.url

    async with oidc_provider(token_format, key) as (issuer, process):
        changes = {
            "oidc_issuer": issuer,
            "oidc_client_id": "gateway",
            "oidc_client_secret": "gateway secret+%",
        }
        changes |= {
            "fhir_client_id": "backend",
            "fhir_private_key": key.pem.decode(),
            "fhir_token_url": f"{issuer}/token",
        }
        async with (
            public_gateway(settings, **changes) as url,
            public_gateway(settings, **changes) as other_url,
        ):
            async with sdk_agent(url, browse, back, storage) as agent:
                assert ids(await agent.search("Observation")) == ["of-q"]
            token = storage.tokens.access_token
            assert token.count(".") == (2 if token_format == "jwt" else 0)
            assert all(token not in headers["Authorization"] for headers in fhir.headers)
            assert [await status(url, token), await status(other_url, token)] == [200, 401]

            if token_format == "opaque":
                form = {"token": token, "client_id": storage.client.client_id}
                async with aiohttp.request(
                    "POST", f"{issuer}/token/revocation", data=form, raise_for_status=True
                ):
                    assert await status(url, token) == 401

            process.kill()
            await process.wait()
            monkeypatch.setattr(provider, "KEYS_LIFE_S", 0)
            monkeypatch.setattr(provider, "REFETCH_AFTER_S", 0)
            assert await status(url, token) == (200 if token_format == "jwt" else 503)
