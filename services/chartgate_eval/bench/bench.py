"""What every section is given."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import click

from chartgate_eval.bench.records import Records


class BenchFailure(Exception):
    """A process or a reply was not as it must be, so a figure would mean nothing."""


@dataclass(frozen=True)
class Bench:
    folder: Path
    records: Records
    match: str
    seconds: float
    runs: int
    scale: float
    with_peer: bool

    def begins(self, row: str) -> bool:
        """Whether this row is to be measured. If so, its name is shown as progress."""
        wanted = self.match.lower() in row.lower()
        if wanted:
            click.echo(f"  {row}", err=True)
        return wanted

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))
