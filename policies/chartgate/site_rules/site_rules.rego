# METADATA
# description: |
#   Which hooks the site uses, and what they say. Those below are not declared in
#   hooks.rego: a `contains` rule is defined for any input, so its mere presence
#   shows, however the policy was loaded into OPA.
package chartgate.site_rules

import data.chartgate.site

# METADATA
# description: True whether or not those rules withhold anything in this call.
# scope: document
has_record_rules if has_denials

has_record_rules if has_removals

has_denials if _ = site.deny_record

has_removals if _ = site.remove_element

# METADATA
# description: A conditional `deidentify` does not show here. The query gate catches that one.
# scope: document
has_call_rules if has_removals

has_call_rules if _ = site.hide_tool

has_call_rules if _ = site.flag

has_call_rules if _ = site.deidentify

# METADATA
# description: |
#   Records to withhold, as {"index": position in input.records, "reason": name}.
#   The union makes a site rule that is not a set a compile error. One that is
#   assigned under a condition would not show above, so it leaves this undefined.
record_denials := set() if {
	not has_denials
} else := site.deny_record | set() if {
	# regal ignore:with-outside-test-context
	has_denials with input as {}
}

# METADATA
# description: Undefined if they depend on the query or the records, since both gates must see the same.
removals := set() if {
	not has_removals
} else := declared if {
	# regal ignore:with-outside-test-context
	has_removals with input as {}
	call := object.remove(input, ["query", "records"])

	# regal ignore:with-outside-test-context
	declared := site.remove_element | set() with input as call
	declared == site.remove_element
}

default hidden_tools := set()

hidden_tools := site.hide_tool | set()

default flags := set()

flags := site.flag | set()

default wanted_elements := set()

wanted_elements := site.wanted_elements | set()

default deidentify := false

deidentify := site.deidentify
