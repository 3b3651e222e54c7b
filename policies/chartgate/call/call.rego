# METADATA
# description: The terms of a call, settled before its tool runs, and of the tool listing.
package chartgate.call

import data.chartgate.scopes
import data.chartgate.site_rules

# METADATA
# description: Never undefined, which would mean a bundle that sets no terms.
# entrypoint: true
default decision := null

decision := {
	"hidden_tools": site_rules.hidden_tools - {null},
	"tools_out_of_scope": scopes.unusable_tools,
	"deidentify": site_rules.deidentify,
	"flags": site_rules.flags,
	"removals": site_rules.removals,
}
