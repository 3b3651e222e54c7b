"""The saved login: where it lies, how it is refreshed, and how it ends."""

import asyncio
import shutil
import time
from hashlib import sha256
from pathlib import Path

import keyring
import keyring.backends.fail
import keyring.backends.null
import keyring.core
import pytest
from msgspec.structs import replace

from chartgate import Settings
from chartgate.errors import CallError, SetupError
from chartgate.identity.launch import log_in
from chartgate.identity.saved import NotRevoked, log_out, saved_grant
from chartgate.identity.saved_store import LoginStore
from chartgate.identity.smart import SignInEnded, SmartError
from chartgate_sandbox.smart import Approval, approve
from tests.sign_in.smart_site import smart_site


class MemoryKeyring(dict):
    def get_password(self, service, account):
        return self.get(account)

    def set_password(self, service, account, text):
        self[account] = text

    def delete_password(self, service, account):
        del self[account]


@pytest.fixture(autouse=True)
def ring(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", ring := MemoryKeyring())
    return ring


@pytest.fixture
async def smart(tmp_path):
    async with smart_site(tmp_path) as site:
        yield site


async def credentials(smart, send=None):
    return (await saved_grant(smart.settings, send or smart.send)).credentials


async def leave(smart, seconds):
    """Age the saved token until this much of its hour is left."""
    store, end = LoginStore(smart.settings), time.time() + seconds
    login = await store.read()
    await store.write(login._replace(sign_in=replace(login.sign_in, issued_at=end - 3600, expires_at=end)))


async def down(*_):
    raise CallError("server_unreachable", "The FHIR server could not be reached.", "")


async def test_the_grant_is_what_the_user_chose(smart):
    assert await saved_grant(smart.settings, smart.send) is None
    await smart.log_in("q", ["openid", "fhirUser", "patient/Observation.rs"])

    grant = await saved_grant(replace(smart.settings, fhir_url=smart.url + "/"), smart.send)

    assert (grant.access, grant.patient, grant.caller) == ("patient", "q", "smart:Patient/q")
    assert grant.scopes == ("fhirUser", "openid", "patient/Observation.rs")
    assert await saved_grant(replace(smart.settings, fhir_url=smart.url + "2"), smart.send) is None
    with pytest.raises(SetupError, match="another patient"):
        await saved_grant(replace(smart.settings, patient="p"), smart.send)


async def test_a_clinician_signs_in_without_a_patient(smart):
    smart.settings = replace(smart.settings, access="clinician")
    await smart.log_in(None)
    grant = await saved_grant(smart.settings, smart.send)
    assert (grant.access, grant.patient, grant.scopes[-1]) == ("clinician", None, "user/*.rs")


async def test_tokens_in_the_keyring_are_not_on_disk(smart, ring):
    sign_in = (await smart.log_in(use_keyring=True)).sign_in
    assert sign_in.refresh_token in "".join(ring.values())
    assert sign_in.refresh_token not in LoginStore(smart.settings).path.read_text()
    assert await log_out(smart.settings, smart.send)
    assert ring == {}


async def test_a_login_to_the_file_leaves_nothing_in_the_keyring(smart, ring):
    await smart.log_in(use_keyring=True)
    await smart.log_in(use_keyring=False)
    assert ring == {}


@pytest.mark.parametrize("backend", [keyring.backends.fail, keyring.backends.null])
async def test_without_a_keyring_the_file_is_private(smart, backend):
    keyring.set_keyring(backend.Keyring())
    login = await smart.log_in(use_keyring=True)
    assert not login.in_keyring
    assert LoginStore(smart.settings).path.stat().st_mode & 0o777 == 0o600
    assert await (await credentials(smart)).token() == login.sign_in.access_token


async def test_a_keyring_out_of_reach_loses_nothing(smart, ring):
    await smart.log_in(use_keyring=True)
    keyring.set_keyring(keyring.backends.fail.Keyring())
    with pytest.raises(SmartError, match="Unlock it"):
        await log_out(smart.settings, smart.send)
    keyring.core._keyring_backend = ring
    assert await saved_grant(smart.settings, smart.send)


async def test_a_login_of_format_1_still_opens(tmp_path):
    settings = Settings(fhir_url="https://fhir.example.org/r4", state_dir=str(tmp_path))
    (tmp_path / "logins").mkdir()
    name = sha256(b"https://fhir.example.org/r4").hexdigest()[:32]
    shutil.copy(Path(__file__).with_name("login_v1.json"), tmp_path / "logins" / f"{name}.json")
    grant = await saved_grant(settings, down)
    assert (grant.patient, await grant.credentials.token()) == ("p", "made-up-access")


@pytest.mark.parametrize("content", ["", "{", '{"version": 2}'])
async def test_a_damaged_login_is_named_and_can_be_replaced(smart, content):
    await smart.log_in()
    LoginStore(smart.settings).path.write_text(content + "\n")
    with pytest.raises(SetupError, match=r"damaged.*chartgate login"):
        await saved_grant(smart.settings, smart.send)
    await smart.log_in()
    assert await saved_grant(smart.settings, smart.send)


@pytest.mark.parametrize("use_keyring", [False, True])
@pytest.mark.parametrize("cause", ["soon", "expired", "rejected"])
async def test_three_gateways_with_ten_calls_each_refresh_once(smart, cause, use_keyring):
    await smart.log_in(use_keyring=use_keyring)
    gateways = [await credentials(smart) for _ in range(3)]
    (old,) = {await each.token() for each in gateways}
    if cause == "rejected":
        assert all(each.rejected(old) for each in gateways)
    else:
        await leave(smart, 30 if cause == "soon" else -1)

    (new,) = set(await asyncio.gather(*(each.token() for each in gateways * 10)))

    assert new != old and smart.options.counts["refresh_token"] == 1
    assert (await smart.get("Patient/p", new)).status == 200


async def test_a_cancelled_call_does_not_lose_the_refresh(smart):
    async def cancelling(url, headers, form):
        reply = await smart.send(url, headers, form)
        if form:
            call.cancel()
        return reply

    await smart.log_in()
    await leave(smart, -1)
    call = asyncio.create_task((await credentials(smart, cancelling)).token())
    await asyncio.wait([call])
    token = await (await credentials(smart)).token()
    assert call.cancelled() and (await smart.get("Patient/p", token)).status == 200


async def test_an_outage_matters_only_once_the_token_has_expired(smart):
    token = (await smart.log_in()).sign_in.access_token
    gateway = await credentials(smart, down)
    await leave(smart, 30)
    assert await gateway.token() == token
    await leave(smart, -1)
    with pytest.raises(SmartError, match="could not be reached"):
        await gateway.token()
    assert await (await credentials(smart)).token() != token


async def test_without_a_refresh_token_a_401_asks_for_a_login(smart):
    await smart.log_in("p", ["patient/*.rs"])
    gateway = await credentials(smart)
    gateway.rejected(await gateway.token())
    with pytest.raises(SignInEnded, match="chartgate login"):
        await gateway.token()


async def test_narrowed_scopes_need_a_restart(smart):
    await smart.log_in()
    first, second = await credentials(smart), await credentials(smart)
    smart.options.on_refresh = Approval(scopes=["offline_access", "patient/Patient.rs"])
    await leave(smart, -1)
    for gateway in first, second, first:
        with pytest.raises(SignInEnded, match="Restart"):
            await gateway.token()
    assert (await saved_grant(smart.settings, smart.send)).scopes == ("offline_access", "patient/Patient.rs")


async def test_a_refresh_may_drop_the_launch_scopes(smart):
    await smart.log_in()
    smart.options.on_refresh = Approval(scopes=["patient/*.rs"])
    await leave(smart, -1)
    assert (await smart.get("Patient/p", await (await credentials(smart)).token())).status == 200


async def test_a_refresh_to_another_patient_ends_the_login(smart):
    await smart.log_in()
    smart.options.on_refresh = Approval("q")
    await leave(smart, -1)
    with pytest.raises(SignInEnded, match=r"another patient.*chartgate login"):
        await (await credentials(smart)).token()
    assert await saved_grant(smart.settings, smart.send) is None


async def test_a_running_gateway_follows_only_a_login_with_the_same_grant(smart):
    await smart.log_in()
    gateway = await credentials(smart)
    old = await gateway.token()
    await log_out(smart.settings, smart.send)
    assert (await smart.get("Patient/p", old)).status == 401
    with pytest.raises(SignInEnded, match="logged out"):
        await gateway.token()
    await smart.log_in("q")
    with pytest.raises(SignInEnded, match="Restart"):
        await gateway.token()
    again = await smart.log_in("p")
    assert await gateway.token() == again.sign_in.access_token


async def test_logout_deletes_even_when_it_cannot_revoke(smart):
    await smart.log_in()
    with pytest.raises(NotRevoked, match="could not be reached"):
        await log_out(smart.settings, down)
    assert not await log_out(smart.settings, smart.send)


async def test_a_wrong_state_is_refused_and_the_wait_goes_on(smart):
    async def user(url):
        back = await approve(url, "p")
        assert (await smart.send(back.update_query(state="wröng"), {})).status == 400
        assert smart.options.counts["authorization_code"] == 0
        assert (await smart.send(back, {})).status == 200

    assert (await log_in(smart.settings, smart.send, user)).sign_in.patient == "p"


async def test_a_failed_login_leaves_the_earlier_one(smart):
    await smart.log_in()
    with pytest.raises(SmartError, match="access_denied"):
        await smart.log_in("q", allow=False)
    with pytest.raises(SmartError, match="allows reading"):
        await smart.log_in("q", ["openid"])
    with pytest.raises(SmartError, match="did not come back"):
        await log_in(smart.settings, smart.send, lambda url: asyncio.sleep(0), timeout_s=0.01)
    assert (await saved_grant(smart.settings, smart.send)).patient == "p"
