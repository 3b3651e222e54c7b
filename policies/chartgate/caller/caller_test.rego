package chartgate.caller_test

import data.chartgate.caller

bound := {"access": "patient", "patient": "p"}

test_bound_caller_has_its_patient if {
	caller.patient == "Patient/p" with input as {"caller": bound, "patient": "p"}
}

test_bound_caller_has_no_other if {
	not caller.patient with input as {"caller": bound, "patient": "q"}
}

test_clinician_names_one_patient if {
	caller.patient == "Patient/q" with input as {"caller": {"access": "clinician"}, "patient": "q"}
	not caller.patient with input as {"caller": {"access": "clinician"}, "patient": null}
	not caller.patient with input as {"caller": {"access": "clinician"}, "patient": ""}
}

test_unknown_access_has_nobody if {
	not caller.patient with input as {"caller": {"access": "admin", "patient": "p"}, "patient": "p"}
}
