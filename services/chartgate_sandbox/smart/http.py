"""Where the server is, and how its endpoints read a form and refuse one."""

import orjson
from aiohttp import web

BASE_PATH = "/fhir"
NO_STORE = {"Cache-Control": "no-store"}


def origin(request: web.Request) -> str:
    """As the client spelt it, so that links work from another container too."""
    return f"{request.scheme}://{request.host}"


def base_url(request: web.Request) -> str:
    return origin(request) + BASE_PATH


def oauth_error(code: str, description: str) -> web.HTTPException:
    kind = web.HTTPUnauthorized if code == "invalid_client" else web.HTTPBadRequest
    body = orjson.dumps({"error": code, "error_description": description}).decode()
    return kind(text=body, content_type="application/json", headers=NO_STORE)


async def form_of(request: web.Request) -> dict[str, str]:
    return {name: str(value) for name, value in (await request.post()).items()}
