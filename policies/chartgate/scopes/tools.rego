package chartgate.scopes

import data.chartgate.config
import data.chartgate.r4

# METADATA
# description: Tools that these scopes leave nothing to do. They are not listed, and the gates refuse their calls.
unusable_tools contains name if {
	some name, need in config.tool_scopes
	not _usable(need)
}

_usable(need) if {
	some type in object.get(need, "types", object.keys(r4.patient_param))
	reaches(type, need.permission)
}
