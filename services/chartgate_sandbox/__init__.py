"""A small FHIR R4 server with synthetic patients."""
