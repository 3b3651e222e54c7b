package chartgate.site_test

import data.chartgate.site

test_billing_is_refused if {
	site.deny_query == {"no_billing"} with input.query.type as "Claim"
	site.deny_query == set() with input.query.type as "Condition"
}

test_body_weight_is_withheld if {
	records := [{"codes": ["http://loinc.org|4548-4"]}, {"codes": ["http://loinc.org|29463-7"]}]
	site.deny_record == {{"index": 1, "reason": "body_weight"}} with input.records as records
}
