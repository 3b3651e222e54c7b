"""The one door to FHIR: plan, query gate, fetch, record gate, redact, page."""
