"""What cursors and handles stand for, in the store."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from chartgate.chart.call import Call
from chartgate.chart.coverage import Coverage
from chartgate.chart.feed import Bookmark
from chartgate.chart.query import Query
from chartgate.chart.record import Original
from chartgate.chart.refusals import expired
from chartgate.errors import CallError
from chartgate.fhir import exact_json

CURSOR, HANDLE, _CHUNK = "c", "r", "k"
ID_LENGTH = 13
# Of ordinary records, that is under the size at which malloc stops reusing freed memory.
CHUNK_RECORDS = 100

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Chunk(NamedTuple):
    key: str
    size: int


class Position(msgspec.Struct):
    """Records `start` to `stop` of the chunks laid end to end, and then whatever the bookmark leads to.

    Chunks are written once and shared, so paging through a result never copies it.
    """

    queries: list[Query]
    coverage: Coverage
    revision: str | None = None
    chunks: list[Chunk] = []
    start: int = 0
    stop: int | None = None
    bookmark: Bookmark | None = None
    continued: bool = False
    view: dict[str, Any] = {}


_decode_position = msgspec.msgpack.Decoder(Position).decode


def pack(original: Original) -> bytes:
    return _trimmed(exact_json.dumps(original))


def unpack(packed: msgspec.Raw) -> Original:
    return Original(*exact_json.loads(packed))


def _trimmed(encoded: bytes) -> bytes:
    """A copy of the exact size. The encoder's buffer is larger, and no size cap would count that."""
    return bytes(memoryview(encoded))


class Retention:
    def __init__(self, call: Call) -> None:
        self._call = call

    async def put_chunks(self, originals: Sequence[Original | msgspec.Raw]) -> list[Chunk]:
        parts = [
            originals[start : start + CHUNK_RECORDS] for start in range(0, len(originals), CHUNK_RECORDS)
        ]
        return [Chunk(await self._put(_CHUNK, exact_json.dumps(part)), len(part)) for part in parts]

    async def get_chunk(self, chunk: Chunk) -> list[msgspec.Raw]:
        return _split(await self._get(_CHUNK, chunk.key))

    async def put_position(self, kind: str, position: Position) -> str:
        return await self._put(kind, msgspec.msgpack.encode(position))

    async def get_position(self, kind: str, key: str) -> Position:
        return _decode_position(await self._get(kind, key))

    async def _put(self, kind: str, value: bytes) -> str:
        call, key = self._call, kind + secrets.token_hex(ID_LENGTH // 2)
        if len(value) > call.settings.retention_bytes // 2:
            raise CallError(
                "retention_limit",
                "These records are larger than the gateway may hold.",
                "Ask for a smaller page_size, or ask the operator to raise retention_bytes.",
            )
        await call.store.put(call.owner, key, _trimmed(value), call.settings.retention_s)
        return key

    async def _get(self, kind: str, key: str) -> bytes:
        value = await self._call.store.get(self._call.owner, key) if key.startswith(kind) else None
        if value is None:
            raise expired()
        return value
