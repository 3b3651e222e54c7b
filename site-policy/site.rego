# Your own rules. They can only narrow what the shipped rules allow. The compose
# stack checks each saved edit and then puts it in force, without a restart.
# `chartgate policy init` adds a rule with its test, or with --example a whole policy.
package chartgate.site

# Refuse a kind of query:
#
# deny_query contains "no_encounters" if input.query.type == "Encounter"
# Withhold a kind of record:
#
# deny_record contains {"index": i, "reason": "hiv_test"} if {
# 	some i, record in input.records
# 	"http://loinc.org|7917-8" in record.codes
# }
