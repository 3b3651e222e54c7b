"""Who saw what of one patient, and when."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, TextIO

from chartgate.audit.entry import Entry
from chartgate.audit.lines import Keys
from chartgate.audit.text import visible
from chartgate.audit.verify import Progress, verified_entries

# Where a spreadsheet may begin a formula. In many locales it also splits cells at semicolons.
FORMULA_START = re.compile(r'(^|;)(?=[ "]*[=+\-@])')
WIDEST_PADDING = 48


class Access(NamedTuple):
    time: str
    caller: str
    client: str
    tool: str
    outcome: str
    released: str
    counted: str
    withheld: str
    flags: str
    request: str


def accesses(
    folder: Path, secret: bytes, patient: str, *, record: str | None = None, progress: Progress | None = None
) -> list[Access]:
    """The calls about a patient, oldest first; with `record` ("Type/id"), those that released it."""
    keys = Keys(secret)
    patient_hash = keys.digest(f"Patient/{patient}")
    record_hash = keys.digest(record) if record else None
    found = []
    for _, entry in verified_entries(folder, secret, mentioning=patient_hash, progress=progress):
        if entry.patient != patient_hash:
            # A search for patients is about nobody yet, but shows each one whom it finds.
            if patient_hash not in entry.released.get("Patient", ()):
                continue
            entry.released, entry.counted, entry.withheld = {"Patient": [patient_hash]}, {}, {}
        if not record_hash or any(record_hash in hashes for hashes in entry.released.values()):
            found.append(_access(entry))
    return sorted(found, key=lambda access: datetime.fromisoformat(access.time))


def table_lines(rows: Sequence[Access]) -> Iterator[str]:
    table = [tuple(map(str.upper, Access._fields)), *rows]
    widths = [min(max(map(len, column)), WIDEST_PADDING) for column in zip(*table, strict=True)]
    for row in table:
        yield "  ".join((cell or "-").ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def write_csv(rows: Iterable[Access], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(Access._fields)
    writer.writerows([FORMULA_START.sub(r"\1'", cell) for cell in row] for row in rows)


def _access(entry: Entry) -> Access:
    withheld = {
        f"{kind} ({reason})": count
        for kind, reasons in entry.withheld.items()
        for reason, count in reasons.items()
    }
    access = Access(
        time=entry.time,
        caller=entry.caller,
        client=entry.client,
        tool=entry.tool,
        outcome=entry.outcome,
        released=_counts({kind: len(hashes) for kind, hashes in entry.released.items()}),
        counted=_counts(entry.counted),
        withheld=_counts(withheld),
        flags=", ".join(entry.flags),
        request=entry.request,
    )
    return Access(*map(visible, access))


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {what}" for what, count in sorted(counts.items()) if count)
