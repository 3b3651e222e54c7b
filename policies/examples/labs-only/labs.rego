# Laboratory results, their reports and their specimens, and nothing else of the chart.
package chartgate.site

# Add "Patient" to both sets for agents that need age and sex, or that use find_patient.
_lab_types := {"Observation", "DiagnosticReport", "Specimen"}

_types_without_category := {"Specimen"}

_lab_categories := {
	"http://terminology.hl7.org/CodeSystem/observation-category|laboratory",
	"http://hl7.org/fhir/observation-category|laboratory",
	"http://terminology.hl7.org/CodeSystem/v2-0074|LAB",
	"http://hl7.org/fhir/v2/0074|LAB",
}

deny_query contains "labs_only" if {
	not input.query.type in _lab_types
	not input.query.interaction in {"metadata", "expand"}
}

# A record must show that it is a lab result, so one without a category is withheld.
deny_record contains {"index": i, "reason": "labs_only"} if {
	some i, record in input.records
	not _is_lab(record)
}

hide_tool contains name if some name in {"get_allergies", "get_conditions", "get_encounters", "get_medications"}

_is_lab(record) if record.type in _types_without_category

_is_lab(record) if {
	record.type in _lab_types
	some category in record.categories
	category in _lab_categories
}
