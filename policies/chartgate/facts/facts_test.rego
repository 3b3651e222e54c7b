package chartgate.facts_test

import data.chartgate.facts

needs(content, call) := {"content": content, "call": call, "elements": set()}

test_shipped_rules_need_nothing_more if {
	facts.decision == needs(false, false) with data.chartgate.build.shipped_rules as true
}

test_any_other_policy_gets_all if {
	facts.decision == needs(true, true)
}

test_site_gets_what_its_hooks_read if {
	facts.decision == needs(true, false) with data.chartgate.build.shipped_rules as true
		with data.chartgate.site.deny_record as set()
	facts.decision == needs(false, true) with data.chartgate.build.shipped_rules as true
		with data.chartgate.site.flag as set()
	facts.decision == needs(true, true) with data.chartgate.build.shipped_rules as true
		with data.chartgate.site.remove_element as set()
}
