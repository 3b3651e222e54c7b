"""GET, and nothing else, to the one FHIR server."""

import asyncio
import codecs
import ssl
from collections.abc import Sequence
from typing import Self

import aiohttp
from yarl import URL

from chartgate.errors import SetupError
from chartgate.fhir import exact_json
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import ServerBase
from chartgate.settings import Settings
from chartgate.upstream import failures

MAX_CONNECTIONS = 64
RETRY_WAITS_S = (0.1, 0.4)
LONGEST_RETRY_WAIT_S = 2
_HEADERS = {
    "Accept": "application/fhir+json",
    # HAPI otherwise repeats a search's result for a minute.
    "Cache-Control": "no-cache",
    "User-Agent": "chartgate",
}


class FhirServer:
    def __init__(self, settings: Settings) -> None:
        self.base = ServerBase(settings.fhir_url, settings.fhir_aliases)
        self._settings = settings

    async def __aenter__(self) -> Self:
        settings = self._settings
        try:
            trust = ssl.create_default_context(cafile=settings.ca_bundle) if settings.ca_bundle else True
        except OSError as error:
            raise SetupError(f"Setting ca_bundle: {error}") from None
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=MAX_CONNECTIONS, ssl=trust),
            headers=_HEADERS
            | ({"Authorization": f"Bearer {settings.fhir_token}"} if settings.fhir_token else {}),
            proxy=settings.proxy or None,
            cookie_jar=aiohttp.DummyCookieJar(),
            # The call's own deadline covers every wait.
            timeout=aiohttp.ClientTimeout(),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def url_of(self, target: str) -> str:
        return self.base.url + (target if target.startswith("?") else f"/{target}")

    async def get(self, target: str, param_names: Sequence[str] = ()) -> tuple[Json, int]:
        """The resource at `target`, which is sent byte for byte, and its size.

        `param_names` are the parameters that a complaint may be about.
        """
        url = URL(self.url_of(target), encoded=True)
        for usual_wait in (*RETRY_WAITS_S, None):
            status, asked_wait, body = await self._get_once(url)
            if status not in (429, 503) or usual_wait is None or asked_wait > LONGEST_RETRY_WAIT_S:
                break
            await asyncio.sleep(max(usual_wait, asked_wait))
        try:
            resource = exact_json.loads(body.removeprefix(codecs.BOM_UTF8))
        except ValueError:
            resource = None
        if status != 200:
            raise failures.for_status(status, resource, param_names, asked_wait)
        if type(resource) is not dict:
            raise failures.invalid_reply("is not a JSON object, or is nested too deeply")
        if resource.get("resourceType") == "OperationOutcome":
            raise failures.complaint(resource, param_names)
        return resource, len(body)

    async def _get_once(self, url: URL) -> tuple[int, int, bytes]:
        limit = self._settings.max_response_bytes
        try:
            async with self._session.get(url, allow_redirects=False) as response:
                chunks, size = [], response.content_length or 0
                while size <= limit and (chunk := await response.content.readany()):
                    chunks.append(chunk)
                    size = max(response.content.total_bytes, response.content.total_raw_bytes)
                if size > limit:
                    raise failures.too_large(limit)
                wait = response.headers.get("Retry-After", "")[:6]
                return response.status, int(wait) if wait.isdecimal() else 0, b"".join(chunks)
        except aiohttp.ClientError as error:
            raise failures.unreachable(error) from None
