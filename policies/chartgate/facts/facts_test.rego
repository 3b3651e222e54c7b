package chartgate.facts_test

import data.chartgate.facts

test_shipped_rules_need_no_content if {
	facts.decision == {"content": false} with data.chartgate.build.shipped_rules as true
}

test_any_other_policy_gets_it if {
	facts.decision == {"content": true}
	facts.decision == {"content": true} with data.chartgate.build.shipped_rules as true
		with data.chartgate.site.deny_record as set()
}
