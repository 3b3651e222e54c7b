"""A record that is too large for the budget, as a list of parts that each fit."""

from collections.abc import Iterator
from typing import Any

from chartgate.fhir.exact_json import Json
from chartgate.tools.budget import ENVELOPE_BYTES, wire_size

# Left for coverage, the record's id and its modifiers.
RESERVED_BYTES = 2200


def parts_of(resource: Json, max_bytes: int) -> Iterator[list[Any]]:
    """[field, bytes] for each part, in order. Together they make up the record."""
    for key, value in resource.items():
        if key not in ("resourceType", "id"):
            yield from _parts(value, key, max_bytes - RESERVED_BYTES)


def _parts(value: Any, path: str, room: int) -> Iterator[list[Any]]:
    if (size := _size(value)) <= room or type(value) not in (dict, list, str):
        yield [path, size]
    elif type(value) is dict:
        for key, child in value.items():
            yield from _parts(child, f"{path}.{key}", room)
    elif type(value) is list:
        yield from _list_parts(value, path, room)
    else:
        yield from _text_parts(value, path, room)


def _list_parts(items: list[Any], path: str, room: int) -> Iterator[list[Any]]:
    start = total = 0
    for index, item in enumerate(items):
        size = _size(item)
        if total and total + size > room:
            yield [f"{path}[{start}:{index}]", total]
            start, total = index, 0
        if size > room and type(item) is dict:
            yield from _parts(item, f"{path}[{index}]", room)
            start = index + 1
        else:
            total += size
    if total:
        yield [f"{path}[{start}:{len(items)}]", total]


def _text_parts(text: str, path: str, room: int) -> Iterator[list[Any]]:
    start = 0
    while start < len(text):
        length = room // 2
        while (size := _size(text[start : start + length])) > room:
            length = length * 3 // 4
        yield [f"{path}[{start}:{min(start + length, len(text))}]", size]
        start += length


def _size(value: Any) -> int:
    return wire_size({"": value}) - ENVELOPE_BYTES
