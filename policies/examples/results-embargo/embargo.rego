# A patient's agent sees a result only some hours after it was issued, so that a clinician can
# speak first. A result whose age cannot be shown stays withheld. Clinicians see results at once.
package chartgate.site

_embargo_hours := 72

_result_types := {"Observation", "DiagnosticReport"}

_never_embargoed := {
	"http://terminology.hl7.org/CodeSystem/observation-category|vital-signs",
	"http://terminology.hl7.org/CodeSystem/observation-category|social-history",
	"http://terminology.hl7.org/CodeSystem/observation-category|survey",
}

wanted_elements contains {"type": type, "element": element} if {
	some type in _result_types
	some element in ["issued", "effectiveDateTime", "effectivePeriod.end"]
}

deny_record contains {"index": i, "reason": "embargoed"} if {
	not input.caller.access == "clinician"
	some i, record in input.records
	record.type in _result_types
	not _is_exempt(record)
	not _is_old_enough(record)
}

_is_exempt(record) if {
	count(record.categories) > 0

	every category in record.categories {
		category in _never_embargoed
	}
}

_is_old_enough(record) if {
	times := _times(record)
	count(times) > 0

	every text in times {
		_before_cutoff(text)
	}
}

# Without `issued`, the time of the test is all there is to go by.
_times(record) := record.elements.issued if {
	count(record.elements.issued) > 0
} else := array.concat(record.elements.effectiveDateTime, record.elements["effectivePeriod.end"])

# Compared as text, because time.parse_rfc3339_ns would fail the whole call on one bad date.
# A partial date counts as its last second, in the last time zone.
_before_cutoff(text) if {
	is_string(text)
	[[_, local, zone]] := regex.find_all_string_submatch_n(_date_time, text, 1)
	latest := concat("", [local, substring("9999-12-31T23:59:59", count(local), -1)])
	latest < time.format([_cutoff_ns + (_offset_minutes(zone) * 60000000000), "UTC", "2006-01-02T15:04:05"])
}

_cutoff_ns := time.parse_rfc3339_ns(input.time) - round(_embargo_hours * 3600000000000)

_date_time := concat("", [
	`^([12]\d{3}(?:-(?:0[1-9]|1[0-2])(?:-(?:0[1-9]|[12]\d|3[01])(?:T(?:[01]\d|2[0-3]):[0-5]\d:[0-6]\d)?)?)?)`,
	`(?:\.\d+)?(Z|[+-][01]\d:[0-5]\d)?$`,
])

_offset_minutes(zone) := 0 if {
	zone == "Z"
} else := -720 if {
	zone == ""
} else := sign * ((_two_digits(zone, 1) * 60) + _two_digits(zone, 4)) if {
	sign := {"+": 1, "-": -1}[substring(zone, 0, 1)]
}

_two_digits(text, start) := to_number(trim_prefix(substring(text, start, 2), "0"))
