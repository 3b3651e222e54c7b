package chartgate.scopes

# METADATA
# description: Whether all that `input.query` could return is granted.
cover_query if {
	everything
} else if {
	# These hold no chart. A Binary counts as the content of the document that led to it.
	input.query.interaction in {"metadata", "expand", "attachment"}
} else if {
	# Whether the record passes a filter shows only once it is here.
	input.query.interaction in {"read", "document"}
	reaches(input.query.type, _permission)
} else if {
	input.query.interaction in {"search", "find"}
	some filters in _ways_to_search

	every filter in filters {
		_asked_within(filter)
	}
}

# METADATA
# description: The scope that the query lacks, and the filters with which it would pass, if any would.
refusal := {"allow": false, "reason": "insufficient_scope", "scope": _missing, "filters": _advice}

default _permission := "s"

# find_patient shows the results of a search, though it asks about each as about a read.
_permission := "r" if {
	input.query.interaction in {"read", "document"}
	not input.tool == "find_patient"
}

_missing := sprintf("%s/%s.%s", [_level, input.query.type, _permission])

default _level := "user"

_level := "patient" if {
	input.caller.access == "patient"
} else := "system" if {
	some scope in input.caller.scopes
	startswith(scope, "system/")
}

_search_grants := _grants(input.query.type, "s")

_ways_to_search contains filters if {
	some filters in _search_grants
	count(filters) != 1
}

# Scopes add up: those for two categories allow one search for both.
_ways_to_search contains {{"name": name, "values": values}} if some name, values in _alternatives

_alternatives[filter.name] contains value if {
	some filters in _search_grants
	count(filters) == 1
	some filter in filters
	some value in filter.values
}

_asked_within(filter) if {
	some values in _asked(filter.name)

	every value in values {
		some granted in filter.values
		_within(_token(value), _token(granted))
	}
}

_asked(name) := [param.values |
	input.query.interaction == "search"
	some param in input.query.params
	[param.name, param.modifier, param.asked] == [name, "", true]
]

_within(asked, granted) if {
	granted[0] in {null, asked[0]}
	granted[1] in {null, asked[1]}
}

default _advice := []

_advice := min({sort([_spelled(filter) | some filter in filters; not _asked_within(filter)]) |
	input.query.interaction == "search"
	some filters in _ways_to_search

	every filter in filters {
		_leaves_something(filter)
	}
})

_spelled(filter) := concat("=", [filter.name, concat(",", filter.values)])

# A search for vital signs is not helped by a filter for laboratory results.
_leaves_something(filter) if {
	every values in _asked(filter.name) {
		some value in values
		some granted in filter.values
		_may_meet(_token(value), _token(granted))
	}
}

_may_meet(asked, granted) if {
	every part in [0, 1] {
		count({asked[part], granted[part]} - {null}) <= 1
	}
}
