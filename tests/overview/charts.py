"""Small records for the clinical tools' tests, and ways to read their results."""

from tests.harness import loinc, observation, quantity, record


def coded(code, text=None, system="http://snomed.info/sct"):
    return {"coding": [{"system": system, "code": code}], **({"text": text} if text else {})}


def stated(kind, id_, name, clinical=None, verification=None, **elements):
    states = {"clinicalStatus": clinical, "verificationStatus": verification}
    states = {key: coded(code, system="urn:state") for key, code in states.items() if code}
    return record(kind, id_, code={"text": name} if type(name) is str else name, **states, **elements)


def condition(*args, **elements):
    return stated("Condition", *args, **elements)


def allergy(*args, **elements):
    return stated("AllergyIntolerance", *args, **elements)


def drug(id_, name, status="active", kind="MedicationRequest", **elements):
    return record(kind, id_, status=status, medicationCodeableConcept={"text": name}, **elements)


def lab(id_, time, value, unit="%", comparator=None, **elements):
    amount = quantity(value, unit, **({"comparator": comparator} if comparator else {}))
    dated = {"effectiveDateTime": time} if time else {}
    return observation(id_, valueQuantity=amount, category=[coded("laboratory")], **dated, **elements)


def pressure(id_, time, systolic, diastolic):
    parts = (
        ("8480-6", "Systolic blood pressure", systolic),
        ("8462-4", "Diastolic blood pressure", diastolic),
    )
    return observation(
        id_,
        code=loinc("85354-9", "Blood pressure panel"),
        category=[coded("vital-signs")],
        effectiveDateTime=time,
        component=[{"code": loinc(c, name), "valueQuantity": quantity(v, "mmHg")} for c, name, v in parts],
    )


def table(result):
    assert "error" not in result, result
    return [dict(zip(result["columns"], row, strict=True)) for row in result["rows"]]


def notes(result):
    return " ".join(result.get("notes", ()))


def refusing(*kinds):
    return "\n".join(f'deny_query contains "closed" if input.query.type == "{kind}"' for kind in kinds)
