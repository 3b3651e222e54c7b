"""The manifest file: gzipped NDJSON, a patient on each line, in the order of their ids."""

import gzip
import heapq
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path
from random import Random

import msgspec
from tqdm import tqdm

from chartgate.errors import SetupError
from chartgate_sandbox.manifest.facts import Fact, code_and_name, fact_of
from chartgate_sandbox.manifest.mentions import Mentions
from chartgate_sandbox.manifest.raw import Json, records

_RUN = 2000  # The most records that are held in memory at once, besides one bundle or one patient's facts.
_encode = msgspec.json.Encoder(order="deterministic").encode


class Patient(msgspec.Struct):
    id: str
    deceased: bool = False
    facts: list[Fact] = []
    mentions: Mentions = msgspec.field(default_factory=Mentions)


def beside(database: Path) -> Path:
    return database.with_suffix(".manifest.ndjson.gz")


def write_manifest(source: Path, path: Path) -> None:
    partial = path.with_name(f"{path.name}.writing")
    try:
        # An export keeps a patient's records in several files, so they are gathered in a temporary database.
        with closing(sqlite3.connect("")) as sql, gzip.open(partial, "wb", compresslevel=2) as out:
            spool = _Spool(sql)
            spool.fill(source)
            for patient in spool.patients():
                out.write(_encode(patient) + b"\n")
        partial.replace(path)
    except (OSError, sqlite3.OperationalError) as error:
        raise SetupError(f"Cannot write {path}: {error}.") from None
    finally:
        if partial.exists():
            partial.unlink()


def sample(path: Path, size: int, seed: int) -> list[Patient]:
    """Up to `size` patients, drawn in one pass."""
    random = Random(seed)
    try:
        with gzip.open(path) as lines:
            drawn = heapq.nsmallest(size, lines, key=lambda _: random.random())
        return [msgspec.json.decode(line, type=Patient) for line in drawn]
    except (OSError, EOFError, msgspec.DecodeError) as error:
        raise SetupError(f"{path} is no readable manifest: {error}. `chartgate seed` writes one.") from None


class _Spool:
    """Parts of charts, each under the reference that its records name their patient by."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql
        sql.executescript(
            """CREATE TABLE parts (owner TEXT, part BLOB);
            CREATE INDEX by_owner ON parts (owner);
            CREATE TABLE aliases (patient TEXT, alias TEXT, PRIMARY KEY (patient, alias));
            CREATE TABLE drugs (alias TEXT PRIMARY KEY, code TEXT, name TEXT);"""
        )

    def fill(self, source: Path) -> None:
        with tqdm(records(source), desc="Manifest", unit=" records", disable=None, leave=False) as found:
            for owner, run in groupby(self._owned(found), key=lambda each: each[0]):
                while part := list(islice(run, _RUN)):
                    self._sql.execute("INSERT INTO parts VALUES (?, ?)", (owner, _encode(_part(part))))

    def _owned(self, found: Iterable[tuple[Json, dict[str, str]]]) -> Iterator[tuple[str, Json]]:
        for record, names in found:
            if record["resourceType"] == "Patient":
                aliases = [(record["id"], alias) for alias in _aliases(record)]
                self._sql.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?)", aliases)
                yield f"Patient/{record['id']}", record
            elif record["resourceType"] == "Medication":
                code, name = code_and_name(record.get("code"))
                drugs = [(alias, code, name) for alias in _aliases(record)]
                self._sql.executemany("INSERT OR IGNORE INTO drugs VALUES (?, ?, ?)", drugs)
            else:
                link = next(
                    (record[key] for key in ("subject", "patient", "beneficiary") if key in record), 0
                )
                if type(link) is dict and (owner := link.get("reference")):
                    if (drug := record.get("medicationReference", {})).get("reference") in names:
                        drug["reference"] = names[drug["reference"]]
                    yield str(names.get(owner, owner)).partition("/_history/")[0], record

    def patients(self) -> Iterator[Patient]:
        query = "SELECT patient, part FROM aliases CROSS JOIN parts ON owner = alias ORDER BY patient"
        for patient_id, rows in groupby(self._sql.execute(query), key=lambda row: row[0]):
            patient = Patient(patient_id)
            facts: dict[tuple[str, str | int], Fact] = {}
            for _, stored in rows:
                part = msgspec.json.decode(stored, type=Patient)
                patient.deceased |= part.deceased
                patient.mentions.update(part.mentions)
                for fact in part.facts:
                    facts[fact.type, fact.id or len(facts)] = fact
            patient.facts = list(facts.values())
            for fact in patient.facts:
                lookup = "SELECT code, name FROM drugs WHERE alias = ?"
                if fact.drug and (drug := self._sql.execute(lookup, (fact.drug,)).fetchone()):
                    fact.code, fact.name = drug
                    patient.mentions.texts.update(drug)
            yield patient


def _part(run: list[tuple[str, Json]]) -> Patient:
    part = Patient("")
    for _, record in run:
        try:
            fact = fact_of(record)
        except (AttributeError, KeyError, TypeError):
            name = f"{record['resourceType']}/{record['id']}"
            raise SetupError(f"{name} has an element of a shape that FHIR R4 does not allow.") from None
        if fact:
            part.facts.append(fact)
        part.mentions.add(record)
        if record["resourceType"] == "Patient":
            part.deceased = bool(record.get("deceasedDateTime") or record.get("deceasedBoolean"))
    return part


def _aliases(record: Json) -> Iterator[str]:
    kind = record["resourceType"]
    yield f"{kind}/{record['id']}"
    yield f"urn:uuid:{record['id']}"
    for identifier in record.get("identifier", []):
        yield f"{kind}?identifier={identifier.get('system', '')}|{identifier.get('value')}"
