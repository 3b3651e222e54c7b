# METADATA
# description: What `fhir_capabilities` and error messages tell an agent about this policy. It grants nothing.
package chartgate.capabilities

import data.chartgate.config
import data.chartgate.query
import data.chartgate.r4
import data.chartgate.scopes

# METADATA
# entrypoint: true
decision := {
	"params": {type: r4.params[type] |
		some type, reasons in _objections
		reasons == _about_the_patient
		scopes.reaches(type, "s")
	},
	"supporting_types": {type | some type, _ in config.supporting_types; scopes.reaches(type, "r")},
	"modifiers": config.modifiers,
	"withheld_labels": config.withheld_labels,
}

# Asking the gate itself takes the site's rules into account.
_objections[type] := reasons if {
	some type, name in r4.patient_param
	bound := {
		"name": name, "modifier": "", "type": r4.params[type][name], "elements": [], "choices": [], "asked": false,
		"values": [input.patient], "patients": [concat("/", ["Patient", input.patient])], "sent": true,
	}
	search := {"interaction": "search", "type": type, "id": null, "params": [bound], "via": null, "link": null}

	# regal ignore:with-outside-test-context
	query.permitted with input.query as search

	# regal ignore:with-outside-test-context
	reasons := query.objections with input.query as search
}

default _about_the_patient := set()

# A clinician who names no patient is asked about as "any". What is then held against every type alike,
# such as not being on a panel, is about that stand-in and not about the types.
_about_the_patient := intersection({reasons | some reasons in _objections}) if {
	input.caller.access == "clinician"
	input.patient == "any"
}
