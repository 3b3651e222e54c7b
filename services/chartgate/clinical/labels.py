"""What a concept is called and how it is coded, as a value that can be hashed and so cached."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from chartgate.clinical.drugs import UNRESOLVED, drug_code
from chartgate.clinical.rows import concepts_of, name_of
from chartgate.clinical.values import COMMON_SYSTEMS, GROUPING_CODES, codings_of, words_of
from chartgate.fhir.elements import objects
from chartgate.fhir.exact_json import Json

# Concepts that people also know a record by, besides those of its name.
_ALSO_KNOWN_BY = {
    "AllergyIntolerance": (("reaction", "substance"),),
    "Encounter": (("class",), ("serviceType",), ("reasonCode",)),
}
# A code for "unknown" or "other" is shared by things that have nothing in common.
NO_CODE_SYSTEMS = ("NullFlavor", "data-absent-reason")


class Label(NamedTuple):
    """`names` has the text, then each display. `codes` has (system, code) pairs."""

    names: tuple[str, ...]
    codes: tuple[tuple[str, str], ...]

    @property
    def coding(self) -> tuple[str, str]:
        """The first in a common system, else the first. A grouping code is the last resort."""
        for pair in self.codes:
            if pair[0] in COMMON_SYSTEMS and pair[1] not in GROUPING_CODES:
                return pair
        return self.codes[0] if self.codes else ("", "")

    @property
    def code(self) -> str:
        return self.coding[1]

    @property
    def name(self) -> str:
        return self.names[0] if self.names else self.code


def label_of(concept: Any) -> Label:
    """For a CodeableConcept of any shape."""
    parts = [concept.get("text") if type(concept) is dict else None]
    for coding in codings_of(concept):
        if type(coding) is dict:
            parts += coding.get("system", ""), coding.get("code"), coding.get("display")
    return _label(*[part if type(part) is str else "" for part in parts])


@lru_cache(maxsize=4096)
def _label(text: str, *parts: str) -> Label:
    """`parts` has each coding's system, code and display. A chart repeats few concepts many times."""
    codings = sorted(
        zip(parts[::3], parts[1::3], parts[2::3], strict=True), key=lambda c: c[1] in GROUPING_CODES
    )
    names = map(str.strip, (text, *(display for _, _, display in codings)))
    codes = ((system, code) for system, code, _ in codings if code and not system.endswith(NO_CODE_SYSTEMS))
    return Label(tuple(filter(None, names)), tuple(codes))


def labels_of(resource: Json, medications: Sequence[Json] = ()) -> list[Label]:
    """All that says what a record is, apart from its components. There is always one: the main one, first."""
    if (kind := str(resource.get("resourceType"))) == "Observation":  # Its name is always that of its code.
        return [label_of(resource.get("code"))]
    concepts = concepts_of(resource, medications)
    labels = [label_of(concept) for concept in concepts] or [Label((), ())]
    name, main = name_of(resource, medications), labels[0]
    if name and name not in (main.code, UNRESOLVED) and not (concepts and name == words_of(concepts[0])):
        labels[0] = Label((name, *main.names), main.codes)
    # A mixture's first concept is an ingredient's, whose code is not the mixture's.
    if len(medications) > 1 and not drug_code(resource, medications):
        labels[:1] = [Label(labels[0].names[:1], ()), main]
    for path in _ALSO_KNOWN_BY.get(kind, ()):
        found = objects(resource, *path)
        labels += [label_of({"coding": [each]} if "code" in each else each) for each in found]
    return labels


def component_labels(resource: Json) -> list[Label]:
    if "component" not in resource:
        return []
    return [label_of(component.get("code")) for component in objects(resource, "component")]
