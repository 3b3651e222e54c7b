package chartgate.scopes

import data.chartgate.config

# METADATA
# description: Whether a record is granted. `record.tokens` has its values for each parameter that a scope names.
cover_record(record) if {
	everything
} else if {
	# These are part of a record that has been ruled on.
	record.contained == true
} else if {
	record.type == "Binary"
} else if {
	some permission in _record_permissions
	some filters in _grants(record.type, permission)

	every filter in filters {
		_passes(record, filter)
	}
}

default _record_permissions := {"r", "s"}

_record_permissions := {"r"} if config.tool_scopes[input.tool].permission == "r"

_passes(record, filter) if {
	some [system, code] in record.tokens[filter.name]
	some value in filter.values
	granted := _token(value)
	granted[1] in {null, code}

	# A bare code's system is null: its element implies it.
	count({granted[0], system} - {null}) <= 1
}
