"""Sign-in state in a store that learns nothing from it: keys are hashed and values encrypted."""

import hashlib
from base64 import urlsafe_b64encode
from functools import lru_cache
from typing import Any, Protocol

import orjson
from cryptography.fernet import Fernet, InvalidToken

from chartgate.secret import derive_key


class Store(Protocol):
    async def get(self, owner: str, key: str) -> bytes | None: ...
    async def put(self, owner: str, key: str, value: bytes, life_s: float) -> None: ...
    async def take(self, owner: str, key: str) -> bytes | None: ...
    async def put_if_absent(self, owner: str, key: str, value: bytes, life_s: float) -> bool: ...


class Vault:
    """Holds JSON values by kind and key. A missing one is None. Callers must not change what they get."""

    def __init__(self, store: Store, secret: bytes, purpose: str) -> None:
        self._store = store
        self._fernet = Fernet(urlsafe_b64encode(derive_key(secret, purpose)))
        # Saves decrypting the same bytes on every call. The store alone says what exists.
        self._open = lru_cache(maxsize=2048)(self._decrypt)

    async def get(self, kind: str, key: str) -> Any:
        place = _place(kind, key)
        return self._open(place, await self._store.get(*place))

    async def take(self, kind: str, key: str) -> Any:
        place = _place(kind, key)
        return self._decrypt(place, await self._store.take(*place))

    async def put(self, kind: str, key: str, value: Any, life_s: float) -> None:
        place = _place(kind, key)
        await self._store.put(*place, self._encrypt(place, value), life_s)

    async def put_if_absent(self, kind: str, key: str, value: Any, life_s: float) -> bool:
        place = _place(kind, key)
        return await self._store.put_if_absent(*place, self._encrypt(place, value), life_s)

    def _encrypt(self, place: tuple[str, str], value: Any) -> bytes:
        # The place goes inside, so that whoever can write to the store cannot move a value to another key.
        return self._fernet.encrypt(orjson.dumps([place, value]))

    def _decrypt(self, place: tuple[str, str], sealed: bytes | None) -> Any:
        if sealed is None:
            return None
        try:
            sealed_at, value = orjson.loads(self._fernet.decrypt(sealed))
        except InvalidToken:
            return None
        return value if tuple(sealed_at) == place else None


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _place(kind: str, key: str) -> tuple[str, str]:
    # An owner for each kind, so that a flood of one kind evicts no other.
    return f"sign-in {kind}", digest(key)
