"""What a caller may do. Every way of signing in ends in a Grant."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import orjson

from chartgate.fhir.references import is_id
from chartgate.identity.masking import Digest, masked_name, masked_scope
from chartgate.identity.refusals import NothingGranted
from chartgate.settings import Settings

# A SMART scope, v1 or v2, that allows some reading. What it allows is for policy to say.
_READING_SCOPE = re.compile(r"(patient|user|system)/(\*|[A-Za-z]+)\.(read|\*|c?(ru?d?s?|u?d?s))(\?.+)?")


@dataclass(frozen=True, kw_only=True)
class Grant:
    caller: str
    access: Literal["patient", "clinician"]
    patient: str | None
    scopes: tuple[str, ...]
    issuer: str = ""
    claims: dict[str, Any] = field(default_factory=dict)
    # An upstream.credentials.Credentials, when the caller signed in at the FHIR server itself.
    credentials: Any = field(default=None, repr=False)

    @classmethod
    def from_settings(cls, settings: Settings, caller: str) -> "Grant":
        """The operator's own grant: everything of the bound patient, or of any for a clinician."""
        scope = "patient/*.rs" if settings.access == "patient" else "user/*.rs"
        return cls(caller=caller, access=settings.access, patient=settings.patient or None, scopes=(scope,))

    @classmethod
    def from_sign_in(
        cls, settings: Settings, *, patient: object, scopes: Sequence[str], **rest: Any
    ) -> "Grant":
        """What a token with this patient context and these scopes opens. Raises NothingGranted."""
        levels = {match[1] for scope in scopes if (match := _READING_SCOPE.fullmatch(scope))}
        if not levels:
            raise NothingGranted("The token has no SMART scope that allows reading.")
        if patient is None or patient == "":
            if levels == {"patient"}:
                raise NothingGranted("The token has patient scopes but names no patient.")
            bound = settings.patient or None
            # Without a patient in context these allow nothing, and must not come to mean the bound one.
            scopes = [scope for scope in scopes if not (bound and scope.startswith("patient/"))]
        else:
            bound = str(patient).removeprefix(f"{settings.fhir_url}/").removeprefix("Patient/")
            if type(patient) not in (str, int) or not is_id(bound):
                raise NothingGranted("The token's patient is not the id of a Patient on this server.")
            if settings.patient not in ("", bound):
                raise NothingGranted("The token is for another patient than this gateway serves.")
        return cls(access="patient" if bound else "clinician", patient=bound, scopes=tuple(scopes), **rest)

    def audit_name(self, digest: Digest) -> str:
        """`caller` is for policy: in a patient's own sign-in it holds their id."""
        return masked_name(self.caller, self.patient, digest)

    def audit_scopes(self, digest: Digest) -> list[str]:
        return [masked_scope(scope, self.patient, digest) for scope in self.scopes]

    @cached_property
    def caller_key(self) -> str:
        """What limits are counted for: the same for all of one caller's grants."""
        return hashlib.sha256(orjson.dumps([self.issuer, self.caller])).hexdigest()[:32]

    @cached_property
    def key(self) -> str:
        """What cursors and handles are tied to."""
        return hashlib.sha256(
            orjson.dumps([self.issuer, self.caller, self.access, self.patient, sorted(self.scopes)])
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
