# METADATA
# description: |
#   The rules that a site may add to. They are declared here, empty, so that a
#   site rule of the wrong kind is a compile error and not a silent allow.
package chartgate.site

# METADATA
# description: Reasons to refuse `input.query`.
deny_query contains reason if some reason in set()

# METADATA
# description: 'Records to withhold, as {"index": position in input.records, "reason": name}.'
deny_record contains denial if some denial in set()
