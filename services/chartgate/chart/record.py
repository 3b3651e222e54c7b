"""A record that has passed the record gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from chartgate.fhir.exact_json import Json


class Original(NamedTuple):
    """All that the gate needs to rule on a record again without the server. It is never shown."""

    resource: Any  # Json, or the same already serialized.
    medications: dict[str, Json]
    via: Any = None  # The Original of the record by way of which this one was read.


@dataclass(slots=True)
class Record:
    """`resource` and `medications` are redacted; `removed` lists the paths that went, by cause."""

    resource: Json
    medications: Sequence[Json]
    modifiers: Sequence[str]
    removed: dict[str, list[str]]
    original: Original
    unresolved_medication: bool = False
    fetched: Json | None = None  # Before redaction, for reading its attachments.
