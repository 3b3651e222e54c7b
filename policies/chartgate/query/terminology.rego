package chartgate.query

import data.chartgate.caller
import data.chartgate.config

# Words looked up in a published code system. A server's own value sets could list anything.
_expand_permitted if {
	input.query.interaction == "expand"
	input.query.type == "ValueSet"
	input.query.link == null
	caller.patient
	["url", "filter", "count"] == [param.name | some param in input.query.params]
	[value_set] := input.query.params[0].values
	value_set in config.value_sets
}
