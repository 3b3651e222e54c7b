package chartgate.privacy_test

import data.chartgate.privacy

asking(kind, name, modifier, value) := {
	"privacy": "deidentified",
	"time": "2030-06-01T00:00:00Z",
	"query": {
		"interaction": "search",
		"type": kind,
		"params": [{"name": name, "modifier": modifier, "values": [value], "sent": false}],
	},
}

reasons(kind, name, value) := found if found := privacy.deny_query with input as asking(kind, name, "", value)

test_hidden_elements_are_neither_filtered_nor_sorted_by if {
	every name in ["name", "identifier", "telecom", "address", "address-city", "_tag", "_lastUpdated"] {
		reasons("Patient", name, "2024") == {"hidden_element"}
		reasons("Patient", "_sort", concat("", ["-", name])) == {"hidden_element"}
	}

	every name in ["gender", "address-state", "_id"] {
		reasons("Patient", name, "x") == set()
		reasons("Patient", "_sort", name) == set()
	}
}

test_modifiers_that_reach_hidden_text if {
	privacy.deny_query == {"hidden_element"} with input as asking("Observation", "code", "text", "x")
	privacy.deny_query == set() with input as asking("Observation", "code", "not", "x")
}

test_dates_are_years if {
	reasons("Observation", "date", "ge2024-03") == {"date_too_fine"}
	reasons("Observation", "date", "ge2024") == set()
	privacy.deny_query == set() with input as asking("Observation", "date", "missing", "true")
}

test_the_widened_date_is_not_judged if {
	sent := {"name": "date", "modifier": "", "values": ["ge2023-12-31"], "sent": true}
	call := object.union(asking("Observation", "date", "", ""), {"query": {"params": [sent]}})
	privacy.deny_query == set() with input as call
}

test_ages_over_89_are_not_told_apart if {
	reasons("Patient", "birthdate", "le1940") == {"age_over_89"}
	reasons("Patient", "birthdate", "le1941") == set()
	reasons("Condition", "onset-age", "gt93") == {"age_over_89"}
	reasons("Condition", "onset-age", "ge90") == set()
}

test_nothing_is_refused_with_full_records if {
	privacy.deny_query == set() with input as object.union(asking("Patient", "name", "", "x"), {"privacy": "full"})
}
