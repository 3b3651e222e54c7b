"""How many calls are let in."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from chartgate.errors import CallError
from chartgate.settings import Settings


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._per_minute = settings.calls_per_minute
        self._free_places = settings.max_waiting_calls
        # When each caller's allowance is whole again, least recent caller first.
        self._paid_off: dict[str, float] = {}

    @contextmanager
    def admit(self, caller: str) -> Iterator[None]:
        if self._free_places <= 0:
            raise CallError("busy", "The gateway has too many calls waiting.", "Try again in 1 s.")
        if self._per_minute:
            self._charge(caller)
        self._free_places -= 1
        try:
            yield
        finally:
            self._free_places += 1

    def _charge(self, caller: str) -> None:
        now = time.monotonic()
        paid_off = max(self._paid_off.get(caller, now), now) + 60 / self._per_minute
        if (wait := paid_off - now - 60) > 1e-6:
            message = f"You may make {self._per_minute} calls a minute."
            raise CallError("rate_limited", message, f"Try again in {math.ceil(wait)} s.")
        self._paid_off.pop(caller, None)
        self._paid_off[caller] = paid_off
        if self._paid_off[least_recent := next(iter(self._paid_off))] < now:
            del self._paid_off[least_recent]
