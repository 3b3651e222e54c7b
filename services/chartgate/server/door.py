"""The bearer check in front of /mcp, and what it tells a client that has yet to sign in (RFC 9728)."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from aiohttp import web

from chartgate.identity.grant import Grant
from chartgate.identity.refusals import NothingGranted, ProviderDown

METADATA_PATH = "/.well-known/oauth-protected-resource"
RETRY_AFTER_S = 5

Authenticate = Callable[[str], Awaitable[Grant | None]]


@dataclass(frozen=True)
class Directions:
    """Where clients get tokens. `routes` are what the gateway itself serves to that end."""

    public_url: str
    issuer: str
    scope: str = ""
    routes: Sequence[web.RouteDef] = ()


def published(path: str, document: object) -> list[web.RouteDef]:
    """Routes for a JSON document that any page may read."""

    async def handle(_: web.Request) -> web.Response:
        headers = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
        return web.json_response(document, headers=headers)

    return [web.get(path, handle), web.options(path, handle)]


class Door:
    def __init__(self, checks: Sequence[Authenticate], directions: Directions | None = None) -> None:
        self._checks = checks
        self._directions = directions

    def routes(self) -> list[web.RouteDef]:
        if not (directions := self._directions):
            return []
        metadata = {
            "resource": f"{directions.public_url}/mcp",
            "resource_name": "Chartgate",
            "authorization_servers": [directions.issuer],
            "bearer_methods_supported": ["header"],
        } | ({"scopes_supported": directions.scope.split()} if directions.scope else {})
        return [
            *published(METADATA_PATH, metadata),
            *published(f"{METADATA_PATH}/mcp", metadata),
            *directions.routes,
        ]

    async def admit(self, request: web.Request) -> Grant:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        try:
            if scheme.lower() == "bearer" and (token := token.strip()):
                for check in self._checks:
                    if grant := await check(token):
                        return grant
        except NothingGranted as refusal:
            headers = self._challenge(error="insufficient_scope", error_description=str(refusal))
            raise web.HTTPForbidden(headers=headers, text=str(refusal)) from None
        except ProviderDown:
            # A 401 would make the client throw away a token that may be good.
            raise web.HTTPServiceUnavailable(
                headers={"Retry-After": str(RETRY_AFTER_S)},
                text="The identity provider is unavailable, so the token cannot be checked. Try again shortly.",
            ) from None
        headers = self._challenge(error="invalid_token" if token else "")
        raise web.HTTPUnauthorized(headers=headers, text="Send a valid bearer token.")

    def _challenge(self, **fields: str) -> dict[str, str]:
        if directions := self._directions:
            fields |= {
                "scope": directions.scope,
                "resource_metadata": f"{directions.public_url}{METADATA_PATH}/mcp",
            }
        given = ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)
        return {"WWW-Authenticate": f"Bearer {given}".strip()}
