# Withhold records about substance use, HIV, mental health and reproductive health, by security
# label or by any code in the record. The lists in sensitive.yaml are starting points.
# A record that says such a thing only in words, or in a local code, is not recognised.
package chartgate.site

import data.site.sensitive

# A label counts in any system, since servers spell the system in several ways.
deny_record contains {"index": i, "reason": category} if {
	some i, record in input.records
	some label in record.labels
	category := sensitive.labels[upper(regex.replace(label, `^.*\|`, ""))]
}

deny_record contains {"index": i, "reason": category} if {
	some [code, category] in _sensitive_codes
	some i, record in input.records
	code in record.codes
}

# Each code of a page is looked up once, however many records have it.
_sensitive_codes contains [code, category] if {
	some code in {code | code := input.records[_].codes[_]}
	[system, value] := split(code, "|")
	list := sensitive.systems[system]
	some category in _categories(list, value)
}

_categories(list, value) := [sensitive.codes[list][value]] if {
	sensitive.codes[list]
} else := [category |
	undotted := upper(replace(value, ".", ""))
	some length in [1, 2, 3, 4, 5]
	category := sensitive.prefixes[list][substring(undotted, 0, length)]
]
