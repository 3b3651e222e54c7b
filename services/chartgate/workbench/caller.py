"""Who a policy is tried on."""

from dataclasses import dataclass, field, replace
from typing import Any

from chartgate.identity.grant import Grant


@dataclass(frozen=True)
class Caller:
    """What is not given stays as it is in the operator's own grant."""

    id: str | None = None
    scopes: tuple[str, ...] = ()
    claims: dict[str, Any] = field(default_factory=dict)
    clinician: bool = False

    def in_place_of(self, grant: Grant) -> Grant:
        if self.clinician and grant.access != "clinician":
            grant = replace(grant, access="clinician", patient=None, scopes=("user/*.rs",))
        return replace(
            grant,
            caller=self.id or grant.caller,
            scopes=self.scopes or grant.scopes,
            claims=grant.claims | self.claims,
        )

    def for_patient(self, patient: str) -> Grant:
        own = Grant(caller="sample-caller", access="patient", patient=patient, scopes=("patient/*.rs",))
        return self.in_place_of(own)
