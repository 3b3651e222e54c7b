package chartgate.query

import data.chartgate.caller
import data.chartgate.config
import data.chartgate.r4

# Whose record it is shows only once it is here, so the record gate decides that.
_read_permitted if {
	input.query.interaction == "read"
	caller.patient
	input.query.type != "Patient"
	r4.patient_param[input.query.type]
}

_read_permitted if {
	input.query.interaction == "read"
	input.query.type == "Patient"
	caller.patient == concat("/", ["Patient", input.query.id])
}

_read_permitted if {
	input.query.interaction == "read"
	_by_way_of_own_record
}

_by_way_of_own_record if {
	config.supporting_types[input.query.type]
	input.query.via == caller.patient
}
