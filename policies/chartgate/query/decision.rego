# METADATA
# description: The query gate. It rules on each request before the FHIR server sees it.
package chartgate.query

import data.chartgate.caller
import data.chartgate.config
import data.chartgate.privacy
import data.chartgate.r4
import data.chartgate.scopes
import data.chartgate.site
import data.chartgate.site_rules

# METADATA
# entrypoint: true
default decision := {"allow": false, "reason": "query_not_allowed"}

decision := {"allow": true, "reason": "allowed"} if {
	permitted
	scopes.cover_query
	count(objections) == 0
	_private_enough
	_spares_removed
} else := object.union({"allow": false}, _refusal) if {
	not permitted
} else := scopes.refusal if {
	not scopes.cover_query
} else := {"allow": false, "reason": "deidentification_required"} if {
	not _private_enough
} else := {"allow": false, "reason": min(objections)} if {
	count(objections) > 0
} else := {"allow": false, "reason": "element_removed", "param": min(_params_on_removed)}

# METADATA
# description: What the site and de-identification hold against a query that is otherwise permitted.
objections := _site_reasons if {
	input.privacy == "full"
} else := _site_reasons | privacy.deny_query

_spares_removed if {
	not site_rules.has_removals
} else if {
	is_set(site_rules.removals)
	count(_params_on_removed) == 0
}

_private_enough if {
	site_rules.deidentify == false
} else if {
	input.privacy == "deidentified"
}

_site_reasons := site.deny_find if {
	input.query.interaction == "find"
} else := site.deny_query

permitted if input.query.interaction == "metadata"

permitted if _read_permitted

permitted if _search_permitted

permitted if _expand_permitted

permitted if _find_permitted

permitted if _document_permitted

# The rest only explains a refusal. It cannot allow anything.
_refusal := {"reason": _find_refusal} if {
	input.query.interaction == "find"
} else := {"reason": "patient_not_allowed"} if {
	not caller.patient
} else := {"reason": "documents_not_allowed"} if {
	input.query.interaction in {"document", "attachment"}
} else := {"reason": "via_required"} if {
	config.supporting_types[input.query.type]
} else := {"reason": "type_not_allowed"} if {
	not r4.patient_param[input.query.type]
} else := {"reason": "other_patient"} if {
	input.query.interaction == "read"
} else := _param_refusals[0] if {
	count(_param_refusals) > 0
} else := {"reason": "link_refused"} if {
	is_object(input.query.link)
}
