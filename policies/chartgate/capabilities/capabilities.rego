# METADATA
# description: What `fhir_capabilities` and error messages tell an agent about this policy. It grants nothing.
package chartgate.capabilities

import data.chartgate.config
import data.chartgate.query
import data.chartgate.r4

# METADATA
# entrypoint: true
decision := {
	"params": {type: r4.params[type] | some type, name in r4.patient_param; _searchable(type, name)},
	"supporting_types": object.keys(config.supporting_types),
	"modifiers": config.modifiers,
	"withheld_labels": config.withheld_labels,
}

# Asking the gate itself takes the site's rules into account.
_searchable(type, name) if {
	patient := concat("/", ["Patient", input.patient])
	bound := {"name": name, "modifier": "", "values": [input.patient], "patients": [patient], "sent": true}
	search := {"interaction": "search", "type": type, "id": null, "params": [bound], "via": null, "link": null}

	# regal ignore:with-outside-test-context
	query.decision.allow with input.query as search
}
