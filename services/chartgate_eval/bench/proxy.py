"""A bare aiohttp proxy: `python -m …proxy PORT ORIGIN DELAY_S`.

Without a delay it is the floor, the least that any gateway on aiohttp could cost. With one it is a distant
FHIR server, and `/trips` tells how many requests and round trips there were since it was last asked.
"""

import asyncio
import sys
from collections import Counter

import uvloop
from aiohttp import ClientSession, web
from yarl import URL


async def proxy(origin: str, delay_s: float) -> web.Application:
    session = ClientSession()
    seen: Counter[str] = Counter()

    async def forward(request: web.Request) -> web.Response:
        # A request is one round trip later than the latest that had been answered when it came.
        trip = seen["round_trips"] + 1
        if delay_s:
            await asyncio.sleep(delay_s)
        # With our Host, the server's next links lead back here.
        url = URL(origin + request.raw_path, encoded=True)
        async with session.get(url, headers={"Host": request.host}, allow_redirects=False) as reply:
            body = await reply.read()
        seen["requests"] += 1
        seen["round_trips"] = max(seen["round_trips"], trip)
        return web.Response(body=body, status=reply.status, content_type=reply.content_type)

    async def trips(_: web.Request) -> web.Response:
        response = web.json_response(seen)
        seen.clear()
        return response

    app = web.Application()
    app.add_routes([web.get("/trips", trips), web.route("*", "/{path:.*}", forward)])
    app.on_cleanup.append(lambda _: session.close())
    return app


if __name__ == "__main__":
    port, origin, delay_s = sys.argv[1:]
    app = proxy(origin, float(delay_s))
    web.run_app(app, host="127.0.0.1", port=int(port), access_log=None, loop=uvloop.new_event_loop())
