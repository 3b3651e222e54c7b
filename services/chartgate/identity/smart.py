"""A SMART App Launch client: https://hl7.org/fhir/smart-app-launch/STU2.2/app-launch.html"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, Protocol

import msgspec
from yarl import URL

from chartgate.client_secret import basic_authorization
from chartgate.errors import CallError, SetupError
from chartgate.fhir.elements import texts
from chartgate.identity.smart_tokens import SignIn, SignInEnded, SmartError, read_token_response
from chartgate.settings import Settings

__all__ = ["Attempt", "Send", "SignIn", "SignInEnded", "SmartClient", "SmartError"]

TIMEOUT_S = 20
_CHECK_CLIENT = "Check smart_client_id and smart_client_secret against the app's registration."
_CHECK_URL = "Check fhir_url, and that the server supports SMART App Launch."
_RETRY = "Try again shortly."
# Only known codes are repeated: a server's own words can quote a secret.
_FIXES = {
    "access_denied": "Sign in again, and allow access.",
    "invalid_client": _CHECK_CLIENT,
    "unauthorized_client": _CHECK_CLIENT,
    "invalid_request": "Check fhir_url and the app's registration.",
    "invalid_scope": "Set smart_scope to scopes that the app may have.",
    "server_error": _RETRY,
    "temporarily_unavailable": _RETRY,
}


class Reply(Protocol):
    @property
    def status(self) -> int: ...

    def json(self) -> Any: ...


# `Transport.send`: a URL, headers, and a form to POST or None to GET.
Send = Callable[[str, Mapping[str, str], Mapping[str, str] | None], Awaitable[Reply]]


class Attempt(msgspec.Struct, frozen=True):
    """A sign-in under way. Send the browser to `url`, and keep this for `SmartClient.finish`."""

    url: str
    state: str
    verifier: str
    redirect_uri: str
    scope: str

    def __repr__(self) -> str:
        return "Attempt(…)"

    def answered_by(self, query: Mapping[str, str]) -> bool:
        return secrets.compare_digest(query.get("state", "").encode(errors="replace"), self.state.encode())


class SmartClient:
    """The app `smart_client_id` at `fhir_url`; a confidential one if `smart_client_secret` is set.

    Every method raises SmartError.
    """

    def __init__(self, settings: Settings, send: Send) -> None:
        self._settings = settings
        self._fhir_url = settings.fhir_url.rstrip("/")
        self._send = send
        self._discovered: dict[str, Any] = {}

    async def begin(self, redirect_uri: str, *, launch: str = "") -> Attempt:
        """A standalone launch, or an EHR launch with `launch`. The caller checks that launch's `iss`."""
        from mcp.client.auth import PKCEParameters  # The SDK is slow to import.

        endpoint = URL(await self._endpoint("authorization_endpoint"))
        pkce, state, scope = PKCEParameters.generate(), secrets.token_urlsafe(32), self._scope(bool(launch))
        query = {
            "response_type": "code",
            "client_id": self._settings.smart_client_id,
            "redirect_uri": redirect_uri,
            "scope": scope,
            "state": state,
            "aud": self._fhir_url,
            "code_challenge": pkce.code_challenge,
            "code_challenge_method": "S256",
        } | ({"launch": launch} if launch else {})
        return Attempt(str(endpoint.update_query(query)), state, pkce.code_verifier, redirect_uri, scope)

    async def finish(self, attempt: Attempt, query: Mapping[str, str]) -> SignIn:
        """Check the query that the browser brought back, and exchange its code."""
        if not attempt.answered_by(query):
            raise SmartError("The answer belongs to another sign-in (wrong state).", "Sign in again.")
        if "error" in query or not query.get("code"):
            raise _refusal(query.get("error", ""), "no code")
        form = {"code": query["code"], "redirect_uri": attempt.redirect_uri}
        form |= {"grant_type": "authorization_code", "code_verifier": attempt.verifier}
        return await self._tokens(form, attempt.scope, None)

    async def refresh(self, old: SignIn) -> SignIn:
        """New tokens, or SignInEnded. Store them at once, and check their patient and scopes against the old."""
        if not old.refresh_token:
            raise SignInEnded("The sign-in has expired, and the server gave no refresh token.")
        form = {"grant_type": "refresh_token", "refresh_token": old.refresh_token}
        return await self._tokens(form, " ".join(old.scopes), old)

    async def revoke(self, sign_in: SignIn) -> None:
        """Revoke both tokens (RFC 7009)."""
        for kind, token in ("refresh_token", sign_in.refresh_token), ("access_token", sign_in.access_token):
            if token:
                reply = await self._post("revocation_endpoint", {"token": token, "token_type_hint": kind})
                if reply.status not in (200, 204):
                    raise _refusal("".join(texts(reply.json(), "error")), f"HTTP {reply.status}")

    def _scope(self, from_ehr: bool) -> str:
        versions = set(texts(self._discovered, "capabilities")) & {"permission-v1", "permission-v2"}
        reading = "read" if versions == {"permission-v1"} else "rs"
        records = "user/*" if self._settings.access == "clinician" else "launch/patient patient/*"
        asked = (self._settings.smart_scope or f"openid fhirUser offline_access {records}.{reading}").split()
        if from_ehr:
            asked = ["launch", *(scope for scope in asked if scope not in ("launch", "launch/patient"))]
        return " ".join(asked)

    async def _tokens(self, form: dict[str, str], asked: str, old: SignIn | None) -> SignIn:
        asked_at = time.time()
        reply = await self._post("token_endpoint", form)
        if reply.status != 200:
            code = "".join(texts(reply.json(), "error"))
            if code == "invalid_grant":
                raise SignInEnded("The sign-in has expired or was revoked.")
            raise _refusal(code, f"HTTP {reply.status}")
        return read_token_response(
            reply.json(),
            client_id=self._settings.smart_client_id,
            issuer="".join(texts(self._discovered, "issuer")),
            asked=asked,
            asked_at=asked_at,
            old=old,
        )

    async def _post(self, endpoint: str, form: dict[str, str]) -> Reply:
        url = await self._endpoint(endpoint)
        client_id, secret = self._settings.smart_client_id, self._settings.smart_client_secret
        if not secret:
            return await self._request(url, {}, form | {"client_id": client_id})
        return await self._request(url, basic_authorization(client_id, secret), form)

    async def _endpoint(self, name: str) -> str:
        if not self._discovered:
            reply = await self._request(f"{self._fhir_url}/.well-known/smart-configuration", {}, None)
            if reply.status != 200 or type(found := reply.json()) is not dict:
                raise SmartError(f"The server has no SMART configuration (HTTP {reply.status}).", _CHECK_URL)
            self._discovered = found
        if not (named := "".join(texts(self._discovered, name))):
            raise SmartError(f"The server's SMART configuration names no {name}.", _CHECK_URL)
        with suppress(SetupError, ValueError):
            url = URL(f"{self._fhir_url}/").join(URL(named))
            # Unlike a base URL, an endpoint may have a query.
            self._settings.check_private_or_https(name, str(url.with_query(None)))
            return str(url)
        raise SmartError(f"The server's {name} is not an https URL.", "List its host in private_hosts.")

    async def _request(self, url: str, headers: dict[str, str], form: dict[str, str] | None) -> Reply:
        try:
            async with asyncio.timeout(TIMEOUT_S):
                return await self._send(url, {"Accept": "application/json", **headers}, form)
        except TimeoutError:
            raise SmartError("The sign-in server did not answer.", _RETRY) from None
        except CallError as error:
            raise SmartError(error.message.replace("FHIR server", "sign-in server"), _RETRY) from None


def _refusal(code: str, otherwise: str) -> SmartError:
    said = code if code in _FIXES else otherwise
    return SmartError(f"The sign-in server answered with {said}.", _FIXES.get(code, _RETRY))
