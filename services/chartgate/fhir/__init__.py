"""Pure FHIR R4: exact JSON, references, dates, search grammar, definitions."""
