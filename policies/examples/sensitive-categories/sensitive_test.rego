package chartgate.sensitive_test

import data.chartgate.site

reasons(labels, codes) := {denial.reason | some denial in denials} if {
	denials := site.deny_record with input.records as [{"labels": labels, "codes": codes}]
}

test_by_label if {
	reasons(["http://terminology.hl7.org/CodeSystem/v3-ActCode|ETH"], []) == {"substance_use"}
	reasons(["|psy"], []) == {"mental_health"}
	reasons(["http://terminology.hl7.org/CodeSystem/v3-Confidentiality|N"], []) == set()
}

test_by_code if {
	reasons([], ["http://loinc.org|4548-4", "http://loinc.org|7917-8"]) == {"hiv"}
	reasons([], ["http://snomed.info/sct|72892002"]) == {"reproductive_health"}
	reasons([], ["urn:oid:2.16.840.1.113883.6.88|351267"]) == {"substance_use"}
	reasons([], ["http://loinc.org|4548-4", "http://snomed.info/sct|44054006", "|a|b"]) == set()
}

test_by_diagnosis_prefix if {
	reasons([], ["http://hl7.org/fhir/sid/icd-10-cm|F11.20"]) == {"substance_use"}
	reasons([], ["http://hl7.org/fhir/sid/icd-10|f321"]) == {"mental_health"}
	reasons([], ["http://hl7.org/fhir/sid/icd-9-cm|042"]) == {"hiv"}
	reasons([], ["http://hl7.org/fhir/sid/icd-10-cm|E11.9", "http://example.org/local|F11"]) == set()
}

test_every_system_has_its_list if {
	every list in data.site.sensitive.systems {
		list in (object.keys(data.site.sensitive.codes) | object.keys(data.site.sensitive.prefixes))
	}
}
