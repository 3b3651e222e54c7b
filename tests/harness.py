"""A real MCP client, and a FHIR server that does what a test tells it to."""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from chartgate.fhir import exact_json
from chartgate.policy.bundle import PolicySource
from chartgate.policy.local_opa import local_opa

TOKEN = "test-token-0123456789"


def parse(text):
    """JSON with decimals as their source text, by code that the gateway does not use."""
    return json.loads(text, parse_float=str, parse_int=lambda s: int(s) if abs(int(s)) < 2**53 else s)


class Agent:
    """Every result is checked for what all results promise."""

    def __init__(self, client, gateway=None, url=None):
        self.client, self.gateway, self.url = client, gateway, url
        self.text = None

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        (block,) = result.content
        self.text, body = block.text, parse(block.text)
        assert body == json.loads(json.dumps(result.structured_content))
        assert bool(result.is_error) == ("error" in body)
        assert body["coverage"]["notice"] == "Policy may withhold records."
        assert all(
            cell is None or type(cell) is str
            for row in json.loads(block.text).get("rows", ())
            for cell in row
        )
        if "error" in body:
            assert all(body["error"][key] for key in ("code", "message", "fix"))
        wire = json.dumps(
            result.model_dump(mode="json", by_alias=True, exclude_none=True), separators=(",", ":")
        )
        budget = 4096 if "error" in body else int(arguments.get("max_bytes") or 48 * 1024)
        assert len(wire) <= budget
        return body

    async def search(self, resource_type, *params, **arguments):
        return await self.call("fhir_search", resource_type=resource_type, params=list(params), **arguments)

    async def read(self, resource_type, id_, **arguments):
        return await self.call("fhir_read", resource_type=resource_type, id=id_, **arguments)

    async def pages(self, first, **arguments):
        """`first` and every page after it."""
        pages = [first]
        while "cursor" in pages[-1]:
            pages.append(await self.call("fhir_page", cursor=pages[-1]["cursor"], **arguments))
        return pages

    def audit(self):
        files = sorted(Path(self.gateway.settings.state_dir, "audit").glob("*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def ids(*results):
    assert not any("error" in result for result in results), results
    return [
        item[0] if type(item) is list else item["id"]
        for r in results
        for item in r.get("rows", r.get("records"))
    ]


def code_of(result):
    return result.get("error", {}).get("code")


def reasons(result):
    return result["coverage"]["reasons"]


class StubServer:
    """By default the worst of servers: a search returns every record of the type, whatever was asked."""

    def __init__(self):
        self.url = ""
        self.records = {}
        self.requests = []  # Path and query below the base, as sent.
        self.headers = []
        self.page_size = 1000
        self._scripts = {}
        self.add({"resourceType": "Patient", "id": "p"}, {"resourceType": "Patient", "id": "q"})

    def add(self, *resources):
        self.records |= {f"{r['resourceType']}/{r['id']}": r for r in resources}

    def script(self, path, *replies):
        """Answer `path` with these in turn, and then with the last. Each is JSON, a web.Response or a handler."""
        self._scripts[path] = list(replies)

    def asked(self, prefix):
        return [request for request in self.requests if request.startswith(prefix)]

    async def handle(self, request):
        path = request.match_info["path"].lstrip("/")
        self.requests.append(request.raw_path.removeprefix("/fhir").lstrip("/"))
        self.headers.append(request.headers)
        if replies := self._scripts.get(path):
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
            if isinstance(reply, web.Response):
                return web.Response(status=reply.status, headers=reply.headers, body=reply.body)
            return await reply(request) if callable(reply) else fhir_response(reply)
        if path == "metadata":
            return fhir_response({"resourceType": "CapabilityStatement", "fhirVersion": "4.0.1"})
        if "/" in path:
            return fhir_response(self.records[path]) if path in self.records else web.Response(status=404)
        found = [record for record in self.records.values() if record["resourceType"] == path]
        start = int(request.query.get("_offset", 0))
        stop = start + self.page_size
        link = f"{self.url}/{path}?_offset={stop}" if stop < len(found) else None
        return fhir_response(bundle(*found[start:stop], next_link=link))


def fhir_response(resource, status=200):
    return web.Response(body=exact_json.dumps(resource), status=status, content_type="application/fhir+json")


def bundle(*resources, next_link=None, **elements):
    links = {"link": [{"relation": "next", "url": next_link}]} if next_link else {}
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": "searchset", "entry": entries, **links, **elements}


def record(kind, id_, patient="p", **elements):
    subject = (
        "patient" if kind in ("AllergyIntolerance", "Immunization", "Device", "RelatedPerson") else "subject"
    )
    return {"resourceType": kind, "id": id_, subject: ref(f"Patient/{patient}"), **elements}


def observation(id_, patient="p", **elements):
    return record(
        "Observation", id_, patient, **{"status": "final", "code": loinc("4548-4", "HbA1c"), **elements}
    )


def loinc(code, display=None):
    return {
        "coding": [{"system": "http://loinc.org", "code": code, **({"display": display} if display else {})}]
    }


def quantity(spelling, unit="%", **elements):
    return {"value": exact_json.Number(spelling), "unit": unit, **elements}


def ref(reference, **elements):
    return {"reference": reference, **elements}


def labelled(code):
    return {
        "security": [{"system": "http://terminology.hl7.org/CodeSystem/v3-Confidentiality", "code": code}]
    }


@asynccontextmanager
async def held(context):
    """Keep a context open in a task of its own: the SDK's must end in the task that began it, a fixture's don't."""
    entered, leave = asyncio.Future(), asyncio.Event()

    async def hold():
        async with context as value:
            entered.set_result(value)
            await leave.wait()

    task = asyncio.create_task(hold())
    await asyncio.wait([entered, task], return_when=asyncio.FIRST_COMPLETED)
    try:
        yield entered.result() if entered.done() else task.result()
    finally:
        leave.set()
        await task


async def eventually(check, seconds=15):
    """The first true result of `check`, which may be async."""
    async with asyncio.timeout(seconds):
        while not (result := await value if asyncio.iscoroutine(value := check()) else value):
            await asyncio.sleep(0.03)
    return result


@asynccontextmanager
async def running_opa(folder=None, rules=""):
    """A real OPA with the shipped bundle and, given a folder to write them in, these site rules."""
    if folder:
        (folder / "site.rego").write_text(rules)
    async with held(local_opa(PolicySource(folder))) as process:
        await eventually(lambda: process.bundles.activated)
        yield process
