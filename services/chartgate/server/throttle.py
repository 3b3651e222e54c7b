"""How often the sign-in's open endpoints do work. Each process counts for itself.

Behind a proxy all strangers have one address, so they share one allowance for each kind of work.
"""

import math

from aiohttp import web

from chartgate.store.memory import MemoryState

REQUESTS_PER_MINUTE = 600
FETCHES_PER_MINUTE = 60


class Throttle:
    def __init__(self) -> None:
        self._counts = MemoryState()

    async def admit(self, allowance: str) -> None:
        if wait_s := math.ceil(await self._counts.charge(allowance, REQUESTS_PER_MINUTE)):
            raise web.HTTPTooManyRequests(
                headers={"Retry-After": str(wait_s), "Access-Control-Allow-Origin": "*"},
                text=f"Too many sign-in requests. Try again in {wait_s} s.",
            )

    async def may_fetch(self, allowance: str) -> bool:
        return not await self._counts.charge(allowance, FETCHES_PER_MINUTE)
