package chartgate.query

import data.chartgate.config
import data.chartgate.site

# This only lets the gateway collect candidates. Both gates then rule on each, as on a read of that Patient.
_find_permitted if {
	input.query.interaction == "find"
	input.query.type == "Patient"
	input.caller.access == "clinician"
	_may_know_who
	_real_criteria
	_link_permitted

	every param in input.query.params {
		param.name in {"name", "birthdate", "identifier", "_count"}
		param.modifier == ""
	}
}

_may_know_who if input.privacy == "full"

# Finding ties a name to a chart, even when the answer shows no name.
# regal ignore:unresolved-reference
_may_know_who if site.allow_find_deidentified == true

_real_criteria if input.query.criteria.identifier_length >= config.find.identifier_length

_real_criteria if input.query.criteria.birth_date == "day"

_real_criteria if max(input.query.criteria.word_lengths) >= config.find.word_length

# Li Wu, or Li born in 1970.
_real_criteria if count(_short_words) >= 2

_real_criteria if {
	count(_short_words) == 1
	input.query.criteria.birth_date in {"year", "month"}
}

_short_words := [size | some size in input.query.criteria.word_lengths; size >= config.find.short_word_length]

default _find_refusal := "query_not_allowed"

_find_refusal := "clinician_only" if {
	not input.caller.access == "clinician"
} else := "find_deidentified" if {
	not _may_know_who
} else := "criteria_too_weak" if {
	not _real_criteria
} else := "link_refused" if {
	is_object(input.query.link)
}
