"""Two charts of the same shape: the patient's, and a stranger's that is full of markers."""

import base64
from typing import NamedTuple

from tests.harness import loinc, record, ref
from tests.isolation import oracle

CATEGORIES = "http://terminology.hl7.org/CodeSystem/observation-category"
MRN = {"coding": [{"system": "http://terminology.hl7.org/CodeSystem/v2-0203", "code": "MR"}]}


class Person(NamedTuple):
    patient: str
    prefix: str
    word: str
    number: int
    year: str

    def id(self, kind):
        return self.patient if kind == "Patient" else f"{self.prefix}-{kind}"

    def ref(self, kind):
        return ref(f"{kind}/{self.id(kind)}")


OWN = Person("p", "own", "ownword", 4242, "2024")
STRANGER = Person(oracle.STRANGER, oracle.ID, oracle.WORD, oracle.NUMBER, oracle.YEAR)


def concept(system, code):
    return {"coding": [{"system": system, "code": code}]}


def clinical(who, suffix="", code="4548-4", day="03-15", category="laboratory"):
    """One record of each type that the clinical tools read."""
    name, time = loinc(code, f"Glucose {who.word}"), f"{who.year}-{day}T10:00:00Z"
    visit = {"encounter": who.ref("Encounter")}
    active = concept("http://terminology.hl7.org/CodeSystem/condition-clinical", "active")
    note = {"contentType": "text/plain", "data": base64.b64encode(who.word.encode()).decode()}
    drug = f"{who.id('Medication')}{suffix}"
    elements = {
        "Observation": {
            "status": "final", "code": name, "effectiveDateTime": time, **visit,
            "category": [concept(CATEGORIES, category)], "performer": [who.ref("Practitioner")],
            "valueQuantity": {"value": who.number, "unit": "mg/dL"},
        },
        "Condition": {"clinicalStatus": active, "code": name, "onsetDateTime": time, **visit},
        "AllergyIntolerance": {"clinicalStatus": active, "code": name, "recordedDate": time},
        "Encounter": {"status": "finished", "type": [name], "period": {"start": time, "end": time}},
        "Immunization": {"status": "completed", "vaccineCode": name, "occurrenceDateTime": time},
        "MedicationRequest": {
            "status": "active", "intent": "order", "authoredOn": time,
            "medicationReference": ref(f"Medication/{drug}"),
        },
        "MedicationStatement": {"status": "active", "medicationCodeableConcept": name, "dateAsserted": time},
        "DiagnosticReport": {"status": "final", "code": name, "effectiveDateTime": time, "presentedForm": [note]},
        "DocumentReference": {"status": "current", "type": name, "date": time, "content": [{"attachment": note}]},
    }  # fmt: skip
    records = [record(kind, who.id(kind) + suffix, who.patient, **rest) for kind, rest in elements.items()]
    return [*records, {"resourceType": "Medication", "id": drug, "code": name}]


def people(who):
    names = {"name": [{"family": "Shared", "given": [who.word]}]}
    facts = {"birthDate": f"{who.year}-01-02", "identifier": [{"type": MRN, "value": f"mrn-{who.prefix}"}]}
    return [
        {"resourceType": "Patient", "id": who.patient, **names, **facts},
        {"resourceType": "Practitioner", "id": who.id("Practitioner"), **names},
    ]


def both_charts():
    return [
        resource
        for who in (STRANGER, OWN)
        for resource in (*people(who), *clinical(who), *clinical(who, "-2", day="02-01"))
    ]
