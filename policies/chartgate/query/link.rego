package chartgate.query

import data.chartgate.config

_link_permitted if input.query.link == null

# A next link comes from the server. It may continue the authorized search, and do nothing else.
_link_permitted if {
	trim_suffix(input.query.link.path, "/") in _link_paths

	every param in input.query.link.params {
		_continues_search(param)
		_names_no_other_patient(param)
	}
}

_link_paths contains path if some path in config.paging_paths

_link_paths contains concat("", [input.query.type, suffix]) if some suffix in ["", "/_search"]

_continues_search(param) if {
	some sent in input.query.params
	sent.sent
	[sent.name, sent.modifier] == [param.name, param.modifier]
}

_continues_search(param) if param.name in config.paging_params

# A server's own token, such as `ct`, `sessionID` or `-pageContext`.
_continues_search(param) if {
	regex.match(`^[A-Za-z-][\w-]*$`, param.name)
	param.modifier == ""
	not _params[param.name]
}
