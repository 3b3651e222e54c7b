"""A FHIR server that costs almost nothing: `python -m …replay PORT FILE`.

The file has a Patient on its first line and Observations on the rest. Searches get all of them, in pages.
Only `_count` is heeded, so two clients that ask for the whole chart get the same bytes.
"""

import sys
from functools import cache
from pathlib import Path

import orjson
import uvloop
from aiohttp import web

MAX_PAGE = 1000
FHIR_JSON = "application/fhir+json"


def serve(port: int, file: Path) -> None:
    patient, *observations = file.read_bytes().splitlines()
    base = f"http://127.0.0.1:{port}"
    entries = [
        {
            "fullUrl": f"{base}/Observation/{orjson.loads(line)['id']}",
            "resource": orjson.Fragment(line),
            "search": {"mode": "match"},
        }
        for line in observations
    ]

    @cache
    def page(start: int, count: int) -> bytes:
        links = [{"relation": "self", "url": f"{base}/Observation"}]
        if (stop := start + count) < len(entries):
            links.append({"relation": "next", "url": f"{base}?_getpages=all&_offset={stop}&_count={count}"})
        bundle = {"resourceType": "Bundle", "type": "searchset", "total": len(entries), "link": links}
        return orjson.dumps(bundle | {"entry": entries[start:stop]})

    async def search(request: web.Request) -> web.Response:
        start, count = int(request.query.get("_offset", 0)), int(request.query["_count"])
        return web.Response(body=page(start, min(count, MAX_PAGE)), content_type=FHIR_JSON)

    async def read(_: web.Request) -> web.Response:
        return web.Response(body=patient, content_type=FHIR_JSON)

    app = web.Application()
    app.add_routes([web.get("/", search), web.get("/Observation", search), web.get("/Patient/{id}", read)])
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    serve(int(sys.argv[1]), Path(sys.argv[2]))
