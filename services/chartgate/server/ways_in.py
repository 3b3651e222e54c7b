"""The ways to sign in over HTTP, put together from the settings."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from chartgate.errors import SetupError
from chartgate.identity.client_documents import ClientDocuments
from chartgate.identity.company import CompanyTokens
from chartgate.identity.provider import Provider
from chartgate.identity.sessions import Sessions
from chartgate.identity.smart import Send, SmartClient
from chartgate.identity.static_token import StaticToken
from chartgate.identity.vault import Store, Vault
from chartgate.server.consent import Consent
from chartgate.server.door import Authenticate, Directions, Door
from chartgate.server.oauth_clients import Clients
from chartgate.server.oauth_server import OAuthServer
from chartgate.settings import MIB, Settings
from chartgate.upstream.transport import Transport


@asynccontextmanager
async def open_door(
    settings: Settings, secret: bytes, *, visitors: Store, members: Store
) -> AsyncIterator[Door]:
    """Anyone can add to `visitors`, and only a user who has signed in to `members`. Neither may evict the other."""
    # The static token comes first, so that it is never sent for introspection.
    checks: list[Authenticate] = [StaticToken(settings).grant_for] if settings.token else []
    if not settings.signs_callers_in:
        if not checks:
            raise SetupError(
                "Setting token is missing. HTTP is never served without one: set CHARTGATE_TOKEN, or "
                "public_url with oidc_issuer or smart_client_id (see docs/sign-in.md)."
            )
        yield Door(checks)
        return
    async with AsyncExitStack() as stack:
        # Apart from the FHIR server's, so that strangers' tokens cannot use up its connections.
        transport = Transport(replace(settings, max_response_bytes=MIB))
        stack.push_async_callback(transport.close)
        if settings.is_hosted:
            vaults = Vault(visitors, secret, "sign-in-visitors"), Vault(members, secret, "sign-in-members")
            check, directions = _hosted(settings, secret, transport.send, stack, *vaults)
        else:
            check, directions = _company(settings, transport.send, stack)
        yield Door([*checks, check], directions)


def _company(settings: Settings, send: Send, stack: AsyncExitStack) -> tuple[Authenticate, Directions]:
    provider = Provider(settings, send)
    stack.callback(provider.close)
    directions = Directions(settings.public_url, settings.oidc_issuer, settings.oidc_scope)
    return CompanyTokens(settings, provider).grant_for, directions


def _hosted(
    settings: Settings, secret: bytes, send: Send, stack: AsyncExitStack, visitors: Vault, members: Vault
) -> tuple[Authenticate, Directions]:
    smart, documents = SmartClient(settings, send), ClientDocuments(settings.ca_bundle)
    stack.push_async_callback(documents.close)
    sessions = Sessions(settings, members, smart)
    stack.push_async_callback(sessions.close)
    server = OAuthServer(settings, visitors, members, Clients(visitors, members, documents), sessions)
    routes = [*server.routes(), *Consent(settings, secret, visitors, smart, sessions, server).routes()]
    return sessions.grant_for, Directions(settings.public_url, settings.public_url, routes=routes)
