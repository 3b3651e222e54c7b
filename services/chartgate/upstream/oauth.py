"""The OAuth client credentials grant (RFC 6749, section 4.4), with a secret or as SMART Backend Services."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from chartgate.client_secret import basic_authorization
from chartgate.errors import SetupError
from chartgate.fhir.elements import texts
from chartgate.settings import Settings
from chartgate.upstream.credentials import Issued
from chartgate.upstream.failures import ServerFailure, SignInFailure
from chartgate.upstream.transport import Transport

TIMEOUT_S = 20
# Backend Services requires a scope. More servers know this v1 spelling than `.rs`.
BACKEND_SCOPE = "system/*.read"
_JSON = {"Accept": "application/json"}
_CHECK_CLIENT = "Check fhir_client_id and fhir_client_secret, or that the server has the key's JWKS."
_CHECK_URL = "Check fhir_token_url."
_REMEDIES = {
    "invalid_client": _CHECK_CLIENT,
    "invalid_scope": "Set fhir_scope to scopes that the client may have.",
    "unauthorized_client": "Allow the client credentials grant for this client.",
    "unsupported_grant_type": "The server lacks the client credentials grant. Use fhir_token.",
}

log = logging.getLogger(__name__)


class _Grant(msgspec.Struct):
    access_token: Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]
    expires_in: Annotated[float, Meta(gt=0)] | None = None


class ClientCredentials:
    def __init__(self, settings: Settings, transport: Transport) -> None:
        self._settings = settings
        self._transport = transport
        self._token_url = settings.fhir_token_url
        self._key = None
        if settings.fhir_private_key:
            from chartgate.upstream.client_key import ClientKey  # Slow to import.

            self._key = ClientKey.from_pem(settings.fhir_private_key, settings.fhir_key_id)

    async def issue(self) -> Issued:
        try:
            async with asyncio.timeout(TIMEOUT_S):
                self._token_url = self._token_url or await self._discover()
                return await self._request()
        except TimeoutError:
            failure = SignInFailure("the token endpoint did not answer", _CHECK_URL)
        except SignInFailure as error:
            failure = error
        log.warning("%s %s", failure.message, failure.remedy)
        raise failure

    async def _discover(self) -> str:
        url = f"{self._settings.fhir_url}/.well-known/smart-configuration"
        reply = await self._transport.send(url, _JSON)
        endpoint = "".join(texts(reply.json(), "token_endpoint")) if reply.status == 200 else ""
        if not endpoint:
            raise SignInFailure("its smart-configuration names no token endpoint", "Set fhir_token_url.")
        try:
            self._settings.check_private_or_https("fhir_token_url", endpoint)
        except SetupError:
            remedy = "Set fhir_token_url, or list the endpoint's host in private_hosts."
            raise SignInFailure("the token endpoint that it names is not an https URL", remedy) from None
        return endpoint

    async def _request(self) -> Issued:
        settings = self._settings
        form = {"grant_type": "client_credentials"} | (
            {"scope": settings.fhir_scope} if settings.fhir_scope else {}
        )
        if self._key:
            form = (
                {"scope": BACKEND_SCOPE}
                | form
                | self._key.assertion(settings.fhir_client_id, self._token_url)
            )
            return await request_token(self._transport, self._token_url, form, {})
        headers = basic_authorization(settings.fhir_client_id, settings.fhir_client_secret)
        return await request_token(self._transport, self._token_url, form, headers)


async def request_token(
    transport: Transport, url: str, form: Mapping[str, str], headers: Mapping[str, str]
) -> Issued:
    try:
        reply = await transport.send(url, {**_JSON, **headers}, form)
    except ServerFailure as failure:
        raise SignInFailure(f"the token endpoint {failure.problem}", _CHECK_URL) from None
    if reply.status != 200:
        raise _refusal(reply.status, reply.json())
    try:
        grant = msgspec.convert(reply.json(), _Grant, strict=False)
    except msgspec.ValidationError:
        raise SignInFailure("the token endpoint sent no usable token", _CHECK_URL) from None
    return Issued(grant.access_token, grant.expires_in or 300)


def _refusal(status: int, body: Any) -> SignInFailure:
    """Only a known error code is repeated: a description can quote the secret."""
    code = "".join(texts(body, "error"))
    if code in _REMEDIES:
        return SignInFailure(f"the token endpoint answered {code}", _REMEDIES[code])
    remedy = _CHECK_CLIENT if status in (400, 401, 403) else _CHECK_URL
    return SignInFailure(f"the token endpoint answered HTTP {status}", remedy)
