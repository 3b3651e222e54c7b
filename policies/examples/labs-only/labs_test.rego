package chartgate.labs_test

import data.chartgate.site

test_only_lab_types_are_asked_for if {
	site.deny_query == set() with input.query as {"interaction": "search", "type": "Observation"}
	site.deny_query == set() with input.query as {"interaction": "metadata", "type": ""}
	site.deny_query == {"labs_only"} with input.query as {"interaction": "read", "type": "Condition"}
}

test_only_lab_results_are_released if {
	records := [
		{"type": "Observation", "categories": ["http://terminology.hl7.org/CodeSystem/observation-category|laboratory"]},
		{"type": "DiagnosticReport", "categories": ["http://terminology.hl7.org/CodeSystem/v2-0074|LAB"]},
		{"type": "Observation", "categories": ["http://terminology.hl7.org/CodeSystem/observation-category|survey"]},
		{"type": "Observation", "categories": []},
	]
	denials := site.deny_record with input.records as records
	{denial.index | some denial in denials} == {2, 3}
}
