"""Where the bearer token for the FHIR server comes from."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

RENEW_EARLY_S = 60
RENEW_AGAIN_S = 5


class Credentials(Protocol):
    async def token(self) -> str:
        """A token to send now. Raises ServerFailure."""

    def rejected(self, token: str) -> bool:
        """The server answered 401 to this token. Returns whether another may be had."""


class FixedToken:
    def __init__(self, token: str) -> None:
        self._token = token

    async def token(self) -> str:
        return self._token

    def rejected(self, token: str) -> bool:
        return False


@dataclass(frozen=True)
class Issued:
    token: str = field(repr=False)
    life_s: float


class RenewedToken:
    """Keeps a token from `issue`, with one request in flight. It is renewed early, while calls use the old one."""

    def __init__(
        self, issue: Callable[[], Awaitable[Issued]], clock: Callable[[], float] = time.time
    ) -> None:
        self._issue = issue
        self._clock = clock  # Wall time, since a token also ages while a laptop sleeps.
        self._token = ""
        self._renew_at = self._expires_at = 0.0
        self._renewal: asyncio.Task[str] | None = None

    async def token(self) -> str:
        now = self._clock()
        if now < self._expires_at:
            if now >= self._renew_at:
                self._renew_at = now + RENEW_AGAIN_S
                self._renewing()
            return self._token
        # A caller that gives up must not cancel the request that others wait for.
        return await asyncio.shield(self._renewing())

    def rejected(self, token: str) -> bool:
        if token == self._token:
            self._expires_at = 0
        return True

    def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()

    def _renewing(self) -> asyncio.Task[str]:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
            # Nobody waits for an early renewal, so its failure is collected here.
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._renewal

    async def _renew(self) -> str:
        asked_at = self._clock()
        issued = await self._issue()
        self._token, self._expires_at = issued.token, asked_at + issued.life_s
        self._renew_at = self._expires_at - min(RENEW_EARLY_S, issued.life_s / 4)
        return issued.token
