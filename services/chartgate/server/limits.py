"""How many calls are let in, and how much of the gateway one caller may take up."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from chartgate.errors import CallError
from chartgate.settings import Settings
from chartgate.store.interface import State
from chartgate.upstream.transport import callers_connections

SHARE_OF_CONNECTIONS = 3 / 4


@dataclass
class _Caller:
    connections: asyncio.Semaphore
    calls: int = 0


class Admission:
    def __init__(self, settings: Settings, state: State) -> None:
        self._state = state
        self._per_minute = settings.calls_per_minute
        self._free_places = settings.max_waiting_calls
        self._connections_each = max(int(settings.fhir_connections * SHARE_OF_CONNECTIONS), 1)
        self._present: dict[str, _Caller] = {}

    @contextmanager
    def place(self, caller: str) -> Iterator[None]:
        """A caller gets another place while they hold fewer than are free: alone, half of them all."""
        present = self._present.get(caller) or _Caller(asyncio.Semaphore(self._connections_each))
        if present.calls >= self._free_places:
            whose = "You have" if present.calls else "The gateway has"
            raise CallError("busy", f"{whose} too many calls waiting.", "Try again in 1 s.")
        self._present[caller] = present
        present.calls += 1
        self._free_places -= 1
        before = callers_connections.set(present.connections)
        try:
            yield
        finally:
            self._free_places += 1
            present.calls -= 1
            if not present.calls:
                del self._present[caller]
            callers_connections.reset(before)

    async def charge(self, caller: str) -> None:
        """A call that cannot be counted is refused, with StoreUnavailable."""
        if self._per_minute and (wait := await self._state.charge(caller, self._per_minute)):
            message = f"You may make {self._per_minute} calls a minute."
            raise CallError("rate_limited", message, f"Try again in {math.ceil(wait)} s.")
