package chartgate.capabilities_test

import data.chartgate.capabilities

own_caller := {"access": "patient", "patient": "p", "scopes": ["patient/*.rs"]}

call := {"caller": own_caller, "patient": "p"}

test_lists_what_the_gate_allows if {
	params := capabilities.decision.params with input as call
	params.Observation.code == "token"
	not params.Binary
}

test_leaves_out_what_the_site_refuses if {
	capabilities.decision.params == {} with input as call with data.chartgate.site.deny_query as {"closed"}
}

test_reading_and_searching_are_apart if {
	scopes := ["patient/Observation.s", "patient/Patient.r", "patient/Medication.r"]
	decision := capabilities.decision with input as call with input.caller.scopes as scopes
	object.keys(decision.params) == {"Observation"}
	decision.readable_types == {"Patient", "Medication"}
}
