"""What Valkey gets to see, and what happens when it fails."""

import signal
import subprocess

import pytest

from chartgate.errors import SetupError
from chartgate.store import valkey as valkey_module
from chartgate.store.interface import StoreUnavailable
from chartgate.store.valkey import FINGERPRINT_KEY, ValkeyState
from tests.sign_in.hosts import free_port
from tests.store.servers import PASSWORD, ValkeyServer

SECRET, OTHER_SECRET = b"s" * 16, b"o" * 16


@pytest.fixture
async def state(valkey):
    async with ValkeyState(valkey.url, SECRET) as state:
        yield state


@pytest.fixture
def store(state):
    return state.store("test", 10_000)


async def test_a_value_that_was_moved_or_edited_is_not_believed(valkey, store):
    await store.put("a", "k", b"of a", 60)
    (of_a,) = await valkey.ask("KEYS", "*:value:*")
    await store.put("b", "k", b"of b", 60)
    (of_b,) = set(await valkey.ask("KEYS", "*:value:*")) - {of_a}
    sealed, own = await valkey.ask("GET", of_a), await valkey.ask("GET", of_b)
    for forged in (sealed, own[:-1] + bytes([own[-1] ^ 1]), b"", b"short"):
        await valkey.ask("SET", of_b, forged)
        assert await store.get("b", "k") is None
    await valkey.ask("SET", of_b, own)
    assert await store.get("b", "k") == b"of b"


async def test_another_secret_cannot_start(valkey, state):
    with pytest.raises(SetupError, match="different secret"):
        await ValkeyState(valkey.url, OTHER_SECRET).__aenter__()
    for url, secret in [(valkey.url, SECRET), (f"{valkey.url}/1", OTHER_SECRET)]:
        async with ValkeyState(url, secret) as welcome:
            await welcome.probe()


async def test_another_secret_that_got_in_first_is_named(valkey, state, store):
    await valkey.ask("DEL", FINGERPRINT_KEY)
    async with ValkeyState(valkey.url, OTHER_SECRET):
        for use in (state.probe, lambda: state.charge("a", 5), lambda: store.get("a", "k")):
            with pytest.raises(StoreUnavailable, match="different secret"):
                await use()


async def test_a_wrong_url_is_named_without_its_password(valkey):
    for url, cause in [
        (valkey.url.replace(PASSWORD, "marker"), "password"),
        (valkey.url.replace(f":{PASSWORD}@", ""), "password"),
        (f"{valkey.url}/99", "no database"),
    ]:
        with pytest.raises(SetupError, match=cause) as refusal:
            await ValkeyState(url, SECRET).__aenter__()
        assert "marker" not in str(refusal.value)


async def test_it_may_start_late_and_restart(valkey):
    await valkey.kill()
    async with ValkeyState(valkey.url, SECRET) as state:
        with pytest.raises(StoreUnavailable, match="did not answer"):
            await state.charge("a", 5)
        for _ in range(2):
            await valkey.kill()
            await valkey.start()
            assert await state.charge("a", 1) == 0


async def test_a_late_answer_is_not_taken_for_the_next(valkey, store, monkeypatch):
    await store.put("a", "first", b"1", 60)
    await store.put("a", "second", b"2", 60)
    valkey.process.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable, match="did not answer"):
        patch.setattr(valkey_module, "TIMEOUT_S", 0.05)
        await store.get("a", "first")
    valkey.process.send_signal(signal.SIGCONT)
    assert await store.get("a", "second") == b"2"


async def test_a_full_server_is_named(valkey, state, store):
    await valkey.ask("CONFIG", "SET", "maxmemory", 1)
    for use in (state.probe, lambda: store.put("a", "k", b"v", 60)):
        with pytest.raises(StoreUnavailable, match="out of memory"):
            await use()
    await valkey.ask("CONFIG", "SET", "maxmemory", 0)
    await state.probe()


@pytest.mark.parametrize("lost", ["sizes", "due", "shares", "queue:*", "value:*"])
async def test_it_goes_on_after_valkey_evicts_keys(valkey, store, lost):
    for number in range(40):
        await store.put(f"owner {number % 3}", str(number), bytes(600), 60)
        if number == 15:
            await valkey.ask("DEL", *await valkey.ask("KEYS", f"chartgate:test:{lost}"))
    assert await store.get("owner 0", "39") == bytes(600)
    assert len(await valkey.ask("KEYS", "*:value:*")) <= 20


async def test_tls_checks_who_signed_the_certificate_and_whose_it_is(tmp_path):
    certificate, key, port = tmp_path / "certificate.pem", tmp_path / "key.pem", free_port()
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key]
    url = f"valkeys://:{PASSWORD}@127.0.0.1:{port}"
    async with ValkeyServer(tmp_path, *tls, "--tls-auth-clients", "no"):
        async with ValkeyState(url, SECRET, str(certificate)) as state:
            await state.probe()
        for given, trusted in [(url, ""), (url.replace("127.0.0.1", "localhost"), str(certificate))]:
            with pytest.raises(SetupError, match="certificate"):
                await ValkeyState(given, SECRET, trusted).__aenter__()
