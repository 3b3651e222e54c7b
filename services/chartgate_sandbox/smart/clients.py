"""Which app is calling the token, revocation or introspection endpoint."""

import secrets
import time
from base64 import b64decode
from urllib.parse import unquote_plus

import jwt
from aiohttp import web

from chartgate_sandbox.smart.http import oauth_error, origin
from chartgate_sandbox.smart.ledger import Ledger
from chartgate_sandbox.smart.options import RegisteredClient, SmartOptions

ALGORITHMS = ["RS384", "ES384"]
LONGEST_ASSERTION_S = 300
_JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


def calling_client(
    request: web.Request, form: dict[str, str], options: SmartOptions, ledger: Ledger
) -> RegisteredClient:
    try:
        if form.get("client_assertion_type") == _JWT_BEARER:
            assertion = form.get("client_assertion", "")
            return _by_assertion(assertion, f"{origin(request)}/auth/token", options, ledger)
        return _by_secret(request.headers.get("Authorization", ""), form, options)
    except (ValueError, TypeError, KeyError, jwt.PyJWTError) as error:
        raise oauth_error("invalid_client", str(error)) from None


def _by_secret(header: str, form: dict[str, str], options: SmartOptions) -> RegisteredClient:
    client_id, secret = form.get("client_id", ""), form.get("client_secret", "")
    if header.lower().startswith("basic "):
        client_id, _, secret = map(unquote_plus, b64decode(header[6:]).decode().partition(":"))
    client = options.client(client_id)
    if not client or not secrets.compare_digest(secret.encode(), client.secret.encode()):
        raise ValueError("Unknown client, or wrong secret.")
    if client.jwks is not None and not secret:
        raise ValueError("This client signs in with an assertion.")
    return client


def _by_assertion(assertion: str, token_url: str, options: SmartOptions, ledger: Ledger) -> RegisteredClient:
    client = options.client(jwt.decode(assertion, options={"verify_signature": False})["iss"])
    if not (client and client.jwks):
        raise ValueError("The assertion's iss is no client with keys.")
    claims = jwt.decode(
        assertion,
        jwt.PyJWKSet.from_dict(client.jwks)[jwt.get_unverified_header(assertion)["kid"]].key,
        algorithms=ALGORITHMS,
        audience=token_url,
        subject=client.client_id,
        options={"require": ["exp", "jti", "sub"]},
    )
    if claims["exp"] > time.time() + LONGEST_ASSERTION_S + 1:
        raise ValueError("The assertion must expire within five minutes.")
    if ledger.assertions.find(name := f"{client.client_id} {claims['jti']}"):
        raise ValueError("This jti was used before.")
    ledger.assertions.issue(None, LONGEST_ASSERTION_S + 1, name)
    return client
