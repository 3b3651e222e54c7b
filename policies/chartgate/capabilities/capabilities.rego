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
	"params": {type: r4.params[type] | some type in _open("search"); scopes.reaches(type, "s")},
	# All that can be read by id, in the chart or by way of it.
	"readable_types": {type |
		some type in (_open("read") | object.keys(config.supporting_types))
		scopes.reaches(type, "r")
	},
	"modifiers": config.modifiers,
	"withheld_labels": config.withheld_labels,
}

_open(interaction) := {type |
	usual := _about_the_patient(interaction)
	some type, reasons in _objections[interaction]
	reasons == usual
}

# Asking the gate itself takes the site's rules into account.
_objections[sample.interaction][sample.type] := reasons if {
	some sample in _samples

	# regal ignore:with-outside-test-context
	query.permitted with input.query as sample

	# regal ignore:with-outside-test-context
	reasons := query.objections with input.query as sample
}

_samples contains {"interaction": "search", "type": type, "id": null, "params": [bound], "via": null, "link": null} if {
	some type, name in r4.patient_param
	bound := {
		"name": name, "modifier": "", "type": r4.params[type][name], "elements": [], "choices": [], "asked": false,
		"values": [input.patient], "patients": [concat("/", ["Patient", input.patient])], "sent": true,
	}
}

_samples contains read if {
	some type, _ in r4.patient_param
	read := {"interaction": "read", "type": type, "id": input.patient, "params": [], "via": null, "link": null}
}

default _about_the_patient(_) := set()

# A clinician who names no patient is asked about as "any". What is then held against every type alike,
# such as not being on a panel, is about that stand-in and not about the types.
_about_the_patient(interaction) := intersection({reasons | some reasons in _objections[interaction]}) if {
	input.caller.access == "clinician"
	input.patient == "any"
}
