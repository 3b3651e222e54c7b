"""Client ID metadata documents. A stranger chooses the URL, so only public addresses are connected to."""

import ipaddress
import socket
import ssl
from typing import Any

import aiohttp
import orjson
from yarl import URL

from chartgate.fhir.exact_json import Json
from chartgate.settings import KIB

TIMEOUT_S = 5
MAX_BYTES = 16 * KIB
MAX_FETCHES = 32
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Public by their numbers, but Azure's host agent and a block that older Pythons misjudge.
_NOT_PUBLIC = tuple(map(ipaddress.ip_network, ("168.63.129.16/32", "192.0.0.0/24")))


def is_public(host: str) -> bool:
    address = ipaddress.ip_address(host)
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT64:
            return is_public(str(ipaddress.IPv4Address(address.packed[-4:])))
        if address not in _GLOBAL_UNICAST or address.sixtofour or address.teredo:
            return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _NOT_PUBLIC)


def _public_socket(found: aiohttp.AddrInfoType) -> socket.socket:
    """Judges the very address that is connected to, so a name cannot resolve differently in between."""
    family, kind, protocol, _, address = found
    if not is_public(str(address[0])):
        raise OSError("not a public address")
    return socket.socket(family, kind, protocol)


class ClientDocuments:
    def __init__(self, ca_bundle: str = "") -> None:
        trust = ssl.create_default_context()
        if ca_bundle:
            trust.load_verify_locations(ca_bundle)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=MAX_FETCHES,
                ssl=trust,
                socket_factory=_public_socket,
                force_close=True,
                use_dns_cache=False,
            ),
            headers={"User-Agent": "chartgate", "Accept": "application/json", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_S),
            auto_decompress=False,
        )

    async def close(self) -> None:
        await self._session.close()

    async def fetch(self, client_id: str) -> Json | None:
        """The document at this URL, if it names itself by it. No reason is given: it would map our network."""
        try:
            url = URL(client_id)
            if url.scheme != "https" or url.path == "/" or url.fragment or "@" in url.raw_authority:
                return None
            document = await self._get(url)
        except (aiohttp.ClientError, TimeoutError, ValueError):
            return None
        return document if type(document) is dict and document.get("client_id") == client_id else None

    async def _get(self, url: URL) -> Any:
        async with self._session.get(url, allow_redirects=False) as response:
            body = b""
            while len(body) <= MAX_BYTES and (chunk := await response.content.read(MAX_BYTES)):
                body += chunk
            return orjson.loads(body) if response.status == 200 and len(body) <= MAX_BYTES else None
