"""The gateway as its clients' authorization server. The SDK's routes check requests, and this keeps the books."""

import secrets
import time
from urllib.parse import parse_qsl, urlsplit

import msgspec
import orjson
from aiohttp import web
from mcp.server.auth import provider as sdk
from mcp.server.auth.routes import build_metadata, create_auth_routes
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyHttpUrl
from starlette.applications import Starlette

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Json
from chartgate.identity.sessions import Session, Sessions, Tokens
from chartgate.identity.smart import SignIn
from chartgate.identity.vault import Vault
from chartgate.server.asgi_bridge import serve_asgi
from chartgate.server.consent_pages import notice
from chartgate.server.door import RETRY_AFTER_S, published
from chartgate.server.oauth_clients import Clients
from chartgate.server.throttle import Throttle
from chartgate.settings import KIB, Settings
from chartgate.store.interface import StoreUnavailable

REQUEST_LIFE_S = 900
CODE_LIFE_S = 120
MAX_BODY_BYTES = 64 * KIB


class OAuthServer(
    sdk.OAuthAuthorizationServerProvider[sdk.AuthorizationCode, sdk.RefreshToken, sdk.AccessToken]
):
    def __init__(
        self, settings: Settings, visitors: Vault, members: Vault, clients: Clients, sessions: Sessions
    ) -> None:
        self._settings = settings
        self._visitors = visitors
        self._members = members
        self._clients = clients
        self._sessions = sessions
        self._throttle = Throttle()
        self._consent_url = f"{settings.public_url}/consent?request="

    def routes(self) -> list[web.RouteDef]:
        issuer = AnyHttpUrl(self._settings.public_url)
        options = ClientRegistrationOptions(enabled=True), RevocationOptions(enabled=True)
        try:
            app = Starlette(routes=create_auth_routes(self, issuer, None, *options))
        except ValueError:
            raise SetupError("Setting public_url: users sign in here, so use https or loopback.") from None

        async def handle(request: web.Request) -> web.StreamResponse:
            body = await request.clone(client_max_size=MAX_BODY_BYTES).read()
            try:
                if body or request.method != "OPTIONS":  # A browser's preflight costs nothing.
                    await self._throttle.admit(await self._allowance(request.path, body))
                response = await serve_asgi(app, request, body, {})
            except StoreUnavailable as error:
                headers = {"Retry-After": str(RETRY_AFTER_S)}
                raise web.HTTPServiceUnavailable(headers=headers, text=error.message) from None
            to_consent = response.headers.get("Location", "").startswith(self._consent_url)
            return response if request.path != "/authorize" or to_consent else _refusal_page(response)

        metadata = build_metadata(issuer, None, *options).model_dump(mode="json", exclude_none=True)
        metadata |= {
            "issuer": self._settings.public_url,
            "client_id_metadata_document_supported": True,
            "authorization_response_iss_parameter_supported": True,
        }
        return [
            *published("/.well-known/oauth-authorization-server", metadata),
            *(web.route("*", path, handle) for path in ("/authorize", "/token", "/register", "/revoke")),
        ]

    async def _allowance(self, path: str, body: bytes) -> str:
        """Whoever shows a code or token of a sign-in has their own, which strangers cannot use up."""
        if path not in ("/token", "/revoke"):
            return path
        form = dict(parse_qsl(body.decode(errors="replace")))
        if "code" in form and (stored := await self._members.get("code", form["code"])):
            return str(stored["session"])
        token = form.get("refresh_token") or form.get("token", "")
        session = await self._sessions.of_refresh_token(token) or await self._sessions.of_access_token(token)
        return session.id if session else path

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        return await self._clients.get(client_id)

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        await self._clients.register(client_info)

    async def authorize(self, client: OAuthClientInformationFull, params: sdk.AuthorizationParams) -> str:
        settings = self._settings
        if params.resource and params.resource.rstrip("/").lower() not in (
            settings.resource_url,
            settings.public_url,
        ):
            raise sdk.AuthorizeError("invalid_target", f"The only resource here is {settings.resource_url}.")
        if len(params.code_challenge) != 43:
            raise sdk.AuthorizeError("invalid_request", "code_challenge is not an S256 challenge.")
        request_id = secrets.token_urlsafe(32)
        asked = params.model_dump(mode="json") | {
            "client_id": client.client_id,
            "client_name": client.client_name,
        }
        await self._visitors.put("request", request_id, asked, REQUEST_LIFE_S)
        return self._consent_url + request_id

    async def code_for(self, asked: Json, sign_in: SignIn) -> str:
        """`asked` is what `authorize` stored, which the user has since allowed and signed in for."""
        code = secrets.token_urlsafe(32)
        stored = {
            "asked": asked | {"scopes": asked["scopes"] or [], "expires_at": time.time() + CODE_LIFE_S},
            "session": secrets.token_urlsafe(24),
            "sign_in": msgspec.to_builtins(sign_in),
        }
        await self._members.put("code", code, stored, CODE_LIFE_S)
        return code

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> sdk.AuthorizationCode | None:
        stored = await self._members.get("code", authorization_code)
        return sdk.AuthorizationCode(code=authorization_code, **stored["asked"]) if stored else None

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: sdk.AuthorizationCode
    ) -> OAuthToken:
        if not (stored := await self._members.get("code", authorization_code.code)):
            raise sdk.TokenError("invalid_grant", "The code has expired.")
        if not await self._members.put_if_absent("spent", authorization_code.code, True, CODE_LIFE_S):
            await self._sessions.end(stored["session"])
            raise sdk.TokenError("invalid_grant", "The code was used before. Its tokens are revoked.")
        sign_in = msgspec.convert(stored["sign_in"], SignIn)
        session = await self._sessions.open(
            stored["session"], client.client_id, sign_in, authorization_code.scopes
        )
        await self._clients.keep(client)
        return _response(session, await self._sessions.issue(session))

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> sdk.RefreshToken | None:
        if not (session := await self._sessions.of_refresh_token(refresh_token)):
            return None
        return sdk.RefreshToken(
            token=refresh_token,
            client_id=session.client_id,
            scopes=session.scopes + session.asked_scopes,
            subject=session.id,
        )

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: sdk.RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        session = await self._sessions.of_refresh_token(refresh_token.token)
        if not (session and (tokens := await self._sessions.rotate(session, refresh_token.token))):
            raise sdk.TokenError("invalid_grant", "The refresh token was used before. Sign in again.")
        return _response(session, tokens)

    async def load_access_token(self, token: str) -> sdk.AccessToken | None:
        if not (session := await self._sessions.of_access_token(token)):
            return None
        return sdk.AccessToken(
            token=token, client_id=session.client_id, scopes=session.scopes, subject=session.id
        )

    async def revoke_token(self, token: sdk.AccessToken | sdk.RefreshToken) -> None:
        await self._sessions.end(str(token.subject))


def _refusal_page(refusal: web.StreamResponse) -> web.Response:
    """The SDK would send the browser on to the client. Anyone can register one, which makes that an open redirect."""
    said = dict(parse_qsl(urlsplit(refusal.headers.get("Location", "")).query))
    if isinstance(refusal, web.Response) and refusal.content_type == "application/json":
        said = orjson.loads(refusal.text or "{}")
    reason = f"{said.get('error', 'invalid_request')}: {said.get('error_description', 'unreadable')}"
    text = f"Remove the connection in your app, and add it again. For the app's developer: {reason[:200]}"
    return notice("The app's sign-in request was refused", text)


def _response(session: Session, tokens: Tokens) -> OAuthToken:
    return OAuthToken(
        access_token=tokens.access,
        expires_in=max(1, round(tokens.expires_at - time.time())),
        refresh_token=tokens.refresh,
        scope=" ".join(session.scopes),
    )
