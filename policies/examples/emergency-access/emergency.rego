# A clinician reads the patients whom panels.json lists, and in an emergency any other. An
# emergency is a token whose claim purpose_of_use has HL7's code ETREAT or BTG, so the issuer
# decides who may declare one. Every call with such a token is flagged in the audit.
package chartgate.site

deny_query contains "not_on_panel" if not _may_read

flag contains "emergency_access" if _emergency

_may_read if input.caller.access == "patient"

_may_read if input.query.interaction == "metadata"

_may_read if input.patient in data.site.panels[input.caller.id]

_may_read if _emergency

_emergency_codes := {"ETREAT", "BTG"}

_emergency if input.caller.claims.purpose_of_use in _emergency_codes

_emergency if {
	is_array(input.caller.claims.purpose_of_use)
	some purpose in input.caller.claims.purpose_of_use
	purpose in _emergency_codes
}
