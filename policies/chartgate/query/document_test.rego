package chartgate.query_test

import data.chartgate.query

note := {"interaction": "document", "type": "DocumentReference", "id": "d"}

binary := {"interaction": "attachment", "type": "Binary", "id": "b", "via": "Patient/p"}

disclose(asked, privacy) := decision if {
	call := {"caller": own_caller, "patient": "p", "privacy": privacy, "query": asked}
	decision := query.decision with input as call
}

no_text := refused("documents_not_allowed")

test_text_is_refused_where_it_would_tell_what_is_hidden if {
	every asked in [note, binary] {
		disclose(asked, "full") == allowed
		disclose(asked, "deidentified") == no_text
		disclose(asked, null) == no_text
		disclose(asked, "full") == no_text with data.chartgate.site.deny_record as set()
	}
}

test_site_may_allow_text_all_the_same if {
	disclose(note, "deidentified") == allowed with data.chartgate.site.allow_documents as true
	disclose(note, "deidentified") == no_text with data.chartgate.site.allow_documents as "no"
}

test_only_documents_and_their_binaries_are_disclosed if {
	disclose(object.union(note, {"type": "Observation"}), "full") == no_text
	disclose(object.union(binary, {"via": "Patient/q"}), "full") == no_text
	disclose(object.union(binary, {"interaction": "read"}), "full") == refused("type_not_allowed")
}
