# The rules that a site may add to. They are declared here, empty, so that a
# site rule of the wrong kind is a compile error and not a silent allow.
# `allow_documents` is in document.rego, and the other hooks are in site_rules.rego.
# This is no annotation, because a package has only one, and that is the site's.
package chartgate.site

# METADATA
# description: Reasons to refuse `input.query`.
deny_query contains reason if some reason in set()

# METADATA
# description: |
#   Reasons to refuse a search for patients. `deny_query` is not asked about that
#   search, which has no patient yet, but about each patient that it finds.
deny_find contains reason if some reason in set()
