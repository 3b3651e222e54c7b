"""A progress note, made from the visit's own records so that it never contradicts them."""

from chartgate.fhir.exact_json import Json
from chartgate_sandbox.generator.drugs import DRUGS
from chartgate_sandbox.generator.people import Person
from chartgate_sandbox.generator.records import Visit

_DRUG_NAMES = {f"Medication/medication-{drug.rxnorm}": drug.name for drug in DRUGS.values()}


def progress_note(person: Person, visit: Visit, problems: list[Json]) -> str:
    # The note carries no label, so it must not repeat what a restricted record says.
    records = [
        each for each in visit.records if "meta" not in each and each.get("status") != "entered-in-error"
    ]

    def of(resource_type: str) -> list[Json]:
        return [record for record in records if record["resourceType"] == resource_type]

    sections = {
        "Findings": [_finding(part) for each in of("Observation") for part in each.get("component", [each])],
        "Assessment": [problem["code"]["text"] for problem in problems if "meta" not in problem],
        "Allergies": list(person.allergies),
        "Plan": [_order(request) for request in of("MedicationRequest")] or ["Continue present care"],
    }
    who = f"{person.given} {person.family}, {int(person.age(visit.day))}-year-old {person.gender}"
    lines = [f"{visit.day}: {visit.encounter['type'][0]['text']}", who]
    for heading, items in sections.items():
        if items:
            lines += ["", f"# {heading}", *(f"- {item}" for item in dict.fromkeys(items))]
    return "\n".join(lines) + "\n"


def _finding(result: Json) -> str:
    return f"{result['code']['text']}: {result['valueQuantity']['value']} {result['valueQuantity']['unit']}"


def _order(request: Json) -> str:
    if "medicationReference" in request:
        name = _DRUG_NAMES[request["medicationReference"]["reference"]]
    else:
        name = request["medicationCodeableConcept"]["text"]
    return f"{name}: {request['dosageInstruction'][0]['text']}"
