package chartgate.site

# It is asked of every record and withholds none of the page, so that the page stays the same.
deny_record contains {"index": i, "reason": "hiv_test"} if {
	some i, record in input.records
	"http://loinc.org|7917-8" in record.codes
}
