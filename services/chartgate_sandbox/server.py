"""A small read-only FHIR R4 server."""

import os
import socket
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing
from functools import lru_cache, partial
from importlib.metadata import version
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Raw

from chartgate.errors import CallError, SetupError, quoted
from chartgate.fhir.definitions import RESOURCE_TYPES
from chartgate.fhir.exact_json import Json, dumps
from chartgate.fhir.search import Param, escape, invalid_param
from chartgate.listening import listening
from chartgate_sandbox.database import Database
from chartgate_sandbox.search import find, search_parameters
from chartgate_sandbox.smart import SmartOptions
from chartgate_sandbox.smart.http import BASE_PATH, base_url
from chartgate_sandbox.smart.ledger import Ledger
from chartgate_sandbox.smart.scopes import reached, scopes_for

DEFAULT_COUNT = 20
MAX_COUNT = 1000
_FHIR_JSON = "application/fhir+json"
# Answers are always JSON, with an exact total.
_WITHOUT_EFFECT = ("_format", "_pretty", "_total")
_TOKEN_FAULTS = {
    401: ("login", "invalid_token", "The token is missing, expired or revoked."),
    403: ("forbidden", "insufficient_scope", "No scope of the token allows this."),
}


@asynccontextmanager
async def running_sandbox(
    resources: Iterable[Json], *, host: str = "127.0.0.1", port: int = 0, smart: SmartOptions | None = None
) -> AsyncIterator[str]:
    """Serve these records, and yield the base URL. With `smart`, every read and search needs a token."""
    with listen(host, port) as listener, closing(Database.create(resources)) as database:
        async with serving(database, listener, smart) as url:
            yield url


def listen(host: str, port: int) -> socket.socket:
    """Separate from serving, so that a taken port shows before a long load and not after it."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise SetupError(f"Cannot listen on {host}:{port}: {cause}. Choose another address.") from None


@asynccontextmanager
async def serving(
    database: Database, listener: socket.socket, smart: SmartOptions | None = None
) -> AsyncIterator[str]:
    async with listening(application(database, smart), bound=listener, grace_s=2) as origin:
        yield origin + BASE_PATH


def application(database: Database, smart: SmartOptions | None = None) -> web.Application:
    app, ledger = (
        web.Application(middlewares=[_errors_as_outcomes], handler_args={"max_line_size": 65536}),
        None,
    )
    if smart:
        from chartgate_sandbox.smart.routes import add_authorization_server  # JOSE is slow to import.

        ledger = add_authorization_server(app, smart, database)
    api = _Api(database, ledger)
    app.router.add_get(BASE_PATH + "/metadata", api.metadata)
    app.router.add_get(BASE_PATH + "/{type}", api.search)
    app.router.add_get(BASE_PATH + "/{type}/", api.search)
    app.router.add_post(BASE_PATH + "/{type}/_search", api.search)
    app.router.add_get(BASE_PATH + "/{type}/{id}", api.read)
    return app


class _Api:
    def __init__(self, database: Database, ledger: Ledger | None) -> None:
        self._database = database
        self._ledger = ledger
        # The records never change, so later pages are slices of the first page's search.
        self._find = lru_cache(maxsize=64)(partial(find, database))

    async def metadata(self, request: web.Request) -> web.Response:
        return _answer(_capability_statement(base_url(request)))

    async def read(self, request: web.Request) -> web.Response:
        resource_type = _resource_type(request)
        resource_id, visible = request.match_info["id"], self._permit(request, resource_type, "r")
        record = self._database.read(resource_type, resource_id)
        if record is None or (visible and not visible((Param.of("_id", escape(resource_id)),))):
            return _outcome(404, "not-found", f"There is no {resource_type} with this id.")
        return _answer(Raw(record))

    async def search(self, request: web.Request) -> web.Response:
        resource_type, base = _resource_type(request), base_url(request)
        visible = self._permit(request, resource_type, "s")
        pairs = [*request.query.items(), *(await request.post()).items()]
        params = [Param.of(key, str(value)) for key, value in pairs]
        count = min(_whole_number(params, "_count", DEFAULT_COUNT), MAX_COUNT)
        offset = _whole_number(params, "_offset", 0)
        criteria = tuple(each for each in params if each.key not in ("_count", "_offset", *_WITHOUT_EFFECT))
        matches = self._find(base, resource_type, criteria)
        if visible:
            matches = list(filter(visible(criteria).__contains__, matches))

        def link(relation: str, start: int) -> Json:
            query = [(param.key, param.value) for param in params if param.key != "_offset"]
            query += [("_offset", str(start))] if start else []
            return {"relation": relation, "url": f"{base}/{resource_type}?{urlencode(query)}".rstrip("?")}

        links = [link("self", offset)]
        if count and offset + count < len(matches):
            links.append(link("next", offset + count))
        bundle: Json = {"resourceType": "Bundle", "type": "searchset", "total": len(matches), "link": links}
        if page := matches[offset : offset + count]:
            bundle["entry"] = [
                {
                    "fullUrl": f"{base}/{resource_type}/{key}",
                    "resource": Raw(json),
                    "search": {"mode": "match"},
                }
                for key, json in self._database.at(page)
            ]
        return _answer(bundle)

    def _permit(
        self, request: web.Request, resource_type: str, letter: str
    ) -> Callable[[tuple[Param, ...]], set[int]] | None:
        """What gives the matches that the request's token may see; None without sign-in."""
        if self._ledger is None:
            return None
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if not (scheme.lower() == "bearer" and (ticket := self._ledger.active(token))):
            raise web.HTTPUnauthorized
        if not (scopes := scopes_for(ticket.value, resource_type, letter)):
            raise web.HTTPForbidden
        search = partial(self._find, base_url(request), resource_type)
        return lambda criteria: reached(
            self._database, resource_type, ticket.value.patient, scopes, lambda more: search(criteria + more)
        )


def _resource_type(request: web.Request) -> str:
    name = request.match_info["type"]
    if name not in RESOURCE_TYPES:
        raise web.HTTPNotFound
    return name


def _whole_number(params: list[Param], name: str, default: int) -> int:
    given = [param for param in params if param.key == name]
    if not given:
        return default
    if not (given[-1].value.isdecimal() and len(given[-1].value) < 19):
        raise invalid_param(given[-1], "is not a whole number", f"Write it like {name}=50.")
    return int(given[-1].value)


def _capability_statement(url: str) -> Json:
    resources = [
        {
            "type": resource_type,
            "interaction": [{"code": "read"}, {"code": "search-type"}],
            "searchParam": [
                {"name": name, "type": found.type} for name, found in search_parameters(resource_type).items()
            ],
        }
        for resource_type in sorted(RESOURCE_TYPES)
    ]
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": "2027-01-02",
        "kind": "instance",
        "software": {"name": "Chartgate sandbox", "version": version("chartgate")},
        "implementation": {"description": "A read-only FHIR server for test data", "url": url},
        "fhirVersion": "4.0.1",
        "format": ["json", _FHIR_JSON],
        "rest": [{"mode": "server", "resource": resources}],
    }


@web.middleware
async def _errors_as_outcomes(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except CallError as error:
        return _outcome(400, "invalid", f"{error.message} {error.fix}")
    except web.HTTPMethodNotAllowed as error:
        answer = _outcome(405, "not-supported", "The sandbox is read-only.")
        answer.headers["Allow"] = error.headers["Allow"]
        return answer
    except (web.HTTPUnauthorized, web.HTTPForbidden) as error:
        if not request.path.startswith(BASE_PATH):
            raise
        code, challenge, diagnostics = _TOKEN_FAULTS[error.status]
        answer = _outcome(error.status, code, diagnostics)
        answer.headers["WWW-Authenticate"] = f'Bearer error="{challenge}"'
        return answer
    except web.HTTPNotFound:
        known = f"Try {BASE_PATH}/metadata, {BASE_PATH}/Patient or {BASE_PATH}/Patient/ID."
        return _outcome(404, "not-found", f"There is nothing at {quoted(request.path)}. {known}")


def _outcome(status: int, code: str, diagnostics: str) -> web.Response:
    issue = {"severity": "error", "code": code, "diagnostics": diagnostics}
    return _answer({"resourceType": "OperationOutcome", "issue": [issue]}, status)


def _answer(body: Json | Raw, status: int = 200) -> web.Response:
    return web.Response(body=dumps(body), status=status, content_type=_FHIR_JSON, charset="utf-8")
