"""The database that `chartgate sandbox` serves, and what it says about it."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from chartgate.errors import SetupError
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json, loads
from chartgate_sandbox.database import Database
from chartgate_sandbox.documents import data_files
from chartgate_sandbox.files import read_resources
from chartgate_sandbox.generator import generate
from chartgate_sandbox.repeats import digest

DEFAULT_PATIENTS = 5
_PATIENTS_SHOWN = 5


def open_or_load(data: Sequence[Path], kept: Path | None) -> Database:
    source = _state_of(data)
    if kept and kept.exists():
        database = Database.open(kept)
        if data and database.source != source:
            database.close()
            raise SetupError(
                f"{kept} was loaded from other files, or they have changed since. "
                "Delete it to load them, or leave out --data to serve it as it is."
            )
        return database
    resources = read_resources(*data) if data else generate(DEFAULT_PATIENTS)
    with tqdm(resources, desc="Loading", unit=" records", disable=None, leave=False, delay=0.5) as progress:
        return Database.create(progress, kept, source=source)


def _state_of(data: Sequence[Path]) -> str:
    found = {str(file.resolve()): file.stat() for file in data_files(data) if file.exists()}
    return digest({name: (stat.st_size, stat.st_mtime_ns) for name, stat in found.items()}).hex()


def contents(database: Database) -> str:
    """How much there is, and the first few patients."""
    patients = database.positions("Patient")
    lines = [f"Patients: {len(patients):,}. Records: {sum(database.counts().values()):,}."]
    lines += [f"  {key}  {_name(loads(json))}" for key, json in database.at(patients[:_PATIENTS_SHOWN])]
    if len(patients) > _PATIENTS_SHOWN:
        lines.append(f"  and {len(patients) - _PATIENTS_SHOWN:,} more")
    return "\n".join(lines)


def _name(patient: Json) -> str:
    name = next(iter(objects(patient, "name")), {})
    written = " ".join(texts(name, "given") + texts(name, "family") or texts(name, "text"))
    # A record's control characters must not reach the terminal.
    return "".join(filter(str.isprintable, written))
