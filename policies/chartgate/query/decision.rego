# METADATA
# description: The query gate. It rules on each request before the FHIR server sees it.
package chartgate.query

import data.chartgate.caller
import data.chartgate.config
import data.chartgate.r4
import data.chartgate.site

# METADATA
# entrypoint: true
default decision := {"allow": false, "reason": "query_not_allowed"}

decision := {"allow": true, "reason": "allowed"} if {
	_permitted
	count(_site_reasons) == 0
} else := {"allow": false, "reason": min(_site_reasons)} if {
	_permitted
} else := object.union({"allow": false}, _refusal)

_site_reasons := site.deny_find if {
	input.query.interaction == "find"
} else := site.deny_query

_permitted if input.query.interaction == "metadata"

_permitted if _read_permitted

_permitted if _search_permitted

_permitted if _expand_permitted

_permitted if _find_permitted

_permitted if _document_permitted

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
