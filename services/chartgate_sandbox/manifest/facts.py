"""What one record says, in the few terms that questions are asked in."""

from typing import Any

from msgspec import Struct

from chartgate_sandbox.manifest.raw import Json

# The elements that date each type, in order of preference.
DATED_BY = {
    "Patient": ("birthDate",),
    "Observation": ("effectiveDateTime", "effectiveInstant", "effectivePeriod", "issued"),
    "DiagnosticReport": ("effectiveDateTime", "effectivePeriod", "issued"),
    "Condition": ("onsetDateTime", "onsetPeriod", "recordedDate"),
    "AllergyIntolerance": ("onsetDateTime", "onsetPeriod", "recordedDate"),
    "MedicationRequest": ("authoredOn",),
    "Encounter": ("period",),
}
NO_KNOWN_ALLERGY = "716186003"
_VOID = {"entered-in-error", "refuted", "cancelled"}


class Fact(Struct, omit_defaults=True):
    type: str
    id: str
    code: str = ""  # For an Encounter, its class.
    name: str = ""
    time: str = ""
    end: str = ""
    value: str = ""
    unit: str = ""
    status: str = ""
    void: bool = False
    restricted: bool = False
    drug: str = ""  # The reference to a Medication, which supplies `code` and `name`.


def fact_of(record: Json) -> Fact | None:
    kind = record["resourceType"]
    if kind not in DATED_BY:
        return None
    when = next((record[element] for element in DATED_BY[kind] if element in record), "")
    status = record.get("status") or code_and_name(record.get("clinicalStatus"))[0]
    quantity = record.get("valueQuantity", {})
    labels = {label.get("code") for label in record.get("meta", {}).get("security", [])}
    fact = Fact(
        kind,
        record["id"],
        *code_and_name(_concept(record)),
        time=when.get("start", "") if type(when) is dict else when,
        end=when.get("end", "") if type(when) is dict else "",
        value=f"{quantity.get('comparator', '')}{quantity.get('value', '')}",
        unit=quantity.get("unit") or quantity.get("code", ""),
        status=status,
        void=bool(_VOID & {status, code_and_name(record.get("verificationStatus"))[0]})
        or record.get("doNotPerform") is True,
        restricted=bool(labels & {"R", "V"}),
    )
    if not fact.name:
        fact.drug = record.get("medicationReference", {}).get("reference", "")
    return fact


def code_and_name(concept: Any) -> tuple[str, str]:
    coding = ((concept or {}).get("coding") or [{}])[0]
    return coding.get("code", ""), (concept or {}).get("text") or coding.get("display", "")


def _concept(record: Json) -> Any:
    if record["resourceType"] == "Encounter":
        return {"coding": [record.get("class", {})]}
    target = record.get("medicationReference", {}).get("reference")
    contained = (each.get("code") for each in record.get("contained", []) if f"#{each.get('id')}" == target)
    return record.get("code") or record.get("medicationCodeableConcept") or next(contained, None)
