package chartgate.record

import data.chartgate.caller
import data.chartgate.config
import data.chartgate.r4

_patient := caller.patient

# A record is the patient's when its subject says so. Being its performer or author is not enough.
_release(record) := {"allow": true, "reason": "own_record"} if {
	record.subject == _patient
	r4.patient_param[record.type]
} else := {"allow": true, "reason": "supporting_record", "keep": array.concat(config.always_kept, _kept(record))} if {
	record.via == _patient
	config.supporting_types[record.type]
} else := {"allow": true, "reason": "part_of_own_record"} if {
	record.via == _patient
	record.contained == true
	record.subject == null
	_may_be_contained(record.type)
} else := {"allow": true, "reason": "attachment_of_own_record"} if {
	record.type == "Binary"
	record.via == _patient
	record.contained == false

	# A Binary's subject is whoever its securityContext leads to.
	record.subject in {null, _patient}
}

_kept(record) := config.home_kept if {
	record.type == "Location"
	some code in record.codes
	code in config.home_codes
} else := config.supporting_types[record.type]

_may_be_contained(type) if type in config.contained_types

# A contained Patient has no id on the server, so nothing shows who it is.
_may_be_contained(type) if {
	type != "Patient"
	r4.patient_param[type]
}
