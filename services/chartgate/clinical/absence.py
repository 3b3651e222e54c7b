"""Allergy records that name no allergy: they say that none is known, or that nobody has asked."""

import re

from chartgate.fhir.elements import texts
from chartgate.fhir.exact_json import Json

NONE_KNOWN, NONE_OF_A_KIND, NOT_ASKED = "no known allergy", "no known allergy of one kind", "not asked"

# SNOMED CT, then HL7's null flavors and absent reasons, then the International Patient Summary's codes.
_BY_CODE = {
    **dict.fromkeys(("716186003", "160244002", "no-known-allergies"), NONE_KNOWN),
    **dict.fromkeys(("409137002", "429625007", "428607008", "716184000"), NONE_OF_A_KIND),
    **dict.fromkeys(("1631000175102", "NASK", "not-asked", "no-allergy-info"), NOT_ASKED),
    **{f"no-known-{kind}-allergies": NONE_OF_A_KIND for kind in ("medication", "food", "environmental")},
}
# Whole texts only: "no known allergies except penicillin" is an allergy.
_BY_WORDS = (
    (re.compile(r"nka|no known (active )?allerg(y|ies)"), NONE_KNOWN),
    (re.compile(r"nk[dfm]a|no known \w+ allerg(y|ies)"), NONE_OF_A_KIND),
    (re.compile(r"not on file|(patient )?not asked"), NOT_ASKED),
)


def allergy_absence(allergy: Json) -> str | None:
    """One of the three statements; None for a record of an allergy."""
    for code in texts(allergy, "code", "coding", "code"):
        if code in _BY_CODE:
            return _BY_CODE[code]
    for text in texts(allergy, "code", "text") or texts(allergy, "code", "coding", "display"):
        for pattern, meaning in _BY_WORDS:
            if pattern.fullmatch(text.strip().lower()):
                return meaning
    return None


def allergy_notes(found: set[str | None]) -> list[str]:
    """What a patient's current records amount to, given `allergy_absence` of each."""
    if None in found:
        conflict = "One record says that no allergy is known, but others name allergies: heed those."
        return [conflict] * (NONE_KNOWN in found)
    if NONE_KNOWN in found:
        return ['Recorded as "no known allergy".']
    if NONE_OF_A_KIND in found:
        return ["Only the kind of allergy that is named is recorded as absent. Other kinds are unknown."]
    if NOT_ASKED in found:
        return ["Allergy status is unknown: the record says not asked, or no information."]
    return ["Allergy status is unknown: no current allergy record was found, nor one that rules them out."]
