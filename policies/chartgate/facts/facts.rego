# METADATA
# description: Which facts this policy reads. The gateway asks once for each revision.
package chartgate.facts

import data.chartgate.site_rules

# METADATA
# entrypoint: true
default decision := {"content": true}

# The shipped rules do not read an own record's codes, categories, status or mentions. Without those, a
# page's records mostly have equal facts. Only the gateway's builder can vouch that the rules are unchanged.
decision := {"content": false} if {
	data.chartgate.build.shipped_rules == true
	not site_rules.has_record_rules
}
