"""How far a result can be relied on."""

from collections.abc import Sequence

import msgspec

from chartgate.fhir.exact_json import Json

NOTICE = "Policy may withhold records."
_BY_STRENGTH = ("gateway", "profile", "unknown")


class Coverage(msgspec.Struct):
    """Complete unless there is a reason. docs/tools.md lists the reasons."""

    fetched: str
    constraints: dict[str, str] = msgspec.field(default_factory=lambda: {"patient": "gateway"})
    reasons: list[str] = []
    notes: list[str] = []

    @classmethod
    def of_all(cls, parts: Sequence["Coverage"], fetched: str) -> "Coverage":
        """A constraint is only as well enforced as in its weakest part."""
        whole = cls(fetched, notes=list(dict.fromkeys(note for part in parts for note in part.notes)))
        for part in parts:
            whole.add(*part.reasons)
            for name, enforcer in part.constraints.items():
                whole.constraints[name] = max(
                    whole.constraints.get(name, enforcer), enforcer, key=_BY_STRENGTH.index
                )
        return whole

    def add(self, *reasons: str) -> None:
        self.reasons = list(dict.fromkeys([*self.reasons, *reasons]))

    def plus(self, *reasons: str) -> "Coverage":
        copy = msgspec.structs.replace(self)
        copy.add(*reasons)
        return copy

    def as_json(self) -> Json:
        enforcers = self.constraints.values()
        evidence = (
            "unchecked"
            if "unknown" in enforcers
            else "profile"
            if "profile" in enforcers
            else "gateway_checked"
        )
        return {
            "state": "partial" if self.reasons else "complete",
            "reasons": self.reasons,
            "evidence": evidence,
            "constraints": self.constraints,
            "notice": NOTICE,
        }
