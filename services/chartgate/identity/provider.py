"""A company's identity provider: its metadata, its signing keys and its introspection endpoint."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from chartgate.client_secret import basic_authorization
from chartgate.errors import CallError, SetupError
from chartgate.fhir.elements import objects
from chartgate.fhir.exact_json import Json
from chartgate.identity.refusals import ProviderDown
from chartgate.identity.smart import Send
from chartgate.settings import Settings

TIMEOUT_S = 5
KEYS_LIFE_S = 300
# Anyone can make up a key id, and must not be able to flood the provider through us.
REFETCH_AFTER_S = 5

log = logging.getLogger(__name__)


class Provider:
    def __init__(self, settings: Settings, send: Send) -> None:
        self._settings = settings
        self._send = send
        self._metadata: Json = {}
        self._keys: list[Json] = []
        self._fetched_at = self._tried_at = -math.inf
        self._fetch: asyncio.Task[None] | None = None
        self._trouble = ""

    def close(self) -> None:
        if self._fetch:
            self._fetch.cancel()

    async def keys(self, key_id: str | None = None) -> list[Json]:
        """The public keys with this id; all of them for a token that names none."""
        known, now = self._named(key_id), time.monotonic()
        if known and now < self._fetched_at + KEYS_LIFE_S:
            return known
        if self._fetch is None or (self._fetch.done() and now >= self._tried_at + REFETCH_AFTER_S):
            self._tried_at, self._fetch = now, asyncio.create_task(self._fetch_keys())
        # During an outage, a known key does not wait for each new attempt.
        if not (known and self._trouble):
            await asyncio.shield(self._fetch)
        if not (known := self._named(key_id)) and self._trouble:
            raise ProviderDown(self._trouble)
        return known

    async def introspect(self, token: str) -> Json:
        """RFC 7662."""
        headers = basic_authorization(self._settings.oidc_client_id, self._settings.oidc_client_secret)
        form = {"token": token, "token_type_hint": "access_token"}
        try:
            url = await self._endpoint("introspection_endpoint")
            return await self._ask("introspection endpoint", url, headers, form)
        except ProviderDown as error:
            if time.monotonic() >= self._tried_at + REFETCH_AFTER_S:
                self._tried_at = time.monotonic()
                log.warning("Tokens cannot be checked: %s", error)
            raise

    def _named(self, key_id: str | None) -> list[Json]:
        return [key for key in self._keys if key_id in (None, key.get("kid"))]

    async def _fetch_keys(self) -> None:
        try:
            key_set = await self._ask("key set", await self._endpoint("jwks_uri"))
            if not isinstance(key_set.get("keys"), list):
                raise ProviderDown("the identity provider's key set lists no keys")
        except ProviderDown as error:
            self._trouble, self._metadata = str(error), {}
            log.warning("Signing keys cannot be fetched: %s", error)
        else:
            self._keys = [key for key in objects(key_set, "keys") if key.get("use", "sig") == "sig"]
            self._trouble, self._fetched_at = "", time.monotonic()

    async def _endpoint(self, name: str) -> str:
        self._metadata = self._metadata or await self._discover()
        url = str(self._metadata.get(name))
        try:
            self._settings.check_private_or_https(name, url.partition("?")[0])
        except SetupError:
            raise ProviderDown(f"the identity provider's metadata names no https {name}") from None
        return url

    async def _discover(self) -> Json:
        issuer = self._settings.oidc_issuer.rstrip("/")
        try:
            metadata = await self._ask("metadata", f"{issuer}/.well-known/openid-configuration")
        except ProviderDown:
            parts = urlsplit(issuer)
            path = f"/.well-known/oauth-authorization-server{parts.path}"  # RFC 8414
            metadata = await self._ask("metadata", parts._replace(path=path).geturl())
        if metadata.get("issuer") != self._settings.oidc_issuer:
            raise ProviderDown(
                "the identity provider names another issuer than oidc_issuer (a final slash counts)"
            )
        return metadata

    async def _ask(
        self, what: str, url: str, headers: Mapping[str, str] = {}, form: Mapping[str, str] | None = None
    ) -> Json:
        try:
            async with asyncio.timeout(TIMEOUT_S):
                reply = await self._send(url, {"Accept": "application/json", **headers}, form)
        except (CallError, TimeoutError):
            raise ProviderDown(f"the identity provider's {what} could not be reached") from None
        if reply.status != 200:
            raise ProviderDown(f"the identity provider's {what} answered HTTP {reply.status}")
        if type(body := reply.json()) is dict:
            return body
        raise ProviderDown(f"the identity provider's {what} is not a JSON object")
