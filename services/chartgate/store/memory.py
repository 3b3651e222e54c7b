"""Bytes that expire, in this process, under a size cap."""

import time
from collections import OrderedDict

# What Python spends on an entry besides its value.
ENTRY_OVERHEAD = 400


class MemoryStore:
    def __init__(self, max_bytes: int) -> None:
        self._room = max_bytes
        self._entries: OrderedDict[tuple[str, str], tuple[float, bytes]] = OrderedDict()

    async def put(self, owner: str, key: str, value: bytes, life_s: float) -> None:
        self._drop((owner, key))
        now = time.monotonic()
        self._entries[owner, key] = now + life_s, value
        self._room -= len(value) + ENTRY_OVERHEAD
        while self._entries:
            oldest, (expiry, _) = next(iter(self._entries.items()))
            if self._room >= 0 and expiry > now:
                break
            self._drop(oldest)

    async def get(self, owner: str, key: str) -> bytes | None:
        expiry, value = self._entries.get((owner, key), (0, None))
        return value if expiry > time.monotonic() else None

    def _drop(self, key: tuple[str, str]) -> None:
        if entry := self._entries.pop(key, None):
            self._room += len(entry[1]) + ENTRY_OVERHEAD
