package chartgate.record

import data.chartgate.site_rules

_with_removals(verdict, record) := verdict if {
	not site_rules.has_removals
} else := object.union(verdict, {"remove": {removal.element |
	some removal in site_rules.removals
	removal.type in {record.type, "*"}
	_has_code(record, removal)
	_has_category(record, removal)
}})

_has_code(_, removal) if not removal.code

_has_code(record, removal) if removal.code in record.codes

# The drug that could not be fetched may be the one.
_has_code(record, _) if record.unresolved_medication == true

_has_category(_, removal) if not removal.category

_has_category(record, removal) if removal.category in record.categories
