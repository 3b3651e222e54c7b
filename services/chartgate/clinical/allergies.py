"""What a patient's current allergy records amount to, whichever of them were asked for."""

from chartgate.clinical.absence import allergy_absence, allergy_notes
from chartgate.clinical.labels import labels_of
from chartgate.clinical.lifecycle import CURRENT, standing
from chartgate.fhir.exact_json import Json

MOST_NAMED = 20
_LONGEST_NAME = 40


class Allergies:
    def __init__(self, now: str) -> None:
        self._now = now
        self._absences: set[str | None] = set()
        self._names: set[str] = set()

    def add(self, resource: Json) -> bool:
        """Whether it is a current allergy, and so one that `notes` may name."""
        if standing(resource, self._now) != CURRENT:
            return False
        self._absences.add(absence := allergy_absence(resource))
        if not absence:
            self._names.add(labels_of(resource)[0].name[:_LONGEST_NAME] or "(unnamed)")
        return not absence

    def notes(self, *, found: bool) -> list[str]:
        """A filter knows little of related drugs, so one that finds nothing leaves the reader to judge."""
        notes = allergy_notes(self._absences)
        if self._names and not found:
            names = sorted(self._names)
            more = f"; and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
            notes.append(f"Current allergies, which may be related: {'; '.join(names[:MOST_NAMED])}{more}.")
        return notes
