"""Bytes that expire, in this process, under a size cap."""

import time
from collections import OrderedDict

# What Python spends on an entry besides its value.
ENTRY_OVERHEAD = 400
SWEEP_EVERY_S = 1


class MemoryStore:
    def __init__(self, max_bytes: int) -> None:
        self._room = max_bytes
        self._swept_at = 0.0
        self._entries: OrderedDict[tuple[str, str], tuple[float, bytes]] = OrderedDict()

    async def put(self, owner: str, key: str, value: bytes, life_s: float) -> None:
        self._drop((owner, key))
        now = time.monotonic()
        self._entries[owner, key] = now + life_s, value
        self._room -= len(value) + ENTRY_OVERHEAD
        if self._room < 0 and now > self._swept_at + SWEEP_EVERY_S:
            # Lives differ, so what has expired may lie behind what is oldest.
            self._swept_at = now
            for expired in [place for place, (expiry, _) in self._entries.items() if expiry <= now]:
                self._drop(expired)
        while self._entries:
            oldest, (expiry, _) = next(iter(self._entries.items()))
            if self._room >= 0 and expiry > now:
                break
            self._drop(oldest)

    async def get(self, owner: str, key: str) -> bytes | None:
        expiry, value = self._entries.get((owner, key), (0, None))
        return value if expiry > time.monotonic() else None

    # Nothing here ever suspends, which makes the next two atomic.

    async def take(self, owner: str, key: str) -> bytes | None:
        """Get and remove. Of callers that race, one gets the value."""
        value = await self.get(owner, key)
        self._drop((owner, key))
        return value

    async def put_if_absent(self, owner: str, key: str, value: bytes, life_s: float) -> bool:
        """Whether it was put. Of callers that race, one succeeds."""
        if absent := await self.get(owner, key) is None:
            await self.put(owner, key, value, life_s)
        return absent

    def _drop(self, key: tuple[str, str]) -> None:
        if entry := self._entries.pop(key, None):
            self._room += len(entry[1]) + ENTRY_OVERHEAD
