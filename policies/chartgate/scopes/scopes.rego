# METADATA
# description: |
#   What the caller's SMART scopes grant (https://hl7.org/fhir/smart-app-launch/scopes-and-launch-context.html).
#   Whose chart it is, is for the package `caller` to say.
package chartgate.scopes

import data.chartgate.r4

# METADATA
# description: The operator's own grants, for which nothing needs parsing.
everything if {
	"patient/*.rs" in input.caller.scopes
	input.caller.access == "patient"
} else if {
	"user/*.rs" in input.caller.scopes
}

# METADATA
# description: Whether some or all records of a type are granted. A permission is "r" or "s".
reaches(type, permission) if {
	everything
} else if {
	count(_grants(type, permission)) > 0
}

# Each grant is a set of filters, all of which a record must pass. An empty set grants the whole type.
_grants(type, permission) := {scope.filters |
	some scope in _scopes
	scope.type in {type, "*"}
	contains(scope.permissions, permission)

	every filter in scope.filters {
		r4.params[type][filter.name] == "token"
	}
}

_scopes contains {"type": type, "permissions": object.get(_v1, letters, letters), "filters": _filters(query)} if {
	some scope in input.caller.scopes
	[[_, level, type, letters, query]] := regex.find_all_string_submatch_n(_grammar, scope, 1)
	level in _levels[input.caller.access]
}

_grammar := `^(patient|user|system)/(\*|[A-Za-z]+)\.(read|\*|c?r?u?d?s?)(?:\?(.+))?$`

_v1 := {"read": "rs", "*": "rs"}

# A patient/ scope is for the patient in context, and clinician access has none.
_levels := {"patient": {"patient", "user", "system"}, "clinician": {"user", "system"}}

# Undefined, so that the scope grants nothing, unless every part can be evaluated.
_filters(query) := set() if {
	query == ""
} else := {_filter(part) | some part in split(query, "&")} if {
	every part in split(query, "&") {
		_filter(part)
	}
}

_filter(part) := {"name": name, "values": values} if {
	regex.match(`^[\w-]+=([^%]|%[0-9A-Fa-f]{2})+$`, part)
	name := split(part, "=")[0]
	values := {value | some value in split(urlquery.decode(substring(part, count(name) + 1, -1)), ",")}

	every value in values {
		regex.match(`^([^|\\\s]*\|)?[^|\\\s]+$|^[^|\\\s]+\|$`, value)
	}
}

# A token as [system, code], with null for "any".
_token(value) := [null, value] if {
	not contains(value, "|")
} else := [trim_suffix(value, "|"), null] if {
	endswith(value, "|")
} else := split(value, "|")
