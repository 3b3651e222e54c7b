"""What a concept is called and how it is coded, as a value that can be hashed and so cached."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from chartgate.clinical.drugs import UNRESOLVED, drug_code
from chartgate.clinical.rows import concepts_of, name_of
from chartgate.clinical.values import COMMON_SYSTEMS, codings_of, words_of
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
        """The first in a common system, else the first."""
        common = (pair for pair in self.codes if pair[0] in COMMON_SYSTEMS)
        return next(common, self.codes[0] if self.codes else ("", ""))

    @property
    def code(self) -> str:
        return self.coding[1]

    @property
    def name(self) -> str:
        return self.names[0] if self.names else self.code


def label_of(concept: Any) -> Label:
    """For a CodeableConcept of any shape."""
    names, codes = [concept.get("text") if type(concept) is dict else None], []
    for coding in codings_of(concept):
        if type(coding) is dict:
            names.append(coding.get("display"))
            system, code = str(coding.get("system", "")), coding.get("code")
            if type(code) is str and not system.endswith(NO_CODE_SYSTEMS):
                codes.append((system, code))
    return Label(tuple(text for name in names if type(name) is str and (text := name.strip())), tuple(codes))


def labels_of(resource: Json, medications: Sequence[Json] = ()) -> list[Label]:
    """All that says what a record is, apart from its components. There is always one: the main one, first."""
    concepts, kind = concepts_of(resource, medications), str(resource.get("resourceType"))
    labels = [label_of(concept) for concept in concepts] or [Label((), ())]
    if kind != "Observation":  # Its name is always that of its code.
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
