"""The two kinds of failure that people and agents get to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class SetupError(Exception):
    """Something that the operator must put right. The command line prints it without a trace."""


class CallError(Exception):
    """A failed call, in words that are safe for an agent: never record text, a URL or a trace."""

    def __init__(self, code: str, message: str, fix: str) -> None:
        super().__init__(f"{code}: {message} {fix}")
        self.code = code
        self.message = message
        self.fix = fix


def quoted(text: object) -> str:
    """The caller's own words, short enough to repeat in an error."""
    shown = str(text)
    return repr(shown if len(shown) <= 60 else shown[:60] + "…")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing when none is near."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name[:100].lower(), by_lower, n=1)
    return f"Did you mean {by_lower[nearest[0]]!r}? " if nearest else ""
