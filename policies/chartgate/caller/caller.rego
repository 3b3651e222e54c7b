# METADATA
# description: Whose chart this call may read.
package chartgate.caller

# METADATA
# description: The call's patient as a reference. Undefined unless the caller may name that patient.
patient := concat("/", ["Patient", input.patient]) if {
	is_string(input.patient)
	input.patient != ""
	_may_name_patient
}

_may_name_patient if {
	input.caller.access == "patient"
	input.caller.patient == input.patient
}

_may_name_patient if input.caller.access == "clinician"
