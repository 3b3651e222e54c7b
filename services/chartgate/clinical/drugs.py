"""A drug's name, wherever the server keeps it.

`medications` is the Medication that a record refers to, then the Medications of its ingredients.
"""

import re
from collections.abc import Sequence
from typing import Any

from chartgate.clinical.values import code_of, join, words_of
from chartgate.fhir.elements import objects, texts
from chartgate.fhir.exact_json import Json

UNRESOLVED = "unresolved"
_WORD = re.compile(r"\b[^\W\d_]{4,}\b")


def drug_name(resource: Json, medications: Sequence[Json]) -> str:
    medication, ingredients = _split(resource, medications)
    concept, reference = resource.get("medicationCodeableConcept"), resource.get("medicationReference")
    return (
        words_of(concept)
        or words_of(medication.get("code"))
        or _ingredient_names(medication, ingredients)
        or _name_beside_code(medication, reference)
        or code_of(concept)
        or code_of(medication.get("code"))
        or UNRESOLVED
    )


def drug_code(resource: Json, medications: Sequence[Json]) -> str:
    """The drug's own code. An ingredient's would pass a mixture off as one of its parts."""
    medication, _ = _split(resource, medications)
    return code_of(resource.get("medicationCodeableConcept")) or code_of(medication.get("code"))


def drug_concepts(resource: Json, medications: Sequence[Json]) -> list[Json]:
    """The drug's concepts and its ingredients', and as concepts the names that none of them holds."""
    medication, ingredients = _split(resource, medications)
    concepts = objects(resource, "medicationCodeableConcept")
    for each in (medication, *ingredients):
        concepts += objects(each, "code") + objects(each, "ingredient", "itemCodeableConcept")
    for name in (drug_name(resource, medications), *(_name_beside_code(each, None) for each in ingredients)):
        if name not in ("", UNRESOLVED, *map(words_of, concepts), *map(code_of, concepts)):
            concepts.append({"text": name})
    return concepts


def _split(resource: Json, medications: Sequence[Json]) -> tuple[Json, Sequence[Json]]:
    if resource.get("resourceType") == "Medication":
        return resource, medications
    return (medications[0], medications[1:]) if medications else ({}, ())


def _ingredient_names(medication: Json, resolved: Sequence[Json]) -> str:
    by_id = {id_: each for each in resolved for id_ in texts(each, "id")}
    names = []
    for ingredient in objects(medication, "ingredient"):
        reference = ingredient.get("itemReference")
        steps = re.split("[/#:]", join("", texts(reference, "reference")).partition("/_history/")[0])
        item = by_id.get(steps[-1], {})
        concept = ingredient.get("itemCodeableConcept") or item.get("code")
        names.append((words_of(concept) or _name_beside_code(item, reference), code_of(concept)))
    if not any(name for name, _ in names):
        return ""
    return " + ".join(name or code or UNRESOLVED for name, code in names)


def _name_beside_code(medication: Json, reference: Any) -> str:
    """A name held in an identifier, as MIMIC does, or in the reference to the Medication."""
    identifiers = objects(medication, "identifier") + objects(reference, "identifier")
    named = [each for each in identifiers if join("", texts(each, "system")).lower().endswith("name")]
    candidates = [value for each in named for value in texts(each, "value")] + texts(reference, "display")
    candidates += [value for each in identifiers for value in texts(each, "value") if _is_words(value)]
    return next(filter(None, map(str.strip, candidates)), "")


def _is_words(identifier: str) -> bool:
    """Whether an identifier reads as a name. A UUID or an order number does not."""
    return bool(_WORD.search(identifier)) and (identifier.isalpha() or " " in identifier)
