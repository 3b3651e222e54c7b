package chartgate.record

import data.chartgate.config

_unrestricted(record) if {
	every label in record.labels {
		not lower(label) in _withheld_labels
	}
}

_withheld_labels contains lower(concat("|", [system, code])) if {
	some system in config.label_systems
	some code in config.withheld_labels
}
