"""Large results go past the SDK, which would validate and copy each four times.

The SDK is given a marker, and the result's bytes take the marker's place in what it writes.
"""

import re
import secrets
from itertools import count

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chartgate.fhir.exact_json import Json
from chartgate.server.pipeline import Reply

# A reply whose call was cancelled at the last moment is never collected. It looks just like one that
# waits for a slow reader, so none is dropped: past this many, replies take the SDK's own way.
MOST_UNCOLLECTED = 1024
SCOPE_KEY = "chartgate.splicer"

# A client's own text comes back in ids and errors, so markers must not be guessable.
_PREFIX = secrets.token_hex(16)
_MARKER = re.compile(rb'\{"(%b\d+)":0\}|"(%b\d+)"' % (_PREFIX.encode(), _PREFIX.encode()))


class Splicer:
    def __init__(self) -> None:
        self._waiting: dict[bytes, Reply] = {}
        self._numbers = count()

    def stand_ins(self, reply: Reply) -> tuple[str, Json]:
        """What to give the SDK as the text block and as `structuredContent`."""
        if len(self._waiting) >= MOST_UNCOLLECTED:
            return reply.text.decode(), reply.body
        marker = f"{_PREFIX}{next(self._numbers)}"
        self._waiting[marker.encode()] = reply
        return marker, {marker: 0}

    def fill(self, message: bytes) -> bytes:
        if not (found := _MARKER.search(message)):
            return message
        reply = self._waiting.pop(found[1] or found[2])
        return _MARKER.sub(
            lambda place: orjson.dumps(reply.body if place[1] else reply.text.decode()), message
        )


def splicing(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        splicer = scope[SCOPE_KEY] = Splicer()

        async def send_filled(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [pair for pair in message["headers"] if pair[0] != b"content-length"]
            else:
                message["body"] = splicer.fill(message.get("body", b""))
            await send(message)

        await app(scope, receive, send_filled)

    return wrapped
