package chartgate.query

import data.chartgate.caller
import data.chartgate.config
import data.chartgate.site
import data.chartgate.site_rules

# Leave to disclose a record's text. It is asked before anything is fetched, so it says nothing of what is on file.
_document_permitted if {
	input.query.interaction == "document"
	input.query.type in config.document_types
	caller.patient
	_text_permitted
	not _attachments_removed
}

# The Binary that a released document points to.
_document_permitted if {
	input.query.interaction == "attachment"
	input.query.type == "Binary"
	input.query.via == caller.patient
	_text_permitted
}

# Text has no codes to filter by, so it would tell what record rules or de-identification hide.
_text_permitted if {
	input.privacy == "full"
	not site_rules.has_record_rules
}

_text_permitted if site.allow_documents == true
