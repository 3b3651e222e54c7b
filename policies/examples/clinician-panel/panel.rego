# A clinician reads, and finds, only the patients whom panels.json lists under the caller's id.
# That id is the token's `sub`, unless the setting oidc_caller_claim names another claim.
package chartgate.site

# Stated as `not`, so that a caller who has no panel is refused too.
deny_query contains "not_on_panel" if not _may_read

_may_read if input.caller.access == "patient"

_may_read if input.query.interaction == "metadata"

_may_read if input.patient in data.site.panels[input.caller.id]
