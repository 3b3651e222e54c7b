package chartgate.query_test

import data.chartgate.query

own_caller := {"access": "patient", "patient": "p", "scopes": ["patient/*.rs"]}

param(name, value) := {"name": name, "modifier": "", "values": [value], "patients": [], "sent": true}

naming(name, id) := object.union(param(name, id), {"patients": [concat("/", ["Patient", id])]})

modified(name, modifier) := object.union(param(name, "x"), {"modifier": modifier})

own := naming("patient", "p")

allowed := {"allow": true, "reason": "allowed"}

refused(reason) := {"allow": false, "reason": reason}

refused_param(reason, name) := {"allow": false, "reason": reason, "param": name}

decide(changes) := decision if {
	usual := {"interaction": "search", "type": "Observation", "params": [own], "via": null, "link": null}
	call := {"caller": own_caller, "patient": "p", "query": object.union(usual, changes)}
	decision := query.decision with input as call
}

with_param(extra) := decide({"params": [own, extra]})

with_link(path, params) := decide({"link": {"path": path, "params": params}})

test_missing_input_is_refused if {
	query.decision == refused("patient_not_allowed") with input as {}
}

test_metadata_needs_no_patient if {
	query.decision == allowed with input as {"query": {"interaction": "metadata"}}
}

test_search_must_be_bound_to_the_patient if {
	decide({}) == allowed
	decide({"params": []}) == refused("query_not_allowed")
	decide({"params": [object.union(own, {"sent": false})]}) == refused("query_not_allowed")
	decide({"params": [object.union(own, {"values": ["p", "Group/1"]})]}) == refused("query_not_allowed")
	decide({"params": [object.union(own, {"modifier": "missing"})]}) == refused("query_not_allowed")
	decide({"params": [naming("performer", "p")]}) == refused("query_not_allowed")
	decide({"params": [naming("patient", "q")]}) == refused_param("other_patient", "patient")
}

test_no_parameter_names_another_patient if {
	with_param(naming("performer", "p")) == allowed
	with_param(naming("performer", "q")) == refused_param("other_patient", "performer")
}

test_parameters_are_listed if {
	with_param(param("code", "x")) == allowed
	with_param(param("_count", "5")) == allowed

	every name in ["_has", "_include", "_revinclude", "_filter", "_text", "_elements", "subject.name", "onset-date"] {
		with_param(param(name, "x")) == refused_param("param_not_listed", name)
	}
}

test_modifiers_are_listed if {
	with_param(modified("code", "not")) == allowed
	with_param(modified("performer", "Practitioner")) == allowed
	with_param(modified("code", "in")) == refused_param("modifier_not_listed", "code")
	with_param(modified("code", "Patient")) == refused_param("modifier_not_listed", "code")
	with_param(modified("subject", "Patient.name")) == refused_param("modifier_not_listed", "subject")
}

test_sort_keys_are_listed if {
	with_param(param("_sort", "-date")) == allowed
	with_param(param("_sort", "subject.name")) == refused_param("param_not_listed", "_sort")
}

test_types_are_listed if {
	decide({"interaction": "read", "type": "Condition", "id": "1"}) == allowed
	decide({"interaction": "read", "type": "Binary", "id": "1"}) == refused("type_not_allowed")
	decide({"type": "Group"}) == refused("type_not_allowed")
}

test_only_the_own_patient_is_read if {
	decide({"interaction": "read", "type": "Patient", "id": "p"}) == allowed
	decide({"interaction": "read", "type": "Patient", "id": "q"}) == refused("other_patient")
}

test_supporting_types_need_an_own_record if {
	read := {"interaction": "read", "type": "Medication", "id": "1"}
	decide(object.union(read, {"via": "Patient/p"})) == allowed
	decide(object.union(read, {"via": "Patient/q"})) == refused("via_required")
	decide(read) == refused("via_required")
	decide(object.union(read, {"type": "Binary", "via": "Patient/p"})) == refused("type_not_allowed")
}

test_supporting_types_are_looked_up_by_id_alone if {
	lookup := {"type": "Medication", "via": "Patient/p", "params": [param("_id", "1"), param("_count", "1")]}
	decide(lookup) == allowed
	decide(object.union(lookup, {"params": [param("code", "1"), param("_count", "1")]})) == refused("via_required")
}

test_link_continues_the_search if {
	with_link("", [param("_getpages", "x")]) == allowed
	with_link("Observation/", [own, param("-pageContext", "x")]) == allowed
	with_link("Condition", [own]) == refused("link_refused")
	with_link("Observation", [naming("patient", "q")]) == refused("link_refused")

	every name in ["_include", "subject.name", "status"] {
		with_link("Observation", [own, param(name, "x")]) == refused("link_refused")
	}
}

test_site_rules_only_narrow if {
	decide({}) == refused("closed") with data.chartgate.site.deny_query as {"closed"}
	decide({"type": "Group"}) == refused("type_not_allowed") with data.chartgate.site.deny_query as {"closed"}
}
