"""The codes and tokens that are out."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")
MOST_TICKETS = 100_000


@dataclass
class Consent:
    """What one sign-in allows. All of its tokens end together."""

    client_id: str
    scopes: tuple[str, ...]
    patient: str | None = None
    user: str | None = None
    revoked: bool = False


@dataclass(frozen=True)
class Asked:
    """An authorization request that passed its checks."""

    client_id: str
    redirect_uri: str
    scopes: tuple[str, ...]
    state: str
    challenge: str
    nonce: str
    launch_patient: str | None


@dataclass
class Ticket(Generic[T]):
    value: T
    expires_at: float
    used: bool = False


@dataclass
class Tickets(Generic[T]):
    """Values under random names, each for a time."""

    clock: Callable[[], float]
    _tickets: dict[str, Ticket[T]] = field(default_factory=dict)

    def issue(self, value: T, life_s: float, name: str = "") -> str:
        name = name or secrets.token_hex(24)
        self._tickets[name] = Ticket(value, self.clock() + life_s)
        if len(self._tickets) > MOST_TICKETS:
            del self._tickets[next(iter(self._tickets))]
        return name

    def find(self, name: str) -> Ticket[T] | None:
        ticket = self._tickets.get(name)
        return ticket if ticket and self.clock() < ticket.expires_at else None


class Ledger:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.pages = Tickets[Asked](clock)
        self.codes = Tickets[tuple[Asked, Consent]](clock)
        self.access_tokens = Tickets[Consent](clock)
        self.refresh_tokens = Tickets[Consent](clock)
        self.assertions = Tickets[None](clock)

    def active(self, access_token: str) -> Ticket[Consent] | None:
        ticket = self.access_tokens.find(access_token)
        return ticket if ticket and not ticket.value.revoked else None
