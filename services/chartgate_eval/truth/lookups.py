"""The few things that a question needs to know. The manifest and each scripted arm find them in their own way."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple, Protocol

Operation = Literal["max", "mean"]


class Found(NamedTuple):
    day: str
    value: str = ""  # With its unit.


class Unanswerable(Exception):
    """The records allow more than one answer, or an arm could not get at them."""


class Lookups(Protocol):
    """Void records never count. Dates are the record's own calendar days. An Encounter's `code` is its class."""

    sources: set[str]  # The ids of the records that the answers so far rest on.

    async def born(self) -> str: ...

    async def latest(self, kind: str, code: str, *, until: str = "") -> Found | None: ...

    async def earliest(self, kind: str, code: str, *, since: str = "") -> Found | None: ...

    async def count(self, kind: str, code: str, *, since: str) -> int: ...

    async def figure(self, operation: Operation, code: str, unit: str, *, since: str) -> Decimal | None: ...

    async def active(self, *kinds: str) -> list[set[str]]:
        """For each type, the names on its active records."""

    async def prescribed(self, drugs: Sequence[str], *, since: str) -> set[str]:
        """The names on prescriptions of any status that hold one of these words."""


def named(names: set[str], words: Sequence[str]) -> set[str]:
    return {name for name in names if any(word in name.lower() for word in words)}
