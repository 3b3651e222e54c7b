package chartgate.query

import data.chartgate.site_rules

# Whether a record matches would give away the element. That holds too for a removal that is
# limited to some records, since a search cannot be known to miss them.
_params_on_removed contains param.name if {
	some removal in site_rules.removals
	some param in input.query.params
	param.asked
	some [type, path] in _read_by(param)
	removal.type in {type, "*"}
	_overlap(path, removal.element)
}

# A document's text is its attachments' content.
_attachments_removed if {
	some removal in site_rules.removals
	removal.type in {input.query.type, "*"}
	some path in ["content.attachment.data", "content.attachment.url", "presentedForm.data", "presentedForm.url"]
	_overlap(path, removal.element)
}

_read_by(param) := {[input.query.type, path] | some path in array.concat(param.elements, param.choices)} | {place |
	# A drug's code is also looked for in the Medication that a record refers to.
	"medicationCodeableConcept" in param.elements
	some place in [["Medication", "code"], ["Medication", "ingredient.item"], [input.query.type, "medicationReference"]]
}

_overlap(one, other) if startswith(concat("", [one, "."]), concat("", [other, "."]))

_overlap(one, other) if startswith(other, concat("", [one, "."]))
