package system.authz_test

import data.system.authz

decision := {"method": "POST", "path": ["v1", "data", "chartgate", "query", "decision"], "identity": "t0ken"}

allowed(changes) if {
	authz.allow with input as object.union(decision, changes) with data.gateway.token as "t0ken"
}

test_gateway_gets_decisions if allowed({})

test_others_do_not if {
	not allowed({"identity": "guess"})
	not authz.allow with input as object.union(decision, {"identity": ""}) with data.gateway.token as ""
}

test_gateway_can_do_nothing_else if {
	not allowed({"method": "PUT"})
	not allowed({"method": "PUT", "path": ["v1", "policies", "mine"]})
	not allowed({"path": ["v1", "data", "gateway"]})
	not allowed({"path": ["v1", "query"]})
}

test_health_is_open if {
	allowed({"method": "GET", "path": ["health"], "identity": ""})
	not allowed({"method": "GET", "path": ["v1", "policies"]})
}
