"""The size of a result as it goes over the wire: its text block and its structured copy together."""

import json
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import orjson

from chartgate.fhir import exact_json
from chartgate.fhir.exact_json import Json

# What the SDK puts around the two copies, with room to spare.
ENVELOPE_BYTES = 300


def wire_size(body: Json, text: bytes | None = None) -> int:
    block = (text or exact_json.dumps(body)).decode()
    quoted = len(orjson.dumps(block))
    # Over HTTP, the SDK writes each character past ASCII as an escape.
    escapes = 0 if block.isascii() else len(json.dumps(block)) - quoted
    return quoted + len(orjson.dumps(body)) + 2 * escapes + ENVELOPE_BYTES


@dataclass(frozen=True)
class Budget:
    max_bytes: int
    max_text_bytes: int | None = None  # A further limit, on the text block alone.

    def fits(self, body: Json, text: bytes | None = None) -> bool:
        text = text or exact_json.dumps(body)
        if len(text) > (self.max_text_bytes or self.max_bytes):
            return False
        # Neither copy can be more than three times the text.
        return 6 * len(text) + ENVELOPE_BYTES <= self.max_bytes or wire_size(body, text) <= self.max_bytes

    def shortened(self, notes: Sequence[str]) -> list[str]:
        """Notes that quote records, cut so that together they leave most of the room to the rest."""
        share, longest = Budget(self.max_bytes * 2 // 5), max(map(len, notes), default=0)

        def cut(length: int) -> list[str]:
            return [
                note if len(note) <= length else note[:length].rpartition(" ")[0] + " …" for note in notes
            ]

        return cut(share.most(longest, lambda length: {"notes": cut(length)}))

    def most(self, count: int, build: Callable[[int], Json]) -> int:
        """The largest number of items, up to `count`, for which the result fits; 0 if none does."""
        if self.fits(build(count)):
            return count
        # Doubling keeps the cost in step with what fits, however large the rest is.
        too_many = 1
        while too_many < count and self.fits(build(too_many)):
            too_many *= 2
        sizes = range(too_many // 2 + 1, min(too_many, count))
        return too_many // 2 + bisect_left(sizes, True, key=lambda size: not self.fits(build(size)))
