# Your own rules. They can only narrow what the shipped rules allow.
# After an edit, run `chartgate policy test` on this folder.
package chartgate.site

# A refused query never reaches the FHIR server. The agent is told the reason.
deny_query contains "no_billing" if input.query.type in {"Claim", "ExplanationOfBenefit"}

# A withheld record leaves no trace for the agent. The audit has the reason.
# While there is a rule like this, read_document is off: a note's text could tell the same.
deny_record contains {"index": i, "reason": "body_weight"} if {
	some i, record in input.records
	"http://loinc.org|29463-7" in record.codes
}
