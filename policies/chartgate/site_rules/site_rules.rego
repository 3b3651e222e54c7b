# METADATA
# description: |
#   Whether the site has record rules, and what they withhold. `deny_record` is
#   not declared in hooks.rego: a `contains` rule is defined for any input, so
#   its mere presence shows, however the policy was loaded into OPA.
package chartgate.site_rules

import data.chartgate.site

# METADATA
# description: True whether or not those rules withhold anything in this call.
has_record_rules if _ = site.deny_record

# METADATA
# description: |
#   Records to withhold, as {"index": position in input.records, "reason": name}.
#   The union makes a site rule that is not a set a compile error. One that is
#   assigned under a condition would not show above, so it leaves this undefined.
record_denials := set() if {
	not has_record_rules
} else := site.deny_record | set() if {
	# regal ignore:with-outside-test-context
	has_record_rules with input as {}
}
