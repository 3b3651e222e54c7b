package chartgate.embargo_test

import data.chartgate.site

withheld(access, categories, elements) if {
	empty := {"issued": [], "effectiveDateTime": [], "effectivePeriod.end": []}
	record := {"type": "Observation", "categories": categories, "elements": object.union(empty, elements)}
	call := {"caller": {"access": access}, "time": "2030-06-10T12:00:00Z", "records": [record]}
	count(site.deny_record) == 1 with input as call
}

test_the_embargo_ends_after_72_hours_in_any_zone if {
	every issued in ["2030-06-07T11:59:00Z", "2030-06-07T17:29:00.5+05:30", "2030-06-07T06:59:00-05:00"] {
		not withheld("patient", [], {"issued": [issued]})
	}
	every issued in ["2030-06-07T12:01:00Z", "2030-06-07T17:31:00+05:30", "2030-06-07T07:01:00-05:00"] {
		withheld("patient", [], {"issued": [issued]})
	}
}

test_issued_counts_before_the_time_of_the_test if {
	withheld("patient", [], {"issued": ["2030-06-10T08:00:00Z"], "effectiveDateTime": ["2030-01-01"]})
	not withheld("patient", [], {"effectiveDateTime": ["2030-01-01"]})
}

test_a_partial_date_counts_as_its_end if {
	withheld("patient", [], {"effectiveDateTime": ["2030-06"]})
	not withheld("patient", [], {"effectiveDateTime": ["2030-05"]})
}

test_a_missing_or_unreadable_date_withholds if {
	every issued in [[], ["yesterday"], ["01/02/2020"], ["2020-13-01"], ["0001-01-01T00:00:00Z"], [2020]] {
		withheld("patient", [], {"issued": issued})
	}
}

test_clinicians_and_vital_signs_are_exempt if {
	not withheld("clinician", [], {})
	not withheld("patient", ["http://terminology.hl7.org/CodeSystem/observation-category|vital-signs"], {})
}
