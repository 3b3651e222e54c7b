"""GET, and nothing else, to the one FHIR server."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Self

from yarl import URL

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import ServerBase
from chartgate.settings import Settings
from chartgate.upstream import failures
from chartgate.upstream.credentials import Credentials, FixedToken, RenewedToken
from chartgate.upstream.dialect import Dialect
from chartgate.upstream.oauth import ClientCredentials
from chartgate.upstream.transport import Reply, Transport

BeforeParsing = Callable[[int], Awaitable[None]] | None

RETRY_WAITS_S = (0.1, 0.4)
LONGEST_RETRY_WAIT_S = 2
_HEADERS = {
    "Accept": "application/fhir+json",
    # HAPI otherwise repeats a search's result for a minute.
    "Cache-Control": "no-cache",
}


class FhirServer:
    def __init__(self, settings: Settings) -> None:
        self.base = ServerBase(settings.fhir_url, settings.fhir_aliases)
        self.dialect = Dialect(settings)
        self.credentials: Credentials | None = None
        self._settings = settings

    async def __aenter__(self) -> Self:
        settings = self._settings
        self.transport = Transport(settings)
        if settings.fhir_client_id:
            try:
                self.credentials = RenewedToken(ClientCredentials(settings, self.transport).issue)
            except SetupError:
                await self.transport.close()
                raise
        elif settings.fhir_token:
            self.credentials = FixedToken(settings.fhir_token)
        return self

    async def __aexit__(self, *_: object) -> None:
        if isinstance(self.credentials, RenewedToken):
            self.credentials.close()
        await self.transport.close()

    def url_of(self, target: str) -> str:
        return self.base.url + (target if target.startswith("?") else f"/{target}")

    async def get(
        self,
        target: str,
        param_names: Sequence[str] = (),
        credentials: Credentials | None = None,
        before_parsing: BeforeParsing = None,
    ) -> tuple[Json, int]:
        """The resource at `target`, which is sent byte for byte, and its size.

        `param_names` are the parameters that a complaint may be about. `credentials` replace the operator's.
        """
        url = URL(self.url_of(target), encoded=True)
        for usual_wait in (*RETRY_WAITS_S, None):
            reply = await self._get_signed_in(url, credentials or self.credentials)
            if (
                reply.status not in (429, 503)
                or usual_wait is None
                or reply.retry_after_s > LONGEST_RETRY_WAIT_S
            ):
                break
            await asyncio.sleep(max(usual_wait, reply.retry_after_s))
        if before_parsing:
            await before_parsing(len(reply.body))
        resource = reply.json()
        if reply.status != 200:
            raise failures.for_status(reply.status, resource, param_names, reply.retry_after_s)
        if type(resource) is not dict:
            raise failures.invalid_reply("is not a JSON object, or is nested too deeply")
        if resource.get("resourceType") == "OperationOutcome":
            raise failures.complaint(resource, param_names)
        return resource, len(reply.body)

    async def _get_signed_in(self, url: URL, credentials: Credentials | None) -> Reply:
        if credentials is None:
            return await self.transport.send(url, _HEADERS)
        for may_retry in (True, False):
            token = await credentials.token()
            reply = await self.transport.send(url, _HEADERS | {"Authorization": f"Bearer {token}"})
            if not (reply.status == 401 and may_retry and credentials.rejected(token)):
                break
        return reply
