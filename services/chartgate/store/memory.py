"""State in this process. Nothing here ever suspends, which makes each method atomic."""

import math
import time
from collections import OrderedDict
from typing import TypeVar

from chartgate.store.interface import ENTRY_OVERHEAD, holder_of

Place = tuple[str, str]
T = TypeVar("T")


class MemoryState:
    def __init__(self) -> None:
        self._stores: dict[str, MemoryStore] = {}
        # When each caller's allowance is whole again, least recent caller first.
        self._paid_off: OrderedDict[str, float] = OrderedDict()

    def store(self, name: str, max_bytes: int) -> "MemoryStore":
        return self._stores.setdefault(name, MemoryStore(max_bytes))

    async def charge(self, caller: str, per_minute: int) -> float:
        now = time.monotonic()
        paid_off = max(self._paid_off.get(caller, now), now) + 60 / per_minute
        if (wait := paid_off - now - 60) > 1e-6:
            return wait
        self._paid_off[caller] = paid_off
        self._paid_off.move_to_end(caller)
        if self._paid_off[least_recent := next(iter(self._paid_off))] < now:
            del self._paid_off[least_recent]
        return 0

    async def probe(self) -> None:
        pass


class _Share:
    def __init__(self) -> None:
        self.places: OrderedDict[Place, None] = OrderedDict()  # Oldest first.
        self.size = 0
        self.rank = 0


class MemoryStore:
    def __init__(self, max_bytes: int) -> None:
        self._room = max_bytes
        self._entries: dict[Place, tuple[float, bytes]] = {}
        self._shares: dict[str, _Share] = {}
        # Shares within 9% of each other have one rank, so finding a largest takes no search among holders.
        self._ranked: dict[int, set[_Share]] = {}
        self._due: dict[int, set[Place]] = {}  # By the second in which they expire.
        self._swept_in = 0

    async def put(self, owner: str, key: str, value: bytes, life_s: float) -> None:
        place, now = (owner, key), time.monotonic()
        self._drop(place)
        if life_s <= 0:
            return
        if int(now) != self._swept_in:
            self._sweep(int(now))
        self._entries[place] = now + life_s, value
        self._due.setdefault(int(now + life_s), set()).add(place)
        if (own := self._shares.get(holder := holder_of(owner))) is None:
            own = self._shares[holder] = _Share()
        own.places[place] = None
        self._resize(own, len(value) + ENTRY_OVERHEAD)
        while self._room < 0:
            largest = self._ranked[max(self._ranked)]
            loser = own if own in largest else next(iter(largest))
            self._drop(next(iter(loser.places)))

    async def get(self, owner: str, key: str) -> bytes | None:
        expiry, value = self._entries.get((owner, key), (0, None))
        return value if expiry > time.monotonic() else None

    async def take(self, owner: str, key: str) -> bytes | None:
        value = await self.get(owner, key)
        self._drop((owner, key))
        return value

    async def put_if_absent(self, owner: str, key: str, value: bytes, life_s: float) -> bool:
        if absent := await self.get(owner, key) is None:
            await self.put(owner, key, value, life_s)
        return absent

    def _sweep(self, this_second: int) -> None:
        self._swept_in = this_second
        for place in [place for second, due in self._due.items() if second < this_second for place in due]:
            self._drop(place)

    def _drop(self, place: Place) -> None:
        if entry := self._entries.pop(place, None):
            expiry, value = entry
            _discard(self._due, int(expiry), place)
            share = self._shares[holder := holder_of(place[0])]
            del share.places[place]
            self._resize(share, -len(value) - ENTRY_OVERHEAD)
            if not share.places:
                del self._shares[holder]

    def _resize(self, share: _Share, change: int) -> None:
        self._room -= change
        share.size += change
        rank = share.size and int(8 * math.log2(share.size))
        if rank != share.rank:
            if share.rank:
                _discard(self._ranked, share.rank, share)
            if rank:
                self._ranked.setdefault(rank, set()).add(share)
            share.rank = rank


def _discard(groups: dict[int, set[T]], number: int, member: T) -> None:
    groups[number].remove(member)
    if not groups[number]:
        del groups[number]
