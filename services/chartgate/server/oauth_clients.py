"""The MCP hosts that sign in here: registered dynamically, or known by a metadata document."""

import re
from urllib.parse import urlsplit

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import AnyUrl, ValidationError

from chartgate.identity.client_documents import MAX_BYTES, ClientDocuments
from chartgate.identity.vault import Vault
from chartgate.server.throttle import Throttle
from chartgate.settings import is_loopback

DAY_S = 86_400
UNUSED_LIFE_S = 7 * DAY_S
USED_LIFE_S = 365 * DAY_S
DOCUMENT_LIFE_S = 300
_KEPT = {
    "client_id",
    "client_name",
    "client_secret",
    "redirect_uris",
    "grant_types",
    "token_endpoint_auth_method",
}
# Any other scheme may be a native app's own.
_BROWSER_SCHEMES = {
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
}


class Client(OAuthClientInformationFull):
    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """The operator and the user choose the scopes, so whatever a client asks for is no error."""
        return requested_scope.split() if requested_scope else None

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """Exact, but a loopback URI that was registered without a port may have any (RFC 8252, 7.3)."""
        if redirect_uri:
            asked = str(redirect_uri)
            portless = re.sub(r"\A(http://[^/]+):[0-9]+/", r"\1/", asked)
            # Parsed like the request's, which gains a "/" when it has no path.
            if {asked, portless} & {str(AnyUrl(str(uri))) for uri in self.redirect_uris or ()}:
                return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


class Clients:
    """Anyone can fill `visitors`. A client moves to `members` once a user has signed in with it."""

    def __init__(self, visitors: Vault, members: Vault, documents: ClientDocuments) -> None:
        self._visitors = visitors
        self._members = members
        self._documents = documents
        self._throttle = Throttle()

    async def get(self, client_id: str) -> Client | None:
        if not (known := await self._visitors.get("client", client_id)):
            known = await self._members.get("client", client_id)
            # A client in use has its own allowance, so that strangers cannot keep its document stale.
            if (
                client_id.startswith("https://")
                and await self._throttle.may_fetch(client_id if known else "strangers")
                and (client := await self._described(client_id))
            ):
                await self._save(self._visitors, client, DOCUMENT_LIFE_S)
                return client
        return Client.model_validate(known) if known else None

    async def register(self, client: OAuthClientInformationFull) -> None:
        if len(client.model_dump_json(include=_KEPT)) > MAX_BYTES:
            raise RegistrationError("invalid_client_metadata", f"Keep it under {MAX_BYTES} bytes.")
        if not _redirects_safely(client):
            problem = "Use https, http on loopback or an app's own scheme, without a user name or a fragment."
            raise RegistrationError("invalid_redirect_uri", problem)
        await self._save(self._visitors, client, UNUSED_LIFE_S)

    async def keep(self, client: OAuthClientInformationFull) -> None:
        await self._save(self._members, client, USED_LIFE_S)

    async def _described(self, client_id: str) -> Client | None:
        if (document := await self._documents.fetch(client_id)) is None:
            return None
        try:
            # A public document can hold no secret. PKCE is what protects such a client's codes.
            client = Client.model_validate(
                document | {"client_secret": None, "token_endpoint_auth_method": "none"}
            )
        except ValidationError:
            return None
        return client if _redirects_safely(client) else None

    async def _save(self, vault: Vault, client: OAuthClientInformationFull, life_s: float) -> None:
        await vault.put("client", client.client_id, client.model_dump(mode="json", include=_KEPT), life_s)


def _redirects_safely(client: OAuthClientInformationFull) -> bool:
    return bool(client.redirect_uris) and all(map(_is_safe, client.redirect_uris or ()))


def _is_safe(uri: AnyUrl) -> bool:
    if uri.fragment is not None or uri.username or uri.password or uri.scheme in _BROWSER_SCHEMES:
        return False
    return uri.scheme != "http" or is_loopback(urlsplit(str(uri)).hostname or "")
