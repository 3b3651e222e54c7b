"""State that replicas share. Valkey sees keyed hashes for names, and ciphertext for values."""

import asyncio
import hmac
import logging
import math
import os
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from valkey import exceptions
from valkey.asyncio import Valkey

from chartgate.errors import SetupError
from chartgate.secret import derive_key
from chartgate.store.interface import ENTRY_OVERHEAD, StoreUnavailable, holder_of

TIMEOUT_S = 2
CONNECTIONS = 16
FINGERPRINT_KEY = "chartgate:fingerprint"
_NONCE_BYTES = 12
_TELL_OPERATOR = "Tell the gateway's operator."

log = logging.getLogger(__name__)


class Misconfigured(StoreUnavailable):
    """Waiting will not mend it. `advice` is for the operator."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(cause, _TELL_OPERATOR)
        self.advice = advice


class ValkeyState:
    def __init__(self, url: str, secret: bytes, ca_bundle: str = "") -> None:
        # Unless told to, the client checks the certificate but not whose it is.
        tls: dict[str, Any] = {"ssl_check_hostname": True, "ssl_ca_certs": ca_bundle or None}
        options = tls if urlsplit(url).scheme in ("valkeys", "rediss") else {}
        self._client = Valkey.from_url(url, socket_timeout=None, **options)
        self._script = self._client.register_script(Path(__file__).with_suffix(".lua").read_bytes())
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._secret = secret
        self._fingerprint = derive_key(secret, "store fingerprint")[:8].hex()
        self._names_key = derive_key(secret, "store names")
        self._trouble = ""

    async def __aenter__(self) -> Self:
        try:
            await self.probe()
        except Misconfigured as error:
            await self._client.aclose()
            raise SetupError(f"Cannot start, because {error.cause}. {error.advice}") from None
        except StoreUnavailable:
            pass  # It is logged, and Valkey may start after us.
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    def store(self, name: str, max_bytes: int) -> "ValkeyStore":
        return ValkeyStore(self, name, max_bytes, derive_key(self._secret, f"store values/{name}"))

    async def charge(self, caller: str, per_minute: int) -> float:
        return int(await self.run("charge", f"rate:{self.hashed('rate', caller)}", per_minute)) / 1000

    async def probe(self) -> None:
        await self.run("probe", "")

    def hashed(self, *parts: str) -> str:
        return hmac.digest(self._names_key, ascii(parts).encode(), "sha256")[:16].hex()

    async def run(self, action: str, key: str, *arguments: str | bytes | int) -> Any:
        """One of the actions in valkey.lua. It is never retried, since it may have been done."""
        try:
            async with asyncio.timeout(TIMEOUT_S), self._connections:
                keys = [FINGERPRINT_KEY, f"chartgate:{key}"]
                result = await self._script(keys, [self._fingerprint, action, *arguments])
        except (exceptions.ValkeyError, OSError) as error:
            # After a failover, the connections that we have lead to what is now a replica.
            await self._client.connection_pool.disconnect(inuse_connections=False)
            failure = _explained(error)
            if failure.cause != self._trouble:
                log.warning("Not ready, and calls fail, because %s", failure.cause)
            self._trouble = failure.cause
            raise failure from None
        if self._trouble and action != "get":
            self._trouble = ""
            log.info("Valkey works again")
        return result


class ValkeyStore:
    def __init__(self, state: ValkeyState, name: str, max_bytes: int, values_key: bytes) -> None:
        self._state = state
        self._name = name
        self._max_bytes = max_bytes
        self._values_key = values_key

    async def get(self, owner: str, key: str) -> bytes | None:
        return await self._read("get", self._entry(owner, key))

    async def take(self, owner: str, key: str) -> bytes | None:
        return await self._read("take", self._entry(owner, key))

    async def put(self, owner: str, key: str, value: bytes, life_s: float) -> None:
        await self._write("put", self._entry(owner, key), value, life_s)

    async def put_if_absent(self, owner: str, key: str, value: bytes, life_s: float) -> bool:
        return await self._write("put_if_absent", self._entry(owner, key), value, life_s)

    def _entry(self, owner: str, key: str) -> str:
        hashed = self._state.hashed
        return f"{hashed(self._name, holder_of(owner))}:{hashed(self._name, owner, key)}"

    def _cipher(self, entry: str) -> AESGCM:
        # A key for each entry: a value opens under no other name, and no key meets enough nonces to repeat one.
        return AESGCM(hmac.digest(self._values_key, entry.encode(), "sha256"))

    async def _write(self, action: str, entry: str, value: bytes, life_s: float) -> bool:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + self._cipher(entry).encrypt(nonce, value, None)
        life_ms, size = max(math.ceil(life_s * 1000), 1), len(value) + ENTRY_OVERHEAD
        return bool(await self._state.run(action, self._name, entry, sealed, life_ms, size, self._max_bytes))

    async def _read(self, action: str, entry: str) -> bytes | None:
        if (sealed := await self._state.run(action, self._name, entry)) is None:
            return None
        try:
            return self._cipher(entry).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            log.warning("A value in Valkey was changed by something other than a gateway, and is ignored")
            return None


def _explained(error: Exception) -> StoreUnavailable:
    """In our own words, because the client's name the host."""
    if "OTHERSECRET" in str(error):
        return Misconfigured(
            "a gateway with a different secret uses this Valkey database",
            "Give all replicas the same secret, and each deployment its own database. "
            f"If you changed the secret on purpose, delete the key {FINGERPRINT_KEY}.",
        )
    if isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError):
        return Misconfigured("Valkey refuses the gateway's user or password", "Check the setting valkey_url.")
    if "DB index" in str(error):
        return Misconfigured("Valkey has no database of that number", "Check the setting valkey_url.")
    if "CERTIFICATE_VERIFY_FAILED" in str(error) or "certificate verify failed" in str(error):
        return Misconfigured(
            "Valkey's certificate is not trusted", "Check the settings valkey_url and ca_bundle."
        )
    if isinstance(error, exceptions.OutOfMemoryError):
        return StoreUnavailable("Valkey is out of memory")
    if isinstance(error, exceptions.ReadOnlyError):
        return StoreUnavailable("Valkey is a read-only replica")
    if isinstance(error, exceptions.ResponseError):
        return StoreUnavailable("Valkey refuses the gateway's script", _TELL_OPERATOR)
    return StoreUnavailable("Valkey did not answer")
