from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """Its texts hold no patient data and no secret."""

    verdict: Literal["ok", "warn", "FAIL", "skip"]
    check: str
    detail: str
    fix: str = ""

    def __str__(self) -> str:
        line = f"{self.verdict:<5} {self.check:<10} {self.detail}"
        return f"{line}\n{'':<17}Fix: {self.fix}" if self.fix else line
