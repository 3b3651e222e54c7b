"""Records as they lie in the files, parsed by the standard library."""

import gzip
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from chartgate.errors import SetupError

Json = dict[str, Any]

parse = json.JSONDecoder(parse_float=Decimal).decode
_DATA_FILE = re.compile(r".*\.(json|(?P<lines>ndjson|jsonl))(\.gz)?", re.IGNORECASE)


def records(source: Path) -> Iterator[tuple[Json, dict[str, str]]]:
    """Each record, with the `Type/id` that each fullUrl of its bundle stands for."""
    for file in _files(source):
        try:
            for document in _documents(file):
                entries = list(_entries(document, ""))
                names = {url: f"{each['resourceType']}/{each['id']}" for url, each in entries if url}
                yield from ((record, names) for _, record in entries)
        except (OSError, EOFError, ValueError) as error:
            raise SetupError(f"{file}: cannot be read for the manifest: {error}.") from None


def _files(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    return [
        file
        for file in sorted(source.rglob("*"))
        if _DATA_FILE.fullmatch(file.name)
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(source).parts)
    ]


def _documents(file: Path) -> Iterator[Any]:
    name = _DATA_FILE.fullmatch(file.name)
    with (gzip.open if file.suffix.lower() == ".gz" else open)(file, "rt", encoding="utf-8-sig") as stream:
        for text in stream if name and name["lines"] else [stream.read()]:
            if text := text.lstrip("\ufeff").strip():
                yield parse(text)


def _entries(node: Any, url: str) -> Iterator[tuple[str, Json]]:
    if type(node) is list:
        for item in node:
            yield from _entries(item, "")
    elif type(node) is dict and node.get("resourceType") == "Bundle":
        for entry in node.get("entry") or []:
            yield from _entries(entry.get("resource"), entry.get("fullUrl") or "")
    elif type(node) is dict and "resourceType" in node:
        node["id"] = node.get("id") or re.split("[:/]", url)[-1]
        yield url, node
