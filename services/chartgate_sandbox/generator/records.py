"""What happened at a visit, written down as FHIR R4."""

from base64 import b64encode
from datetime import date, datetime, time, timedelta, timezone
from random import Random
from uuid import UUID

from chartgate.fhir.exact_json import Json, Number
from chartgate_sandbox.generator.courses import EMERGENCY, NO_KNOWN_ALLERGY, RXNORM, SNOMED, Allergy, Term
from chartgate_sandbox.generator.drugs import Drug
from chartgate_sandbox.generator.measures import MEASURES, Measure, OtherUnit, Panel
from chartgate_sandbox.generator.people import Person, clinic, clinician

LOINC = "http://loinc.org"
_HL7 = "http://terminology.hl7.org/CodeSystem/"
_UNIT_NAMES = {"[lb_av]": "lb", "[in_i]": "in"}


def concept(system: str, code: str, name: str) -> Json:
    return {"coding": [{"system": system, "code": code, "display": name}], "text": name}


def hl7_concept(system: str, code: str) -> Json:
    return {"coding": [{"system": _HL7 + system, "code": code}]}


def reference(record: Json) -> Json:
    return {"reference": f"{record['resourceType']}/{record['id']}"}


def restrict(record: Json) -> None:
    record["meta"] = {
        "security": [{"system": _HL7 + "v3-Confidentiality", "code": "R", "display": "restricted"}]
    }


def medication(drug: Drug) -> Json:
    return {
        "resourceType": "Medication",
        "id": f"medication-{drug.rxnorm}",
        "code": concept(RXNORM, drug.rxnorm, drug.name),
        "status": "active",
    }


def _quantity(value: float, unit: str, places: int) -> Json:
    return {
        "value": Number(f"{value:.{places}f}") if places else round(value),
        "unit": _UNIT_NAMES.get(unit, unit),
        "system": "http://unitsofmeasure.org",
        "code": unit,
    }


def _result(measure: Measure, value: float, other_units: bool = False) -> Json:
    """The elements that an Observation and its components have in common."""
    unit, factor, places, loinc, name = (
        measure.other if other_units and measure.other else OtherUnit(measure.unit, 1, measure.places)
    )
    result: Json = {
        "code": concept(LOINC, loinc or measure.loinc, name or measure.name),
        "valueQuantity": _quantity(value * factor, unit, places),
    }
    limits = {
        end: _quantity(limit * factor, unit, places)
        for end, limit in (("low", measure.low), ("high", measure.high))
        if limit is not None
    }
    if limits:
        # The flag goes by the numbers as printed, as a laboratory's does.
        shown = float(result["valueQuantity"]["value"])
        is_low = "low" in limits and shown < float(limits["low"]["value"])
        is_high = "high" in limits and shown > float(limits["high"]["value"])
        flag = "L" if is_low else "H" if is_high else "N"
        result["interpretation"] = [hl7_concept("v3-ObservationInterpretation", flag)]
        result["referenceRange"] = [limits]
    return result


class Visit:
    """An Encounter. Each method adds one record to `records` and returns it."""

    def __init__(self, person: Person, day: date, kind: Term, random: Random, reason: Term | None) -> None:
        self.day = day
        self.records: list[Json] = []
        self._person = person
        self._random = random
        zone = timezone(timedelta(hours=-4 if (3, 11) <= (day.month, day.day) < (11, 4) else -5))
        hour = random.randrange(23) if kind == EMERGENCY else random.randrange(8, 17)
        start = datetime.combine(day, time(hour, random.randrange(0, 30, 5)), zone)
        self._time = start.isoformat()
        self._end = (start + timedelta(minutes=random.randrange(15, 35))).isoformat()
        self.encounter = self._add("Encounter", {"status": "finished"})
        self.encounter |= {
            "class": {"system": _HL7 + "v3-ActCode", "code": "EMER" if kind == EMERGENCY else "AMB"},
            "type": [concept(SNOMED, *kind)],
            "subject": self._patient(),
            "participant": [{"individual": clinician(person.clinician)}],
            "period": {"start": self._time, "end": self._end},
            "serviceProvider": clinic(person.clinician),
        }
        if reason:
            self.encounter["reasonCode"] = [concept(SNOMED, *reason)]

    def _patient(self) -> Json:
        return {"reference": f"Patient/patient-{self._person.number}"}

    def _add(self, resource_type: str, elements: Json) -> Json:
        record_id = str(UUID(int=self._random.getrandbits(128), version=4))
        self.records.append({"resourceType": resource_type, "id": record_id, **elements})
        return self.records[-1]

    def _event(self, resource_type: str, elements: Json, link: str = "subject") -> Json:
        context = {link: self._patient(), "encounter": reference(self.encounter)}
        return self._add(resource_type, elements | context)

    def _observation(self, category: str, result: Json) -> Json:
        head = {"status": "final", "category": [hl7_concept("observation-category", category)]}
        return self._event(
            "Observation", head | result | {"effectiveDateTime": self._time, "issued": self._end}
        )

    def observation(self, measure: Measure, value: float, other_units: bool = False) -> Json:
        return self._observation(measure.category, _result(measure, value, other_units))

    def blood_pressure(self, values: dict[str, float]) -> Json:
        code = concept(LOINC, "85354-9", "Blood pressure panel with all children optional")
        components = [_result(MEASURES[name], values[name]) for name in ("systolic", "diastolic")]
        return self._observation("vital-signs", {"code": code, "component": components})

    def report(self, panel: Panel, results: list[Json]) -> Json:
        elements = {
            "status": "corrected" if any(each["status"] == "corrected" for each in results) else "final",
            "category": [hl7_concept("v2-0074", "LAB")],
            "code": concept(LOINC, panel.loinc, panel.name),
            "effectiveDateTime": self._time,
            "issued": self._end,
            "performer": [clinic(self._person.clinician)],
            "result": [reference(each) | {"display": each["code"]["text"]} for each in results],
        }
        return self._event("DiagnosticReport", elements)

    def condition(self, term: Term, onset: str, *, chronic: bool, over: date | None = None) -> Json:
        category = "problem-list-item" if chronic else "encounter-diagnosis"
        elements = {
            "clinicalStatus": hl7_concept("condition-clinical", "resolved" if over else "active"),
            "verificationStatus": hl7_concept("condition-ver-status", "confirmed"),
            "category": [hl7_concept("condition-category", category)],
            "code": concept(SNOMED, *term),
            "onsetDateTime": onset,
            **({"abatementDateTime": over.isoformat()} if over else {}),
            "recordedDate": self._time,
        }
        return self._event("Condition", elements)

    def prescription(self, drug: Drug, condition: Json, *, by_reference: bool) -> Json:
        product = medication(drug)
        elements = {
            "status": "active",
            "intent": "order",
            **(
                {"medicationReference": reference(product)}
                if by_reference
                else {"medicationCodeableConcept": product["code"]}
            ),
            "authoredOn": self._time,
            "requester": clinician(self._person.clinician),
            "reasonReference": [reference(condition)],
            "dosageInstruction": [{"text": drug.directions}],
        }
        return self._event("MedicationRequest", elements)

    def allergy(self, allergy: Allergy | None) -> Json:
        """None records that the patient was asked, and knows of none."""
        elements: Json = {
            "clinicalStatus": hl7_concept("allergyintolerance-clinical", "active"),
            "verificationStatus": hl7_concept("allergyintolerance-verification", "confirmed"),
            "code": concept(allergy.system, *allergy.term) if allergy else concept(SNOMED, *NO_KNOWN_ALLERGY),
            "recordedDate": self._time,
        }
        if allergy:
            elements |= {
                "type": "allergy",
                "category": [allergy.category],
                "criticality": "high" if allergy.severity == "severe" else "low",
                "reaction": [
                    {"manifestation": [concept(SNOMED, *allergy.reaction)], "severity": allergy.severity}
                ],
            }
        return self._event("AllergyIntolerance", elements, "patient")

    def immunization(self, vaccine: Term) -> Json:
        elements = {
            "status": "completed",
            "vaccineCode": concept("http://hl7.org/fhir/sid/cvx", *vaccine),
            "occurrenceDateTime": self._time,
            "primarySource": True,
        }
        return self._event("Immunization", elements, "patient")

    def procedure(self, term: Term) -> Json:
        period = {"start": self._time, "end": self._end}
        elements = {"status": "completed", "code": concept(SNOMED, *term), "performedPeriod": period}
        return self._event("Procedure", elements)

    def note(self, text: str) -> Json:
        attachment = {"contentType": "text/plain; charset=utf-8", "data": b64encode(text.encode()).decode()}
        categories = "http://hl7.org/fhir/us/core/CodeSystem/us-core-documentreference-category"
        elements = {
            "status": "current",
            "type": concept(LOINC, "11506-3", "Progress note"),
            "category": [concept(categories, "clinical-note", "Clinical Note")],
            "subject": self._patient(),
            "date": self._end,
            "author": [clinician(self._person.clinician)],
            "content": [{"attachment": attachment}],
            "context": {"encounter": [reference(self.encounter)]},
        }
        return self._add("DocumentReference", elements)
