package chartgate.emergency_test

import data.chartgate.site

outcome(patient, claims) := [reasons, flags] if {
	caller := {"id": "ada", "access": "clinician", "claims": claims}
	call := {"caller": caller, "patient": patient, "query": {"interaction": "search"}}
	reasons := site.deny_query with input as call with data.site.panels as {"ada": ["p"]}
	flags := site.flag with input as call
}

test_the_panel_needs_no_emergency if outcome("p", {}) == [set(), set()]

test_an_emergency_opens_a_chart_and_is_flagged if {
	outcome("q", {"purpose_of_use": "ETREAT"}) == [set(), {"emergency_access"}]
	outcome("q", {"purpose_of_use": ["TREAT", "BTG"]}) == [set(), {"emergency_access"}]
}

test_nothing_else_does if {
	every claims in [{}, {"purpose_of_use": "TREAT"}, {"purpose_of_use": true}, {"purpose_of_use": null}] {
		outcome("q", claims) == [{"not_on_panel"}, set()]
	}
}
