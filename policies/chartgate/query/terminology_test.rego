package chartgate.query_test

expansion(url) := {
	"interaction": "expand",
	"type": "ValueSet",
	"params": [param("url", url), param("filter", ""), param("count", "")],
}

test_only_published_code_systems_are_expanded if {
	loinc := expansion("http://loinc.org/vs")
	decide(loinc) == allowed
	decide(expansion("http://example.org/our-patients")) == refused("type_not_allowed")
	decide(object.union(loinc, {"params": array.concat(loinc.params, [own])})) == refused("type_not_allowed")
	decide(loinc) == refused("closed") with data.chartgate.site.deny_query as {"closed"}
}
