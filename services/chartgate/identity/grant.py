"""What a caller may do. Every way of signing in ends in a Grant."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import orjson

from chartgate.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Grant:
    caller: str
    access: Literal["patient", "clinician"]
    patient: str | None
    scopes: tuple[str, ...]
    claims: dict[str, Any] = field(default_factory=dict)
    # An upstream.credentials.Credentials, when the caller signed in at the FHIR server itself.
    credentials: Any = field(default=None, repr=False)

    @classmethod
    def from_settings(cls, settings: Settings, caller: str) -> "Grant":
        """The operator's own grant: everything of the bound patient, or of any for a clinician."""
        scope = "patient/*.rs" if settings.access == "patient" else "user/*.rs"
        return cls(caller=caller, access=settings.access, patient=settings.patient or None, scopes=(scope,))

    @cached_property
    def key(self) -> str:
        """What cursors and handles are tied to."""
        return hashlib.sha256(
            orjson.dumps([self.caller, self.access, self.patient, self.scopes])
        ).hexdigest()[:32]

    @cached_property
    def facts(self) -> dict[str, Any]:
        return {
            "id": self.caller,
            "access": self.access,
            "patient": self.patient,
            "scopes": self.scopes,
            "claims": self.claims,
        }
