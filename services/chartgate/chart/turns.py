"""Few pages are held in parsed form at once.

A parsed page is several times its bytes. With many calls in step, their pages push each other out of the
processor's cache, and every call costs about a fifth more.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

AT_ONCE = 2
SMALL_BYTES = 40_000
# A page that is waiting for something slow gives up its turn.
LONGEST_TURN_S = 0.02


class Turns:
    def __init__(self) -> None:
        self._free = asyncio.Semaphore(AT_ONCE)

    @contextmanager
    def one(self) -> Iterator[Callable[[int], Awaitable[None]]]:
        """Yields what to await, with a reply's size, before parsing it. The turn ends with the block."""
        held: list[asyncio.TimerHandle] = []

        def end() -> None:
            while held:
                held.pop().cancel()
                self._free.release()

        async def take(size: int) -> None:
            if size > SMALL_BYTES and not held:
                await self._free.acquire()
                held.append(asyncio.get_running_loop().call_later(LONGEST_TURN_S, end))

        try:
            yield take
        finally:
            end()
