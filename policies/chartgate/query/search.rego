package chartgate.query

import data.chartgate.caller
import data.chartgate.config
import data.chartgate.r4

_search_permitted if {
	input.query.interaction == "search"
	_bound_to_patient
	_link_permitted

	every param in input.query.params {
		_listed(param)
		_names_no_other_patient(param)
	}
}

# The gateway's own lookup of what own records refer to, several at a time.
_search_permitted if {
	input.query.interaction == "search"
	_by_way_of_own_record
	input.query.link == null
	{param.name | some param in input.query.params; param.sent} == {"_id", "_count"}
}

_bound_to_patient if {
	some param in input.query.params
	param.name == r4.patient_param[input.query.type]
	param.modifier == ""
	param.sent == true
	count(param.values) == 1
	param.patients == [caller.patient]
}

_names_no_other_patient(param) if {
	every patient in param.patients {
		patient == caller.patient
	}
}

# Joins, chains and full text are not listed: their matches reveal records that no gate sees.
_params := r4.params[input.query.type]

_listed(param) if _takes(_params[param.name], param.modifier)

_listed(param) if [param.name, param.modifier] == ["_count", ""]

_listed(param) if {
	[param.name, param.modifier] == ["_sort", ""]

	every key in param.values {
		_params[trim_prefix(key, "-")]
	}
}

_takes(_, "")

_takes(kind, modifier) if modifier in config.modifiers[kind]

_takes("reference", modifier) if regex.match(`^[A-Z][A-Za-z]+$`, modifier)

_param_refusals := [{"reason": _param_refusal(param), "param": param.name} | some param in input.query.params]

_param_refusal(param) := "other_patient" if {
	not _names_no_other_patient(param)
} else := "modifier_not_listed" if {
	not _listed(param)
	_params[param.name]
} else := "param_not_listed" if {
	not _listed(param)
}
