package chartgate.scopes_test

import data.chartgate.scopes

caller(granted) := {"access": "patient", "patient": "p", "scopes": granted}

searching(granted, values) := {"caller": caller(granted), "query": {
	"interaction": "search",
	"type": "Observation",
	"params": [{"name": "category", "modifier": "", "asked": true, "values": values} | count(values) > 0],
}}

labs := "patient/Observation.rs?category=s|lab"

lacking(filters) := {
	"allow": false, "reason": "insufficient_scope",
	"scope": "patient/Observation.s", "filters": filters,
}

tagged(system) := {"type": "Observation", "tokens": {"category": [[system, "lab"]]}}

test_no_scopes_grant_nothing if {
	not scopes.cover_query with input as searching([], [])
	not scopes.cover_record({"type": "Observation"}) with input as {}
}

test_read_and_search_are_apart if {
	scopes.cover_query with input as searching(["patient/Observation.s"], [])
	not scopes.cover_query with input as searching(["patient/Observation.r"], [])
	not scopes.cover_query with input as searching(["patient/Observation.s"], []) with input.query.interaction as "read"
}

test_search_must_lie_within_the_filter if {
	scopes.cover_query with input as searching([labs], ["s|lab"])

	not scopes.cover_query with input as searching([labs], [])
	not scopes.cover_query with input as searching([labs], ["lab"])
	not scopes.cover_query with input as searching([labs], ["s|"])
	not scopes.cover_query with input as searching([labs], ["s|lab", "s|vital"])
}

test_refusal_has_the_filter_if_it_would_help if {
	scopes.refusal == lacking(["category=s|lab"]) with input as searching([labs], ["lab"])
	scopes.refusal == lacking([]) with input as searching([labs], ["vital"])
}

test_record_must_pass_the_filter if {
	scopes.cover_record(tagged("s")) with input.caller as caller([labs])
	not scopes.cover_record(tagged("")) with input.caller as caller([labs])
	not scopes.cover_record({"type": "Observation", "tokens": null}) with input.caller as caller([labs])
}
