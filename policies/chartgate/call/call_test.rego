package chartgate.call_test

import data.chartgate.call

own := {"caller": {"access": "patient", "scopes": ["patient/*.rs"]}}

none := {"hidden_tools": set(), "tools_out_of_scope": set(), "deidentify": false, "flags": set(), "removals": set()}

test_no_terms_are_shipped if {
	call.decision == none with input as own
}

test_site_sets_terms if {
	call.decision == object.union(none, {"deidentify": true, "hidden_tools": {"fhir_read"}}) with input as own
		with data.chartgate.site.deidentify as true
		with data.chartgate.site.hide_tool as {"fhir_read", null}
}
