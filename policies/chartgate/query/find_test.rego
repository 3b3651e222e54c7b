package chartgate.query_test

import data.chartgate.query

finding(changes) := decision if {
	criteria := {"word_lengths": [5], "birth_date": null, "identifier_length": 0}
	find := {"interaction": "find", "type": "Patient", "params": [param("name", "")], "link": null, "criteria": criteria}
	caller := {"access": "clinician", "scopes": ["user/*.rs"]}
	usual := {"caller": caller, "patient": null, "privacy": "full", "query": find}
	decision := query.decision with input as object.union(usual, changes)
}

finding_by(criteria) := finding({"query": {"criteria": object.union({"word_lengths": []}, criteria)}})

test_finding_needs_real_criteria if {
	every criteria in [
		{"word_lengths": [3]}, {"word_lengths": [2, 2]}, {"word_lengths": [2], "birth_date": "year"},
		{"birth_date": "day"}, {"identifier_length": 3},
	] {
		finding_by(criteria) == allowed
	}

	every criteria in [
		{}, {"word_lengths": [2]}, {"word_lengths": [1, 1, 2]}, {"word_lengths": [1], "birth_date": "month"},
		{"identifier_length": 2},
	] {
		finding_by(criteria) == refused("criteria_too_weak")
	}
}

test_finding_is_for_clinicians_who_may_see_names if {
	finding({"caller": {"access": "patient"}}) == refused("clinician_only")
	finding({"privacy": "deidentified"}) == refused("find_deidentified")

	# regal ignore:unresolved-reference
	finding({"privacy": "deidentified"}) == allowed with data.chartgate.site.allow_find_deidentified as true
}

test_finding_takes_nothing_else if {
	finding({"query": {"params": [param("_has", "")]}}) == refused("query_not_allowed")
	finding({"query": {"link": {"path": "Patient", "params": [param("_offset", "")]}}}) == allowed
	finding({"query": {"link": {"path": "Observation", "params": []}}}) == refused("link_refused")
}

test_finding_has_its_own_site_rule if {
	finding({}) == allowed with data.chartgate.site.deny_query as {"not_on_panel"}
	finding({}) == refused("no_finding") with data.chartgate.site.deny_find as {"no_finding"}
}
