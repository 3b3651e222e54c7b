groups:
  - name: chartgate
    rules:
      - alert: ChartgateDown
        expr: up{job=~"chartgate.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The gateway does not answer scrapes.

      - alert: ChartgateNotReady
        expr: chartgate_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The gateway releases nothing. /readyz says why.

      - alert: ChartgatePolicyEditRefused
        expr: chartgate_policy_edit_refused == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The last policy edit is not in force. The log says why.

      - alert: ChartgateInternalError
        expr: sum by (instance) (increase(chartgate_calls_total{outcome="internal_error"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A call hit a fault in the gateway. The log has its place.

      - alert: ChartgateCallsFailing
        expr: |
          sum by (instance) (rate(chartgate_calls_total{outcome=~"server_.*|timeout|busy|.*_unavailable", outcome!="server_refused"}[5m]))
            / sum by (instance) (rate(chartgate_calls_total[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over a tenth of calls fail through no fault of the agent.

      - alert: ChartgateSlow
        expr: histogram_quantile(0.95, sum by (instance, le) (rate(chartgate_call_seconds_bucket[5m]))) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One call in twenty takes over 10 s.

      - alert: ChartgateOtherPatientsRecords
        expr: sum by (instance) (increase(chartgate_denials_total{gate="record", reason="other_patient"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Another patient's record was withheld. The server ignores the patient filter, or an agent guesses ids.

      - alert: ChartgateAsksForOtherPatients
        expr: sum by (instance) (increase(chartgate_denials_total{gate="query", reason=~"other_patient|patient_not_allowed"}[10m])) > 10
        labels: {severity: warning}
        annotations:
          summary: An agent keeps asking for charts that it may not read. The audit log says which agent.

      - alert: ChartgateRequestsTurnedAway
        expr: sum by (instance) (increase(chartgate_http_refusals_total[5m])) > 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests keep coming with a wrong token, Origin or Host.
