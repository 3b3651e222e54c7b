# METADATA
# description: What this policy needs from the gateway, which asks once for each revision.
package chartgate.facts

import data.chartgate.site_rules

# METADATA
# entrypoint: true
decision := {"content": _content, "call": _call, "elements": site_rules.wanted_elements}

default _content := true

# The shipped rules do not read an own record's codes, categories, status or mentions. Without those, a
# page's records mostly have equal facts. Only the gateway's builder can vouch that the rules are unchanged.
_content := false if {
	data.chartgate.build.shipped_rules == true
	not site_rules.has_record_rules
}

default _call := true

_call := false if {
	data.chartgate.build.shipped_rules == true
	not site_rules.has_call_rules
}
