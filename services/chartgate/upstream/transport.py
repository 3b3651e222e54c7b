"""HTTP to the FHIR server and its token endpoint: bounded, without redirects, cookies or ambient proxies."""

import asyncio
import codecs
import re
import ssl
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from chartgate.errors import SetupError
from chartgate.fhir import exact_json
from chartgate.settings import Settings
from chartgate.upstream import failures

# The share of connections that the caller of the running call may use.
callers_connections: ContextVar[asyncio.Semaphore | None] = ContextVar("connections", default=None)
_HALF_CHARACTER = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
# Real records have 25 bytes or more for each value. A reply of tiny ones takes 25 times its size once parsed.
BYTES_A_VALUE = 16


class Reply(NamedTuple):
    status: int
    retry_after_s: int
    body: bytes

    def json(self) -> Any:
        """None if the body is not JSON."""
        body = self.body.removeprefix(codecs.BOM_UTF8)
        with suppress(ValueError):
            return exact_json.loads(body)
        # A server that cuts a text in the middle of an emoji leaves half of it, which must not sink the page.
        with suppress(ValueError):
            return exact_json.loads(_HALF_CHARACTER.sub(lambda found: found[1] or rb"\ufffd", body))
        return None


class Transport:
    def __init__(self, settings: Settings) -> None:
        try:
            trust = ssl.create_default_context(cafile=settings.ca_bundle) if settings.ca_bundle else True
        except OSError as error:
            raise SetupError(f"Setting ca_bundle: {error}") from None
        self._limit = settings.max_response_bytes
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=settings.fhir_connections, ssl=trust),
            headers={"User-Agent": "chartgate"},
            proxy=settings.proxy or None,
            cookie_jar=aiohttp.DummyCookieJar(),
            # The caller's own deadline covers every wait.
            timeout=aiohttp.ClientTimeout(),
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self, url: URL | str, headers: Mapping[str, str], form: Mapping[str, str] | None = None
    ) -> Reply:
        """A GET, or the POST of a form to a token endpoint."""
        method, limit = "POST" if form else "GET", self._limit
        try:
            async with (
                callers_connections.get() or nullcontext(),
                self._session.request(
                    method, url, headers=headers, data=form, allow_redirects=False
                ) as response,
            ):
                chunks, size = [], response.content_length or 0
                while size <= limit and (chunk := await response.content.readany()):
                    chunks.append(chunk)
                    size = max(response.content.total_bytes, response.content.total_raw_bytes)
                body = b"".join(chunks) if size <= limit else b""
                if size > limit or _has_too_many_values(body, limit // BYTES_A_VALUE):
                    raise failures.too_large(limit)
                wait = response.headers.get("Retry-After", "")[:6]
                return Reply(response.status, int(wait) if wait.isdecimal() else 0, body)
        except aiohttp.ClientError as error:
            raise failures.unreachable(error) from None


def _has_too_many_values(body: bytes, most: int) -> bool:
    return len(body) > most and sum(map(body.count, (b",", b"{", b"["))) > most
