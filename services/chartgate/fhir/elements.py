"""Reading elements of records that may have any shape: a wrong shape reads as absent."""

from collections.abc import Iterable
from typing import Any

from chartgate.fhir.exact_json import Json


def select(node: Any, path: Iterable[str]) -> list[Any]:
    """Every value at `path`, with the lists on the way flattened."""
    values = [node]
    for key in path:
        found = []
        for value in values:
            if type(value) is dict and (child := value.get(key)) is not None:
                if type(child) is list:
                    found += child
                else:
                    found.append(child)
        values = found
    return values


def texts(node: Any, *path: str) -> list[str]:
    return [value for value in select(node, path) if type(value) is str]


def objects(node: Any, *path: str) -> list[Json]:
    return [value for value in select(node, path) if type(value) is dict]
