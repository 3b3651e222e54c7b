"""The ids that a search has met. Each call stores only its own, so that cursors share the rest."""

import secrets
from collections.abc import Iterable

from chartgate.chart.call import Call
from chartgate.chart.refusals import expired


class Seen:
    def __init__(self, call: Call, keys: tuple[str, ...]) -> None:
        self._call = call
        self._keys = keys
        self._before: set[str] | None = None
        self._new: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._new or name in (self._before or ())

    def update(self, names: Iterable[str]) -> None:
        self._new.update(names)

    async def load(self) -> None:
        if self._before is None:
            self._before = set()
            for key in self._keys:
                if (names := await self._call.store.get(self._call.owner, key)) is None:
                    raise expired()
                # Stored again, so that it lasts as long as the search goes on.
                await self._put(key, names)
                self._before.update(names.decode().split("\n"))

    async def save(self) -> tuple[str, ...]:
        if not self._new:
            return self._keys
        await self._put(key := f"seen {secrets.token_hex(8)}", "\n".join(self._new).encode())
        return (*self._keys, key)

    async def _put(self, key: str, names: bytes) -> None:
        await self._call.store.put(self._call.owner, key, names, self._call.settings.retention_s)
