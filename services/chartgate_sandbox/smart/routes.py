"""The authorization server's addresses, and the document that lists them."""

from aiohttp import web

from chartgate_sandbox.database import Database
from chartgate_sandbox.smart.authorize import Authorization
from chartgate_sandbox.smart.clients import ALGORITHMS
from chartgate_sandbox.smart.http import BASE_PATH, origin
from chartgate_sandbox.smart.ledger import Ledger
from chartgate_sandbox.smart.options import SmartOptions
from chartgate_sandbox.smart.tokens import Tokens

_CAPABILITIES = """
    launch-ehr launch-standalone authorize-post client-public client-confidential-symmetric
    client-confidential-asymmetric sso-openid-connect context-ehr-patient context-standalone-patient
    permission-offline permission-online permission-patient permission-user permission-v1 permission-v2
"""


def add_authorization_server(app: web.Application, options: SmartOptions, database: Database) -> Ledger:
    ledger = Ledger(lambda: options.clock())
    browser, tokens = Authorization(options, ledger, database), Tokens(options, ledger)
    app.router.add_get(BASE_PATH + "/.well-known/smart-configuration", _configuration)
    app.router.add_get("/.well-known/openid-configuration", _configuration)
    app.router.add_get("/auth/launch", browser.launch)
    app.router.add_get("/auth/authorize", browser.authorize)
    app.router.add_post("/auth/authorize", browser.authorize)
    app.router.add_post("/auth/decide", browser.decide)
    app.router.add_post("/auth/token", tokens.token)
    app.router.add_post("/auth/revoke", tokens.revoke)
    app.router.add_post("/auth/introspect", tokens.introspect)
    app.router.add_get("/auth/keys", tokens.keys)
    return ledger


async def _configuration(request: web.Request) -> web.Response:
    issuer = origin(request)
    methods = ["none", "client_secret_basic", "client_secret_post", "private_key_jwt"]
    return web.json_response(
        {
            "issuer": issuer,
            "jwks_uri": f"{issuer}/auth/keys",
            "authorization_endpoint": f"{issuer}/auth/authorize",
            "token_endpoint": f"{issuer}/auth/token",
            "revocation_endpoint": f"{issuer}/auth/revoke",
            "introspection_endpoint": f"{issuer}/auth/introspect",
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "code_challenge_methods_supported": ["S256"],
            "id_token_signing_alg_values_supported": ["RS256"],
            "token_endpoint_auth_methods_supported": methods,
            "token_endpoint_auth_signing_alg_values_supported": ALGORITHMS,
            "capabilities": _CAPABILITIES.split(),
        }
    )
