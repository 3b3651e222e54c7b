"""A SMART token response, read into what `Grant.from_sign_in` needs."""

import secrets
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from chartgate.errors import CallError
from chartgate.fhir.references import is_id

ASSUMED_LIFE_S = 300


class SmartError(CallError):
    """A step of the sign-in failed. The words hold no token, URL or text of the server's."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__("server_sign_in", message, fix)


class SignInEnded(SmartError):
    """Trying again will not help: only a new sign-in does."""

    def __init__(self, message: str, fix: str = "Sign in again.") -> None:
        super().__init__(message, fix)


class SignIn(msgspec.Struct, frozen=True, kw_only=True):
    """What the server issued. It is stored as JSON, so a new field needs a default."""

    access_token: str
    refresh_token: str
    issued_at: float
    expires_at: float
    scopes: tuple[str, ...]
    patient: str | None
    caller: str
    claims: dict[str, str]

    def __repr__(self) -> str:
        return "SignIn(…)"


class _Response(msgspec.Struct):
    access_token: Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]
    token_type: Annotated[str, Meta(pattern=r"(?i)\Abearer\Z")] = "Bearer"
    expires_in: Annotated[float, Meta(gt=0, lt=1e12)] | None = None
    refresh_token: str | None = None
    scope: str | None = None
    patient: str | int | None = None
    id_token: str | None = None


def read_token_response(
    body: Any, *, client_id: str, issuer: str, asked: str, asked_at: float, old: SignIn | None
) -> SignIn:
    """`old` is the sign-in that was refreshed. Its user stays, as does whatever the response leaves out."""
    try:
        response = msgspec.convert(body, _Response, strict=False)
    except msgspec.ValidationError:
        raise SmartError("The sign-in server sent no usable token.", "Check fhir_url.") from None
    # A server may leave out the scope only when it granted what was asked (RFC 6749, section 5.1).
    scopes = tuple(sorted(set((asked if response.scope is None else response.scope).split())))
    earlier_patient = old.patient if old else None
    patient = str(response.patient).removeprefix("Patient/") if response.patient else earlier_patient
    if response.patient and not is_id(patient):
        raise SignInEnded("The sign-in names a patient by something that is not an id.")
    if not (patient or any(scope.startswith(("user/", "system/")) for scope in scopes)):
        raise SignInEnded(
            "The sign-in gave neither a patient nor a user/ or system/ scope.",
            "Sign in again and choose a patient. If smart_scope is set, it needs launch/patient.",
        )
    claims = old.claims if old else _user(response.id_token, client_id, issuer)
    user = claims.get("fhirUser") or claims.get("sub") or f"unnamed-{secrets.token_hex(8)}"
    return SignIn(
        access_token=response.access_token,
        refresh_token=response.refresh_token or (old.refresh_token if old else ""),
        issued_at=asked_at,
        expires_at=asked_at + (response.expires_in or ASSUMED_LIFE_S),
        scopes=scopes,
        patient=patient,
        caller=old.caller if old else f"smart:{user}",
        claims=claims,
    )


def _user(id_token: str | None, client_id: str, issuer: str) -> dict[str, str]:
    import jwt

    if not id_token:
        return {}
    # It came straight from the token endpoint, so TLS stands for the signature (OpenID Connect Core, 3.1.3.7).
    checks: Any = {"verify_signature": False, "verify_aud": True, "verify_iss": True, "verify_exp": True}
    try:
        claims = jwt.decode(id_token, options=checks, audience=client_id, issuer=issuer or None, leeway=300)
    except jwt.InvalidTokenError:
        raise SmartError(
            "The ID token is malformed, expired, or for another app or issuer.",
            "Check smart_client_id and this computer's clock.",
        ) from None
    return {name: claims[name] for name in ("iss", "sub", "fhirUser") if isinstance(claims.get(name), str)}
