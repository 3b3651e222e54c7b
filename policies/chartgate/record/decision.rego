# METADATA
# description: The record gate. It gives one verdict for each entry of `input.records`.
package chartgate.record

import data.chartgate.caller
import data.chartgate.r4
import data.chartgate.scopes
import data.chartgate.site_rules

# METADATA
# description: Undefined, which releases nothing, when a site's denial does not say which record it means.
# entrypoint: true
decision := {"verdicts": _verdicts} if {
	_only_shipped_rules_apply
} else := {"verdicts": _verdicts} if {
	is_set(site_rules.removals)

	every denial in site_rules.record_denials {
		input.records[denial.index]
		is_string(denial.reason)
	}
}

_verdicts := [_verdict(index, record) | some index, record in input.records]

_site_reasons[denial.index] contains denial.reason if some denial in site_rules.record_denials

# The usual call, decided with the least work.
_only_shipped_rules_apply if {
	scopes.everything
	not site_rules.has_record_rules
}

_verdict(index, record) := verdict if {
	_only_shipped_rules_apply
	_unrestricted(record)
	verdict := _release(record)
} else := verdict if {
	not _site_reasons[index]
	not _drug_unknown_to_site_rules(record)
	_unrestricted(record)
	scopes.cover_record(record)
	verdict := _with_removals(_release(record), record)
} else := {"allow": false, "reason": _refusal(index, record)}

# A site's rule on a drug's code cannot fire when the Medication could not be fetched.
_drug_unknown_to_site_rules(record) if {
	record.unresolved_medication == true
	site_rules.has_denials
}

# The reasons that make an answer partial come last: a withheld record must leave no trace.
_refusal(index, record) := "other_patient" if {
	not record.subject in {null, "unverified"}
	not record.subject == caller.patient
} else := "security_label" if {
	not _unrestricted(record)
} else := min(_site_reasons[index]) if {
	_site_reasons[index]
} else := "insufficient_scope" if {
	_release(record)
	not scopes.cover_record(record)
} else := "medication_unresolved" if {
	_drug_unknown_to_site_rules(record)
} else := "subject_unverified" if {
	r4.patient_param[record.type]
} else := "type_not_allowed"
