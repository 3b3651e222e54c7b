"""A record that has passed the record gate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from chartgate.clinical.deidentify.ages import OVER_89
from chartgate.fhir.dates import span_of
from chartgate.fhir.exact_json import Json
from chartgate.fhir.sorting import SortKey

When = str | Json | None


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
    identified: Json | None = None  # Before de-identification, if there was any. It is never shown.

    def true_time(self, time_of: Callable[[Json], When]) -> When:
        """To put records in order, and for nothing else: it is finer than a de-identified record shows."""
        shown = time_of(self.resource)
        if shown and self.identified and OVER_89 not in self.removed:
            return true if span_of(true := time_of(self.identified)) else shown
        return shown

    def place(self, key: SortKey) -> Any:
        """Where it sorts. Dates keep their true order within a year."""
        shown = key.of(self.resource)
        if self.identified and shown is not None and key.definition.type == "date":
            return shown if OVER_89 in self.removed else key.of(self.identified)
        return shown
