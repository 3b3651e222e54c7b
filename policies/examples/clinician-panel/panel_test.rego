package chartgate.panel_test

import data.chartgate.site

refusals(caller, patient) := reasons if {
	call := {"caller": caller, "patient": patient, "query": {"interaction": "search"}}
	reasons := site.deny_query with input as call with data.site.panels as {"ada": ["p"]}
}

test_a_clinician_reads_only_the_panel if {
	refusals({"id": "ada", "access": "clinician"}, "p") == set()
	refusals({"id": "ada", "access": "clinician"}, "q") == {"not_on_panel"}
}

test_no_panel_means_no_patient if refusals({"id": "bo", "access": "clinician"}, "p") == {"not_on_panel"}

test_patients_need_no_panel if refusals({"id": "q", "access": "patient"}, "q") == set()
