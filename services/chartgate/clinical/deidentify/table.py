"""What survives de-identification. Whatever is not listed here is left out."""

from chartgate.fhir.definitions import Element, elements

# Types that a rule of walker.py rewrites or checks. Not listed, and so gone wherever they occur: string,
# markdown, id, uri, url, canonical, oid, uuid, time, base64Binary and xhtml.
RULES = {
    "boolean": "boolean",
    **dict.fromkeys(("integer", "positiveInt", "unsignedInt", "decimal"), "number"),
    **dict.fromkeys(("date", "dateTime", "instant"), "year"),
    **dict.fromkeys(("Quantity", "Count", "Distance", "Duration"), "quantity"),
    "Age": "age",
    "code": "fixed_code",
    "Coding": "coding",
    "CodeableConcept": "concept",
    "Reference": "reference",
    "Resource": "contained",
}

# Datatypes that keep some elements. Not listed, and so gone whole: HumanName, Identifier, ContactPoint,
# Annotation, Narrative, Signature, SampledData, Extension and the metadata types.
DATATYPES = {
    "Address": "use state country",  # No text, line, city, district or postalCode.
    "Attachment": "contentType",  # No data, url, title or hash.
    "Dosage": "modifierExtension sequence additionalInstruction timing asNeeded site route method doseAndRate "
    "maxDosePerPeriod maxDosePerAdministration maxDosePerLifetime",  # No text or patientInstruction.
    "Meta": "security",  # No tags, source, profiles, version or time of change.
    "Money": "value currency",
    "Period": "start end",
    "Range": "low high",
    "Ratio": "numerator denominator",
    "Timing": "modifierExtension event repeat code",
}

# A resource and its backbone elements keep each element whose type survives, with these exceptions.
# A name alone stands for that element wherever it occurs.
EXCEPTIONS = {
    "Encounter.length": None,  # With one known day, it gives another.
    "Location.position": None,
    "Location.hoursOfOperation": None,  # These would tell which place it is.
    "PractitionerRole.availableTime": None,
    "PractitionerRole.notAvailable": None,
    "Patient.contact": None,
    "Address.state": "state",
    "Address.country": "country",
    "Attachment.contentType": "media_type",
    "Money.currency": "currency",
    "Timing.repeat.timeOfDay": "time_of_day",  # A schedule, not an event.
    "language": None,  # A record's own. Those that people speak are listed below.
    "Patient.communication.language": "concept",
    "RelatedPerson.communication.language": "concept",
    # These change a record's meaning, so their presence shows, though not what they say.
    "modifierExtension": "modifier",
    "implicitRules": "hidden_uri",
    **dict.fromkeys(
        ("onsetRange", "abatementRange", "performedRange", "ageRange", "deceasedRange", "whenRange"),
        "age_range",
    ),
}
STRUCTURE = "structure"


def rule_for(structure: str, element: Element) -> str | None:
    """The rule that makes an element's new value, or None if it does not survive."""
    if structure in DATATYPES and element.base not in DATATYPES[structure].split():
        return None
    for name in (f"{structure}.{element.name}", element.name):
        if name in EXCEPTIONS:
            return EXCEPTIONS[name]
    is_backbone = "." in element.type and bool(elements(element.type))
    return STRUCTURE if is_backbone or element.type in DATATYPES else RULES.get(element.type)
