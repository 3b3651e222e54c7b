# METADATA
# description: |
#   Searches that are refused while records are de-identified. Asked often enough,
#   a filter or a sort would give back what the records no longer show.
package chartgate.privacy

import data.chartgate.r4

# METADATA
# description: Reasons to refuse `input.query`.
# scope: document
deny_query contains "hidden_element" if {
	some param in _params
	_is_hidden(param.name)
}

# These match a code's own words, and a reference's identifier.
deny_query contains "hidden_element" if {
	some param in _params
	param.modifier in {"text", "identifier"}
}

deny_query contains "hidden_element" if {
	some param in _asked
	param.name == "_sort"
	some key in param.values
	_is_hidden(trim_prefix(key, "-"))
}

deny_query contains "date_too_fine" if {
	some param in _asked
	_types[param.name] == "date"
	param.modifier == ""
	some value in param.values
	not regex.match(`^([A-Za-z]{2})? *\d{4}$`, value)
}

deny_query contains "age_over_89" if {
	some param in _asked
	param.name == "birthdate"
	some value in param.values
	_number_in(value) <= _number_in(input.time) - 90
}

deny_query contains "age_over_89" if {
	some param in _asked
	endswith(param.name, "-age")
	some value in param.values
	_number_in(value) > 90
}

_params := input.query.params if {
	input.privacy != "full"
	input.query.interaction == "search"
}

# What is sent in their place is the gateway's own: dates a day wider, and an order for paging.
_asked := [param | some param in _params; param.sent == false]

_types := r4.params[input.query.type]

# The query gate has its own reason for a parameter that the type does not have.
_is_hidden(name) if {
	_types[name]

	# regal ignore:unresolved-reference
	not name in data.chartgate.privacy.shown[input.query.type]
}

_number_in(text) := to_number(trim_left(regex.find_n(`\d+`, text, 1)[0], "0"))
