"""Records in SQLite, as the JSON bytes that go out. A database is filled once and only read after that."""

import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from chartgate.errors import SetupError
from chartgate.fhir.definitions import PATIENT_LINKS
from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json, dumps, loads
from chartgate.fhir.references import ServerBase
from chartgate_sandbox.repeats import fingerprint

_FORMAT = 0x43470001  # "CG", then the version of the schema.
_SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -131072;
    CREATE TABLE records (position INTEGER PRIMARY KEY, type TEXT, id TEXT, json BLOB);
    CREATE UNIQUE INDEX by_id ON records (type, id);
    CREATE TABLE subjects (
        type TEXT, subject TEXT, position INTEGER, PRIMARY KEY (type, subject, position)
    ) WITHOUT ROWID;
    CREATE TABLE about (source TEXT);
"""
_RELATIVE = ServerBase()


class Among(NamedTuple):
    """The records whose `column` (id, or subject as `Type/id`) has one of these values."""

    column: str
    values: frozenset[str]


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    @classmethod
    def create(cls, resources: Iterable[Json], path: Path | None = None, *, source: str = "") -> "Database":
        """Load into a temporary file, or into `path`, which appears only once the load is complete."""
        if path is None:
            return cls(_filled("", resources, source))
        if path.exists():
            raise SetupError(f"{path} exists already. Delete it, or name another file.")
        partial = path.with_name(f"{path.name}.loading")
        try:
            partial.unlink(missing_ok=True)
            _filled(str(partial), resources, source).close()
            partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)
        return cls.open(path)

    @classmethod
    def open(cls, path: Path) -> "Database":
        try:
            # Immutable spares a file lock for each record read.
            connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)
            (found,) = connection.execute("PRAGMA application_id").fetchone()
        except sqlite3.Error as error:
            raise SetupError(f"{path} cannot be opened as a sandbox database: {error}.") from None
        if found != _FORMAT:
            connection.close()
            raise SetupError(f"{path} is not a sandbox database of this version. Name another file.")
        return cls(connection)

    def close(self) -> None:
        self._sql.close()

    @property
    def source(self) -> str:
        """Whatever the creator noted about where the records came from."""
        return str(self._sql.execute("SELECT source FROM about").fetchone()[0])

    def counts(self) -> dict[str, int]:
        return dict(self._sql.execute("SELECT type, count(*) FROM records GROUP BY type"))

    def read(self, resource_type: str, resource_id: str) -> bytes | None:
        return _read(self._sql, resource_type, resource_id)

    def positions(self, resource_type: str, among: Among | None = None) -> Sequence[int]:
        """Where the records lie, in the order of loading. Only an index is read."""
        table = "subjects" if among and among.column == "subject" else "records"
        query, arguments = f"SELECT position FROM {table} WHERE type = ?", [resource_type]
        if among:
            query += f" AND {among.column} IN (SELECT value FROM json_each(?))"
            arguments.append(dumps(list(among.values)).decode())
        # The plus signs keep SQLite from scanning the whole table to get that order for free.
        rows = self._sql.execute(f"{query} GROUP BY +position ORDER BY +position", arguments)
        return array("q", (position for (position,) in rows))

    def at(self, positions: Iterable[int]) -> Iterator[tuple[str, bytes]]:
        """The id and the JSON of each."""
        for position in positions:
            yield self._sql.execute("SELECT id, json FROM records WHERE position = ?", (position,)).fetchone()


def _read(sql: sqlite3.Connection, resource_type: str, resource_id: str) -> bytes | None:
    query = "SELECT json FROM records WHERE type = ? AND id = ?"
    row = sql.execute(query, (resource_type, resource_id)).fetchone()
    return row[0] if row else None


def _filled(filename: str, resources: Iterable[Json], source: str) -> sqlite3.Connection:
    try:
        sql = sqlite3.connect(filename)
        try:
            sql.executescript(_SCHEMA)
            sql.execute("INSERT INTO about VALUES (?)", (source,))
            for resource in resources:
                _insert(sql, resource)
            sql.execute(f"PRAGMA application_id = {_FORMAT}")
            sql.commit()
        except BaseException:
            sql.close()
            raise
    except sqlite3.OperationalError as error:
        raise SetupError(f"Cannot write {filename or 'a temporary database'}: {error}.") from None
    return sql


def _insert(sql: sqlite3.Connection, resource: Json) -> None:
    kind, resource_id = resource.get("resourceType"), resource.get("id")
    if not (kind and resource_id):
        raise SetupError("Every record needs a resourceType and an id.")
    row = (kind, resource_id, dumps(resource))
    added = sql.execute("INSERT OR IGNORE INTO records VALUES (NULL, ?, ?, ?)", row)
    if not added.rowcount:
        first = _read(sql, kind, resource_id)
        if first is None or fingerprint(loads(first)) != fingerprint(resource):
            raise SetupError(f"Two different records are both {kind}/{resource_id}. Give one another id.")
    elif link := PATIENT_LINKS.get(kind):
        for subject in filter(None, map(_RELATIVE.local, texts(resource, link.element, "reference"))):
            sql.execute("INSERT OR IGNORE INTO subjects VALUES (?, ?, ?)", (kind, subject, added.lastrowid))
