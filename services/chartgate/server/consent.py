"""The browser's way through a hosted sign-in: consent, the health system's pages, and back to the client.

The health system knows only the gateway, and may not ask a user twice. So consent is asked here for every
sign-in, and only the browser that gave it can finish.
"""

import hmac
import logging
import secrets
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web
from mcp.server.auth.provider import construct_redirect_uri

from chartgate.fhir.exact_json import Json
from chartgate.identity.refusals import NothingGranted
from chartgate.identity.sessions import Sessions
from chartgate.identity.smart import Attempt, SmartClient, SmartError
from chartgate.identity.vault import Vault, digest
from chartgate.secret import derive_key
from chartgate.server.consent_pages import consent_form, notice
from chartgate.server.oauth_server import REQUEST_LIFE_S, OAuthServer
from chartgate.server.throttle import Throttle
from chartgate.settings import Settings

LAUNCH_LIFE_S = 300

log = logging.getLogger(__name__)


class Consent:
    def __init__(
        self,
        settings: Settings,
        secret: bytes,
        visitors: Vault,
        smart: SmartClient,
        sessions: Sessions,
        server: OAuthServer,
    ) -> None:
        self._settings = settings
        self._form_key = derive_key(secret, "consent-form")
        self._visitors = visitors
        self._smart = smart
        self._sessions = sessions
        self._server = server
        self._throttle = Throttle()
        self._secure = settings.public_url.startswith("https:")
        # The prefix keeps a sibling domain from planting the cookie.
        self._cookie = "__Host-chartgate" if self._secure else "chartgate"

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/launch", self._launch, allow_head=False),
            web.get("/consent", self._ask),
            web.post("/consent", self._decide),
            web.get("/callback", self._finish, allow_head=False),
        ]

    async def _launch(self, request: web.Request) -> web.Response:
        """An EHR launch names no MCP client, so it waits for this browser's next consent."""
        await self._throttle.admit(request.path)
        issuers = {url.rstrip("/") for url in (self._settings.fhir_url, *self._settings.fhir_aliases)}
        if request.query.get("iss", "").rstrip("/") not in issuers or not request.query.get("launch"):
            return notice(
                "Launch refused", "It lacks a launch value, or is not from this gateway's FHIR server."
            )
        browser = self._browser(request) or secrets.token_urlsafe(32)
        await self._visitors.put("launch", browser, request.query["launch"], LAUNCH_LIFE_S)
        text = (
            f"Within five minutes, connect your assistant to {self._settings.resource_url} and sign in with "
            "this browser. If it is connected already, disconnect it first: it still has the earlier chart."
        )
        return self._marking(browser, notice("Now connect your assistant", text, 200))

    async def _ask(self, request: web.Request) -> web.Response:
        request_id = request.query.get("request", "")
        if not (asked := await self._visitors.get("request", request_id)):
            return _start_again()
        browser = self._browser(request) or secrets.token_urlsafe(32)
        launch = await self._visitors.get("launch", browser) or ""
        fields = {"request": request_id, "launch": launch, "proof": self._proof(browser, request_id, launch)}
        return self._marking(
            browser, consent_form(asked, self._settings.fhir_url, fields, from_ehr=bool(launch))
        )

    async def _decide(self, request: web.Request) -> web.Response:
        form = dict(parse_qsl((await request.read()).decode(errors="replace")))
        browser, origin = self._browser(request), self._settings.public_url
        request_id, launch, proof = (form.get(name, "") for name in ("request", "launch", "proof"))
        is_genuine = hmac.compare_digest(digest(proof), digest(self._proof(browser, request_id, launch)))
        if not (browser and is_genuine and request.headers.get("Origin", origin) == origin):
            return _start_again(403)
        if not (asked := await self._visitors.take("request", request_id)):
            return _start_again()
        if form.get("decision") != "allow":
            return self._back(asked, error="access_denied")
        await self._visitors.take("launch", browser)
        try:
            attempt = await self._smart.begin(f"{origin}/callback", launch=launch)
        except SmartError as error:
            return self._failed(asked, "temporarily_unavailable", f"{error.message} {error.fix}")
        stored = {"asked": asked, "attempt": msgspec.to_builtins(attempt)}
        await self._visitors.put("attempt", f"{digest(browser)} {attempt.state}", stored, REQUEST_LIFE_S)
        return _redirect(attempt.url)

    async def _finish(self, request: web.Request) -> web.Response:
        key = f"{digest(self._browser(request))} {request.query.get('state', '')}"
        if not (stored := await self._visitors.take("attempt", key)):
            return _start_again()
        asked = stored["asked"]
        if request.query.get("error") == "access_denied":
            return self._back(asked, error="access_denied")
        try:
            sign_in = await self._smart.finish(msgspec.convert(stored["attempt"], Attempt), request.query)
        except SmartError as error:
            return self._failed(asked, "server_error", f"{error.message} {error.fix}")
        try:
            self._sessions.grant_of(sign_in, asked["client_id"])
        except NothingGranted as refusal:
            await self._sessions.give_back(sign_in)
            return self._failed(asked, "access_denied", str(refusal))
        return self._back(asked, code=await self._server.code_for(asked, sign_in))

    def _failed(self, asked: Json, error: str, description: str) -> web.Response:
        log.warning("A sign-in failed: %s", description)
        return self._back(asked, error=error, error_description=description)

    def _back(self, asked: Json, **answer: str) -> web.Response:
        issuer = self._settings.public_url
        return _redirect(
            construct_redirect_uri(asked["redirect_uri"], state=asked["state"], iss=issuer, **answer)
        )

    def _proof(self, *parts: str) -> str:
        return hmac.digest(self._form_key, "".join(map(digest, parts)).encode(), "sha256").hex()

    def _browser(self, request: web.Request) -> str:
        return request.cookies.get(self._cookie, "")

    def _marking(self, browser: str, response: web.Response) -> web.Response:
        response.set_cookie(self._cookie, browser, secure=self._secure, httponly=True, samesite="Lax")
        return response


def _redirect(url: str) -> web.Response:
    return web.Response(status=303, headers={"Location": url, "Referrer-Policy": "no-referrer"})


def _start_again(status: int = 400) -> web.Response:
    text = "It has expired, was already answered, or began in another browser. Allow cookies, and connect again from your app."
    return notice("This sign-in cannot go on", text, status)
