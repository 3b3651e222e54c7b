package chartgate.site_rules_test

import data.chartgate.site_rules

test_no_rules_are_shipped if {
	not site_rules.has_record_rules
	site_rules.record_denials == set()
}

test_a_rule_shows_though_it_withholds_nothing if {
	site_rules.has_record_rules with data.chartgate.site.deny_record as set()
}
