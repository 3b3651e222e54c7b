"""A cohort's raw files, and the sandbox database made from them."""

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from chartgate.errors import SetupError
from chartgate.fhir.exact_json import Json, dumps
from chartgate_sandbox.database import Database
from chartgate_sandbox.files import read_resources
from chartgate_sandbox.generator import generate


class Cohort:
    """`files` is complete once `records` has been read to its end."""

    def __init__(self, files: Path, records: Iterable[Json] | None = None, size: int | None = None) -> None:
        self.files = files
        self.records = read_resources(files) if records is None else records
        self._size = size

    @classmethod
    def generated(cls, patients: int, seed: int, folder: Path) -> "Cohort":
        file = folder / "cohort.ndjson.gz"
        return cls(file, _saving(generate(patients, seed), file), patients)

    def load(self, path: Path | None = None) -> Database:
        return Database.create(self._with_progress(), path)

    def _with_progress(self) -> Iterator[Json]:
        with tqdm(total=self._size, desc="Loading", unit=" patients", disable=None, leave=False) as bar:
            for record in self.records:
                if record["resourceType"] == "Patient":
                    bar.update()
                yield record


def _saving(records: Iterable[Json], file: Path) -> Iterator[Json]:
    try:
        with gzip.open(file, "wb", compresslevel=1) as out:
            for record in records:
                out.write(dumps(record) + b"\n")
                yield record
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}.") from None
