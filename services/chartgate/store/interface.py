"""What a gateway keeps between calls. It lies in this process's memory, or in Valkey for replicas to share."""

from typing import Protocol

from chartgate.errors import CallError

# What an entry costs besides its value.
ENTRY_OVERHEAD = 400


class Store(Protocol):
    """Bytes that expire, under a size cap. When it is full, whoever holds the most loses their oldest."""

    async def get(self, owner: str, key: str) -> bytes | None: ...

    async def put(self, owner: str, key: str, value: bytes, life_s: float) -> None: ...

    async def take(self, owner: str, key: str) -> bytes | None:
        """Get and remove. Of callers that race, one gets the value."""

    async def put_if_absent(self, owner: str, key: str, value: bytes, life_s: float) -> bool:
        """Whether it was put. Of callers that race, one succeeds."""


class State(Protocol):
    def store(self, name: str, max_bytes: int) -> Store:
        """Each name has its own entries and its own cap."""

    async def charge(self, caller: str, per_minute: int) -> float:
        """Count a call and return 0, or else return the seconds until the caller may make one."""

    async def probe(self) -> None:
        """Raise StoreUnavailable unless calls can use this."""


class StoreUnavailable(CallError):
    def __init__(self, cause: str, fix: str = "Try again in 5 s.") -> None:
        super().__init__("store_unavailable", f"The gateway cannot use its store, because {cause}.", fix)
        self.cause = cause


def holder_of(owner: str) -> str:
    """Owners that agree up to the first slash take up one share of a store."""
    return owner.partition("/")[0]
