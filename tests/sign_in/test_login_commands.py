"""`chartgate login`, `logout` and `demo --smart`, as processes."""

import asyncio
import os
import shutil
import sys

import pytest
from msgspec.structs import replace

from chartgate.identity.saved_store import LoginStore
from tests.sign_in.smart_site import smart_site

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture
async def smart(tmp_path, monkeypatch, opa):
    async with smart_site(tmp_path) as site:
        for name in "fhir_url", "smart_client_id", "state_dir":
            monkeypatch.setenv(f"CHARTGATE_{name.upper()}", getattr(site.settings, name))
        monkeypatch.setenv("CHARTGATE_OPA_URL", opa.url)
        monkeypatch.setenv("CHARTGATE_OPA_TOKEN", opa.token)
        yield site


async def spawn(*arguments):
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "chartgate", *arguments),
        env=os.environ | {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )


async def chartgate(*arguments):
    process = await spawn(*arguments)
    output = (await process.communicate())[0].decode()
    assert process.returncode == 0, output
    return output


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
async def test_login_in_a_browser_then_logout(smart):
    playwright = pytest.importorskip("playwright.async_api")
    login = await spawn("login", "--no-browser", "--port", "0", "--timeout", "60")
    async with playwright.async_playwright() as driver:
        page = await (await driver.chromium.launch(executable_path=CHROMIUM)).new_page()
        await page.goto((await login.stdout.readuntil(b"S256\n")).split()[-1].decode())
        await page.get_by_label("Ada O'Neil <b>&amp;</b>").check()
        await page.get_by_label("Read all records").uncheck()
        await page.get_by_text("pick types").click()
        await page.get_by_label("Read Observation records").check()
        await page.get_by_role("button", name="Allow").click()
        await page.get_by_text("Chartgate is signed in").wait_for()

    output = (await login.communicate())[0].decode()
    assert login.returncode == 0 and "for patient p." in output
    assert "openid patient/Observation.rs\n" in output and "patient/*" not in output
    assert "revoked and deleted" in await chartgate("logout")


async def test_gateway_processes_share_one_refresh(smart):
    login = await smart.log_in()
    await LoginStore(smart.settings).write(login._replace(sign_in=replace(login.sign_in, expires_at=0)))
    calls = (chartgate("call", "fhir_search", "resource_type=Observation") for _ in range(2))
    assert all("p-lab" in output for output in await asyncio.gather(*calls))
    assert smart.options.counts["refresh_token"] == 1


async def test_login_refuses_settings_that_would_leave_it_unused(smart, monkeypatch):
    monkeypatch.setenv("CHARTGATE_ACCESS", "clinician")
    login = await spawn("login", "--no-browser", "--port", "0", "--timeout", "1")
    assert b"does not use the login" in (await login.communicate())[0]


async def test_the_smart_demo_passes_its_checks():
    assert (await chartgate("demo", "--smart", "--check")).count("ok: ") == 6
