package chartgate.record_test

import data.chartgate.record

own_caller := {"access": "patient", "patient": "p", "scopes": ["patient/*.rs"]}

usual := {"type": "Observation", "subject": "Patient/p", "via": null, "contained": false, "labels": [], "codes": []}

call(records) := {"caller": own_caller, "patient": "p", "records": records}

verdict(changes) := only if {
	decision := record.decision with input as call([object.union(usual, changes)])
	[only] := decision.verdicts
}

own := {"allow": true, "reason": "own_record"}

withheld(reason) := {"allow": false, "reason": reason}

label(code) := {"labels": [concat("|", ["http://terminology.hl7.org/CodeSystem/v3-Confidentiality", code])]}

referred(type) := {"type": type, "subject": null, "via": "Patient/p"}

contained(type) := object.union(referred(type), {"contained": true})

test_subject_decides if {
	verdict({}) == own
	verdict({"subject": "Patient/q"}) == withheld("other_patient")
	verdict({"subject": "Group/p"}) == withheld("other_patient")
	verdict({"subject": null}) == withheld("subject_unverified")
	verdict({"subject": "unverified"}) == withheld("subject_unverified")
	verdict({"type": "Binary"}) == withheld("type_not_allowed")
}

test_caller_must_be_allowed_the_patient if {
	stranger := object.union(call([usual]), {"caller": {"patient": "q"}})
	record.decision == {"verdicts": [withheld("other_patient")]} with input as stranger
}

test_missing_facts_release_nothing if {
	record.decision == {"verdicts": [withheld("security_label")]} with input as call([object.remove(usual, ["labels"])])
}

test_restricted_labels_are_withheld if {
	verdict(label("N")) == own
	verdict({"labels": ["http://example.org/tags|R"]}) == own
	verdict(label("R")) == withheld("security_label")
	verdict(label("V")) == withheld("security_label")
	verdict(object.union(label("R"), {"subject": null})) == withheld("security_label")
}

test_supporting_records_need_an_own_record if {
	verdict(referred("Medication")).reason == "supporting_record"
	verdict({"type": "Medication", "subject": null}) == withheld("type_not_allowed")
	verdict(object.union(referred("Medication"), {"via": "Patient/q"})) == withheld("type_not_allowed")
	verdict(referred("Observation")) == withheld("subject_unverified")
}

test_staff_keep_no_personal_details if {
	kept := verdict(referred("Practitioner")).keep
	"name" in kept

	every element in ["identifier", "telecom", "address", "birthDate", "gender", "photo", "extension"] {
		not element in kept
	}
}

test_a_home_keeps_no_address if {
	"address" in verdict(referred("Location")).keep

	home := {"codes": ["http://terminology.hl7.org/CodeSystem/v3-RoleCode|PTRES"]}
	not "address" in verdict(object.union(referred("Location"), home)).keep
}

test_contained_records_are_ruled_on if {
	verdict(contained("Specimen")) == {"allow": true, "reason": "part_of_own_record"}
	verdict(contained("Substance")) == {"allow": true, "reason": "part_of_own_record"}
	verdict(object.union(contained("Specimen"), {"subject": "Patient/q"})) == withheld("other_patient")
	verdict(object.union(contained("Specimen"), {"via": "Patient/q"})) == withheld("subject_unverified")
	verdict(object.union(contained("Specimen"), {"subject": "unverified"})) == withheld("subject_unverified")
	verdict(contained("Patient")) == withheld("subject_unverified")
	verdict(contained("Binary")) == withheld("type_not_allowed")
}

test_site_withholds_by_index if {
	record.decision == {"verdicts": [own, withheld("hiv_test")]} with input as call([usual, usual])
		with data.chartgate.site.deny_record as {{"index": 1, "reason": "hiv_test"}}
}

test_malformed_site_denial_gives_no_decision if {
	every denial in ["hiv_test", {"index": 0}, {"index": "0", "reason": "x"}, {"index": 1, "reason": "x"}] {
		not record.decision with input as call([usual]) with data.chartgate.site.deny_record as {denial}
	}
}

test_a_binary_needs_an_own_record_and_no_other_owner if {
	released := {"allow": true, "reason": "attachment_of_own_record"}
	verdict(referred("Binary")) == released
	verdict(object.union(referred("Binary"), {"subject": "Patient/p"})) == released
	verdict(object.union(referred("Binary"), {"subject": "Patient/q"})) == withheld("other_patient")
	verdict(object.union(referred("Binary"), {"subject": "unverified"})) == withheld("type_not_allowed")
	verdict(object.union(referred("Binary"), label("R"))) == withheld("security_label")
}

test_unresolved_drug_is_withheld_where_the_site_has_record_rules if {
	unresolved := {"unresolved_medication": true}
	verdict(unresolved) == own
	verdict(unresolved) == withheld("medication_unresolved") with data.chartgate.site.deny_record as set()
}
