"""Every way in to a gateway, all in front of one server, with the oracle on every exchange."""

import json
import logging
import sys
from contextlib import AsyncExitStack, asynccontextmanager, closing

import aiohttp
import mcp_types as types
from aiohttp import web
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.shared.exceptions import MCPError

from chartgate import Gateway, Settings
from chartgate.cli.demo_tour import http_client
from chartgate.clinical.deidentify.pseudonyms import Pseudonyms
from chartgate.listening import listening
from chartgate.secret import deployment_secret
from chartgate_sandbox.database import Database
from chartgate_sandbox.server import application
from chartgate_sandbox.smart import RegisteredClient, SmartOptions
from tests.harness import TOKEN
from tests.isolation import oracle
from tests.isolation.charts import OWN, both_charts
from tests.sign_in.hosted import Gate
from tests.sign_in.hosts import free_port
from tests.sign_in.test_company import PUBLIC, Idp

MCP_DOORS = ["bound", "stdio", "company", "narrow", "clinician", "hosted", "deidentified"]
DOORS = [*MCP_DOORS, "library"]
IDENTIFIED_DOORS = [name for name in DOORS if name != "deidentified"]
NARROW = " ".join(sorted({f"patient/{resource['resourceType']}.read" for resource in both_charts()}))


class Door:
    """Each method returns the reply as text, once the oracle has passed it and the requests behind it."""

    def __init__(self, name, fhir, client=None, gateway=None, pseudonyms=None):
        self.name, self.client, self._fhir, self._gateway, self._pseudonyms = (
            name,
            client,
            fhir,
            gateway,
            pseudonyms,
        )
        self.is_clinician = name == "clinician"
        self.requests = []

    def shown(self, kind, id_):
        return self._pseudonyms.of(kind, id_) if self._pseudonyms else id_

    def id(self, who, kind):
        return self.shown(kind, who.id(kind))

    def whose(self, who=OWN):
        """The arguments that ask for this person's chart."""
        return {"patient": self.id(who, "Patient")} if self.is_clinician or who != OWN else {}

    async def call(self, tool, arguments, known=""):
        async def exchange():
            if self._gateway:
                return (await self._gateway.reply(tool, arguments)).text.decode()
            result = await self.client.call_tool(tool, arguments)
            assert not oracle.leaks(json.dumps(result.structured_content), json.dumps(arguments))
            return "".join(block.text for block in result.content)

        return await self._watched(exchange(), [tool, arguments, known])

    async def read(self, uri, known=""):
        return await self._protocol(self.client.read_resource(uri), [uri, known])

    async def prompt(self, name, arguments):
        return await self._protocol(self.client.get_prompt(name, arguments), arguments)

    async def complete(self, target, name, typed, filled):
        is_uri = "://" in target
        ref = types.ResourceTemplateReference(uri=target) if is_uri else types.PromptReference(name=target)
        asking = self.client.complete(ref, {"name": name, "value": typed}, filled)
        return await self._protocol(asking, [filled, "find_patient" if name == "patient" else ""])

    async def _protocol(self, asking, typed):
        async def exchange():
            try:
                return (await asking).model_dump_json()
            except MCPError as error:
                return json.dumps(
                    {"error": {"code": error.code, "message": error.message, "data": error.data}}
                )

        return await self._watched(exchange(), typed)

    async def _watched(self, exchange, typed):
        self._fhir.requests.clear()
        text, typed = await exchange, json.dumps(typed)
        self.requests = list(self._fhir.requests)
        assert not oracle.leaks(text, typed), text
        assert not oracle.strays(self.requests, typed)
        assert "internal_error" not in text
        return text


class Doors(dict):
    """By name. `side_output` gives all that the gateways wrote anywhere but to a caller."""

    def __init__(self, fhir, folder):
        self.fhir, self.folder, self.admins = fhir, folder, []

    async def side_output(self):
        metrics = ""
        for origin in self.admins:
            async with aiohttp.request("GET", f"{origin}/metrics") as response:
                metrics += await response.text()
        patterns = {"log": "gateway.log", "stderr": "stdio.log", "audit": "*/audit/*.jsonl"}
        written = {
            name: "".join(p.read_text() for p in self.folder.glob(at)) for name, at in patterns.items()
        }
        return written | {"metrics": metrics}


@asynccontextmanager
async def _server(fhir, smart):
    """The sandbox signs users in, and the stub answers for the records."""

    @web.middleware
    async def to_stub(request, handler):
        if "type" not in request.match_info:
            return await handler(request)
        request.match_info["path"] = request.path.removeprefix("/fhir")
        return await fhir.handle(request)

    with closing(Database.create(both_charts())) as database:
        app = application(database, smart)
        app.middlewares.append(to_stub)
        async with listening(app, grace_s=0.01) as origin:
            fhir.url = f"{origin}/fhir"
            yield


def _log_to(path, stack):
    logger, handler = logging.getLogger("chartgate"), logging.FileHandler(path)
    handler.format = lambda line: f"{line.getMessage()} {getattr(line, 'fields', '')} {line.exc_info}"
    stack.callback(handler.close)
    stack.callback(logger.setLevel, logger.level)
    stack.callback(logger.removeHandler, handler)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)


@asynccontextmanager
async def open_doors(fhir, folder, opa, site_opa):
    doors, idp, idp_app, port = Doors(fhir, folder), Idp(), web.Application(), free_port()
    idp_app.router.add_route("*", "/{path:.*}", idp.handle)
    origin = f"http://127.0.0.1:{port}"
    smart = SmartOptions(clients=[RegisteredClient("gate", [f"{origin}/callback"], "secret")])
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        _log_to(folder / "gateway.log", stack)
        await enter(_server(fhir, smart))
        idp.url = await enter(listening(idp_app, grace_s=0.01))

        def settings(name, policy):
            sidecar = {"opa_url": policy.url, "opa_token": policy.token, "state_dir": str(folder / name)}
            return sidecar | {"fhir_url": fhir.url, "fhir_profile": "generic", "calls_per_minute": 0}

        async def serve(name, policy=opa, port=0, **changes):
            gateway = await enter(Gateway(Settings(**settings(name, policy), **changes)))
            doors.admins.append(await enter(gateway.serve_admin()))
            return gateway, await enter(gateway.serve_http(port=port))

        async def connect(name, url, token, mode="auto", **rest):
            doors[name] = Door(name, fhir, await enter(http_client(url, token, mode=mode)), **rest)

        gateway, url = await serve("bound", patient="p", token=TOKEN)
        await connect("bound", url, TOKEN)
        doors["library"] = Door("library", fhir, gateway=gateway)

        gateway, url = await serve("deidentified", patient="p", token=TOKEN, privacy="deidentified")
        await connect(
            "deidentified",
            url,
            TOKEN,
            pseudonyms=Pseudonyms(deployment_secret(gateway.settings, create=False)),
        )

        _, url = await serve("company", site_opa, oidc_issuer=idp.url, public_url=PUBLIC)
        await connect("company", url, idp.token(), "legacy")
        await connect("narrow", url, idp.token(scope=NARROW))
        await connect("clinician", url, idp.token(patient=None, scope="user/*.rs"))
        doors.company = lambda **claims: http_client(url, idp.token(**claims))

        sign_in = {"public_url": origin, "smart_client_id": "gate", "smart_client_secret": "secret"}
        _, hosted_url = await serve("hosted", port=port, **sign_in)
        gate = Gate(
            hosted_url,
            fhir.url,
            smart,
            await enter(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())),
        )
        gate.client_id = await gate.register()
        await connect("hosted", hosted_url, (await gate.sign_in())["access_token"])

        variables = {
            f"CHARTGATE_{k.upper()}": str(v) for k, v in (settings("stdio", opa) | {"patient": "p"}).items()
        }
        command = StdioServerParameters(
            command=sys.executable, args=["-m", "chartgate", "serve"], env=variables
        )
        stderr = stack.enter_context((folder / "stdio.log").open("w"))
        doors["stdio"] = Door("stdio", fhir, await enter(Client(stdio_client(command, stderr))))
        yield doors
