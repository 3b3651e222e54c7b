"""What an app calls: the token, revocation, introspection and key endpoints."""

import hashlib
import time
from functools import cache

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm
from jwt.utils import base64url_encode

from chartgate.fhir.exact_json import Json
from chartgate_sandbox.smart.clients import calling_client
from chartgate_sandbox.smart.http import NO_STORE, base_url, form_of, oauth_error, origin
from chartgate_sandbox.smart.ledger import Consent, Ledger
from chartgate_sandbox.smart.options import RegisteredClient, SmartOptions
from chartgate_sandbox.smart.scopes import within

REFRESH_LIFE_S = 30 * 86_400
SYSTEM_LIFE_S = 300
_KEY_ID = "sandbox"


class Tokens:
    def __init__(self, options: SmartOptions, ledger: Ledger) -> None:
        self._options = options
        self._ledger = ledger

    async def token(self, request: web.Request) -> web.Response:
        client, form = await self._caller(request)
        match form.get("grant_type"):
            case "authorization_code":
                body = self._for_code(request, client, form)
            case "refresh_token":
                body = self._refreshed(client, form)
            case "client_credentials":
                body = self._for_system(client, form)
            case _:
                raise oauth_error("unsupported_grant_type", "See /.well-known/smart-configuration.")
        return self._answer(form["grant_type"], body)

    async def revoke(self, request: web.Request) -> web.Response:
        client, form = await self._caller(request)
        for tickets in self._ledger.access_tokens, self._ledger.refresh_tokens:
            if (ticket := tickets.find(form.get("token", ""))) and ticket.value.client_id == client.client_id:
                ticket.value.revoked = True
        return self._answer("revoke", {})

    async def introspect(self, request: web.Request) -> web.Response:
        client, form = await self._caller(request)
        _must_be_confidential(client)
        if not (ticket := self._ledger.active(form.get("token", ""))):
            return self._answer("introspect", {"active": False})
        consent = ticket.value
        body = {"active": True, "client_id": consent.client_id, "exp": int(ticket.expires_at)}
        body |= {"aud": base_url(request), **_context(consent), **_identity(request, consent)}
        return self._answer("introspect", body)

    async def keys(self, request: web.Request) -> web.Response:
        key = RSAAlgorithm.to_jwk(_signing_key().public_key(), as_dict=True)
        return web.json_response({"keys": [key | {"kid": _KEY_ID, "alg": "RS256"}]})

    def _for_code(self, request: web.Request, client: RegisteredClient, form: dict[str, str]) -> Json:
        if not (ticket := self._ledger.codes.find(form.get("code", ""))):
            raise oauth_error("invalid_grant", "The code is unknown or has expired.")
        asked, consent = ticket.value
        if ticket.used:
            consent.revoked = True
            raise oauth_error("invalid_grant", "The code was used before. Its tokens are revoked.")
        ticket.used = True
        challenge = base64url_encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest()).decode()
        expected = asked.client_id, asked.redirect_uri, asked.challenge
        if (client.client_id, form.get("redirect_uri"), challenge) != expected:
            raise oauth_error("invalid_grant", "The client, redirect_uri or code_verifier does not match.")
        body = self._issue(consent, self._options.token_life_s)
        if claims := _identity(request, consent):
            now = int(time.time())
            claims |= {"aud": client.client_id, "iat": now, "exp": now + 300}
            claims |= {"nonce": asked.nonce} if asked.nonce else {}
            body["id_token"] = jwt.encode(claims, _signing_key(), "RS256", headers={"kid": _KEY_ID})
        return body

    def _refreshed(self, client: RegisteredClient, form: dict[str, str]) -> Json:
        ticket = self._ledger.refresh_tokens.find(form.get("refresh_token", ""))
        if not ticket or ticket.value.revoked or ticket.value.client_id != client.client_id:
            raise oauth_error("invalid_grant", "The refresh token is unknown, expired or revoked.")
        consent = ticket.value
        if ticket.used:
            consent.revoked = True
            raise oauth_error("invalid_grant", "The refresh token was used before. The sign-in is revoked.")
        consent.scopes = _narrowed(form, consent.scopes)
        ticket.used = True
        if change := self._options.on_refresh:
            consent.patient = change.patient or consent.patient
            consent.scopes = consent.scopes if change.scopes is None else tuple(change.scopes)
        return self._issue(consent, self._options.token_life_s)

    def _for_system(self, client: RegisteredClient, form: dict[str, str]) -> Json:
        _must_be_confidential(client)
        consent = Consent(client.client_id, _narrowed(form, tuple(client.system_scope.split())))
        return self._issue(consent, min(self._options.token_life_s, SYSTEM_LIFE_S))

    def _issue(self, consent: Consent, life_s: int) -> Json:
        token = self._ledger.access_tokens.issue(consent, life_s)
        body = {"access_token": token, "token_type": "Bearer", "expires_in": life_s, **_context(consent)}
        if {"offline_access", "online_access"} & set(consent.scopes):
            body["refresh_token"] = self._ledger.refresh_tokens.issue(consent, REFRESH_LIFE_S)
        return body

    async def _caller(self, request: web.Request) -> tuple[RegisteredClient, dict[str, str]]:
        form = await form_of(request)
        return calling_client(request, form, self._options, self._ledger), form

    def _answer(self, counted_as: str, body: Json) -> web.Response:
        self._options.counts[counted_as] += 1
        return web.json_response(body, headers=NO_STORE)


def _narrowed(form: dict[str, str], allowed: tuple[str, ...]) -> tuple[str, ...]:
    asked = tuple(form.get("scope", "").split())
    if not all(within(scope, allowed) for scope in asked):
        raise oauth_error("invalid_scope", f"At most: {' '.join(allowed)}")
    return asked or allowed


def _must_be_confidential(client: RegisteredClient) -> None:
    if not (client.secret or client.jwks):
        raise oauth_error("unauthorized_client", "This needs a client with a secret or keys.")


def _context(consent: Consent) -> Json:
    return {"scope": " ".join(consent.scopes)} | ({"patient": consent.patient} if consent.patient else {})


def _identity(request: web.Request, consent: Consent) -> Json:
    if "openid" not in consent.scopes:
        return {}
    named = {"fhirUser": consent.user} if "fhirUser" in consent.scopes else {}
    return {"iss": origin(request), "sub": consent.user, **named}


@cache
def _signing_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)
