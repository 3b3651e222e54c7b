rules:
  idiomatic:
    directory-package-mismatch:
      exclude-test-suffix: true
      # Each example is a site's own folder.
      ignore:
        files: ["**/examples/**"]
  imports:
    unresolved-import:
      # Data files.
      except-imports: [data.chartgate.config, data.chartgate.r4, data.site, data.site.**]
    unresolved-reference:
      except-paths:
        - data.chartgate.config.**
        - data.chartgate.r4.*
        - data.chartgate.build.*
        - data.gateway.token
        - data.site.**
        # Only a site defines these.
        - data.chartgate.site.allow_documents
        - data.chartgate.site.allow_find_deidentified
        - data.chartgate.site.deidentify
        - data.chartgate.site.deny_record
        - data.chartgate.site.flag
        - data.chartgate.site.hide_tool
        - data.chartgate.site.remove_element
        - data.chartgate.site.wanted_elements
  performance:
    with-outside-test-context:
      ignore:
        files: ["*_test.rego"]
  style:
    # These functions exist to compare one record or parameter with the call and the tables.
    external-reference:
      level: ignore
