rules:
  imports:
    unresolved-import:
      # Data files.
      except-imports: [data.chartgate.config, data.chartgate.r4]
    unresolved-reference:
      except-paths:
        - data.chartgate.config.**
        - data.chartgate.r4.*
        - data.chartgate.build.*
        - data.gateway.token
        # Only a site defines these.
        - data.chartgate.site.allow_documents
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
