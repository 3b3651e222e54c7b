"""FHIR records from Bundles, single resources and NDJSON, with references that a server can follow."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from uuid import UUID

from chartgate.errors import SetupError, did_you_mean, quoted
from chartgate.fhir.definitions import RESOURCE_TYPES
from chartgate.fhir.elements import objects
from chartgate.fhir.exact_json import Json
from chartgate.fhir.references import is_id
from chartgate.fhir.search import unescape
from chartgate_sandbox.documents import data_files, documents
from chartgate_sandbox.repeats import DIRECTORY_TYPES, digest, fingerprint

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    place: str
    full_url: str | None
    resource: Json

    @property
    def key(self) -> str:
        return f"{self.resource['resourceType']}/{self.resource['id']}"


def read_resources(*paths: Path) -> Iterator[Json]:
    """Every record in these files and folder trees, once. Raises SetupError at the first bad one."""
    files = data_files(paths)
    # An unnamed database is a temporary file, which keeps the bookkeeping out of memory.
    with closing(sqlite3.connect("", check_same_thread=False)) as scratch:
        seen, names = _Seen(scratch), _Names(scratch, files)
        foreign = []
        for file in files:
            is_fhir = False
            for entries in _entries_by_document(file):
                is_fhir = True
                resolve = names.resolver(file, entries)
                for entry in entries:
                    _rewrite_references(entry.resource, resolve)
                    if seen.is_new(entry):
                        yield entry.resource
            if not is_fhir:
                foreign.append(file)
    if len(foreign) == len(files) or set(foreign) & set(paths):
        named = next((file for file in foreign if file in paths), paths[0])
        raise SetupError(f"{named}: holds no FHIR records: nothing in it has a resourceType.")
    for file in foreign:
        log.warning("Skipped %s: nothing in it has a resourceType.", file)
    if seen.directory_repeats:
        log.warning(
            "%d organizations, practitioners or locations came again with the same id and identifiers. "
            "The first copy of each is kept.",
            seen.directory_repeats,
        )


def _entries_by_document(file: Path) -> Iterator[list[Entry]]:
    """Nothing for a file without any FHIR, such as an export's log. A mixture is a damaged file."""
    is_fhir, stray = False, None
    for place, value in documents(file):
        items = value if type(value) is list else [value]
        if not any(type(item) is dict and "resourceType" in item for item in items):
            stray = stray or place
        else:
            is_fhir = True
        if is_fhir and stray:
            raise SetupError(f"{stray}: not a FHIR resource: it has no resourceType.")
        if is_fhir:
            yield [entry for item in items for entry in _entries(item, place, None, file)]


def _entries(resource: Any, place: str, full_url: str | None, file: Path) -> Iterator[Entry]:
    kind = resource.get("resourceType") if type(resource) is dict else None
    if type(kind) is not str:
        raise SetupError(f"{place}: not a FHIR resource: it has no resourceType.")
    if kind == "Bundle":
        entries = resource.get("entry") or []
        if type(entries) is not list or any(type(entry) is not dict for entry in entries):
            raise SetupError(f"{place}: a Bundle's entry must be a list of objects.")
        for number, entry in enumerate(entries, 1):
            if "resource" in entry:
                url = entry["fullUrl"] if type(entry.get("fullUrl")) is str else None
                yield from _entries(entry["resource"], f"{place}, entry {number}", url, file)
        return
    if kind not in RESOURCE_TYPES:
        hint = did_you_mean(kind, RESOURCE_TYPES)
        raise SetupError(f"{place}: FHIR R4 has no resource type {quoted(kind)}. {hint}".strip())
    if resource.get("id") is None:
        # A server would assign one. This one is the same at each load, wherever the folder lies.
        from_url = (full_url or "").removeprefix("urn:uuid:").rpartition("/")[2]
        made = UUID(bytes=digest([file.name, place.removeprefix(str(file)), resource]))
        resource["id"] = from_url if is_id(from_url) else str(made)
    if not is_id(resource["id"]):
        raise SetupError(
            f"{place}: {kind} has the id {quoted(resource['id'])}. "
            "An id is a string of letters, digits, hyphens and dots."
        )
    yield Entry(place, full_url, resource)


def _rewrite_references(resource: Json, resolve: Callable[[str], str]) -> None:
    pending: list[Any] = [resource]
    while pending:
        node = pending.pop()
        if type(node) is dict:
            if type(reference := node.get("reference")) is str:
                node["reference"] = resolve(reference)
            pending += node.values()
        elif type(node) is list:
            pending += node


class _Seen:
    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        self.directory_repeats = 0
        scratch.execute("CREATE TABLE seen (key TEXT PRIMARY KEY, fingerprint BLOB, place TEXT)")

    def is_new(self, entry: Entry) -> bool:
        row = (entry.key, fingerprint(entry.resource), entry.place)
        if self._scratch.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", row).rowcount:
            return True
        _, first, place = self._scratch.execute("SELECT * FROM seen WHERE key = ?", (entry.key,)).fetchone()
        if first != row[1]:
            raise SetupError(
                f"{entry.place}: {entry.key} differs from the record with that id in {place}. "
                "Remove one, or give it another id."
            )
        self.directory_repeats += entry.resource["resourceType"] in DIRECTORY_TYPES
        return False


class _Names:
    """The `urn:` names and identifiers of all records. They take a pass of their own, on demand."""

    def __init__(self, scratch: sqlite3.Connection, files: list[Path]) -> None:
        self._scratch = scratch
        self._files = files
        self._gathered = False
        self._find = lru_cache(maxsize=10_000)(self._nearest)

    def resolver(self, file: Path, entries: list[Entry]) -> Callable[[str], str]:
        in_bundle = {entry.full_url: entry.key for entry in entries if entry.full_url}

        def resolve(reference: str) -> str:
            if reference in in_bundle:
                return in_bundle[reference]
            if reference.startswith("urn:") or "?identifier=" in reference:
                return self._find(unescape(unquote(reference)), file) or reference
            return reference

        return resolve

    def _nearest(self, name: str, file: Path) -> str | None:
        """Synthea gives one NPI to different people in different runs, so the nearest folder decides."""
        if not self._gathered:
            self._gather()
        here = file.resolve()
        by_nearness: dict[tuple[int, bool, bool], set[str]] = {}
        for key, index in self._scratch.execute("SELECT key, file FROM names WHERE name = ?", (name,)):
            there = self._files[index].resolve()
            nearness = (len(os.path.commonpath([here.parent, there.parent])), here.parent == there.parent)
            by_nearness.setdefault((*nearness, here == there), set()).add(key)
        keys = by_nearness[max(by_nearness)] if by_nearness else set()
        return keys.pop() if len(keys) == 1 else None

    def _gather(self) -> None:
        self._scratch.execute("CREATE TABLE names (name TEXT, key TEXT, file INTEGER)")
        self._scratch.executemany(
            "INSERT INTO names VALUES (?, ?, ?)",
            (
                (name, entry.key, index)
                for index, file in enumerate(self._files)
                for entries in _entries_by_document(file)
                for entry in entries
                for name in _names_of(entry)
            ),
        )
        self._scratch.execute("CREATE INDEX by_name ON names (name)")
        self._gathered = True


def _names_of(entry: Entry) -> Iterator[str]:
    is_urn = entry.full_url and entry.full_url.startswith("urn:")
    yield str(entry.full_url) if is_urn else f"urn:uuid:{entry.resource['id']}"
    search = f"{entry.resource['resourceType']}?identifier="
    for identifier in objects(entry.resource, "identifier"):
        if "value" in identifier:
            yield f"{search}{identifier.get('system', '')}|{identifier['value']}"
            yield f"{search}{identifier['value']}"
