# For each alert: series that fire it, and a twin that does not.
rule_files:
  - ../../../services/deploy/monitoring/prometheus/alerts.yml

tests:
  - name: ChartgateDown
    interval: 1m
    input_series:
      - {series: 'up{instance="bad",job="chartgate"}', values: 0x20}
      - {series: 'up{instance="good",job="chartgate"}', values: 1x18 0 0}
    alert_rule_test:
      - alertname: ChartgateDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, job: chartgate, severity: critical}
            exp_annotations:
              summary: The gateway does not answer scrapes.

  - name: ChartgateNotReady
    interval: 1m
    input_series:
      - {series: 'chartgate_ready{instance="bad"}', values: 0x20}
      - {series: 'chartgate_ready{instance="good"}', values: 1x19 0}
    alert_rule_test:
      - alertname: ChartgateNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: The gateway releases nothing. /readyz says why.

  - name: ChartgatePolicyEditRefused
    interval: 1m
    input_series:
      - {series: 'chartgate_policy_edit_refused{instance="bad"}', values: 1x20}
      - {series: 'chartgate_policy_edit_refused{instance="good"}', values: 1x10 0x9}
    alert_rule_test:
      - alertname: ChartgatePolicyEditRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The last policy edit is not in force. The log says why.

  - name: ChartgateInternalError
    interval: 1m
    input_series:
      - {series: 'chartgate_calls_total{instance="bad",outcome="internal_error"}', values: 0x17 1 1 1}
      - {series: 'chartgate_calls_total{instance="good",outcome="internal_error"}', values: 1x20}
    alert_rule_test:
      - alertname: ChartgateInternalError
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: A call hit a fault in the gateway. The log has its place.

  - name: ChartgateCallsFailing
    interval: 1m
    input_series:
      - {series: 'chartgate_calls_total{instance="bad",outcome="ok"}', values: 0+40x20}
      - {series: 'chartgate_calls_total{instance="bad",outcome="server_error"}', values: 0+10x20}
      - {series: 'chartgate_calls_total{instance="good",outcome="ok"}', values: 0+40x20}
      - {series: 'chartgate_calls_total{instance="good",outcome="server_error"}', values: 0+1x20}
      - {series: 'chartgate_calls_total{instance="good",outcome="server_refused"}', values: 0+20x20}
      - {series: 'chartgate_calls_total{instance="good",outcome="denied"}', values: 0+20x20}
    alert_rule_test:
      - alertname: ChartgateCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations:
              summary: Over a tenth of calls fail through no fault of the agent.

  - name: ChartgateSlow
    interval: 1m
    input_series:
      - {series: 'chartgate_call_seconds_bucket{instance="bad",le="10.0"}', values: 0+80x20}
      - {series: 'chartgate_call_seconds_bucket{instance="bad",le="20.0"}', values: 0+100x20}
      - {series: 'chartgate_call_seconds_bucket{instance="bad",le="+Inf"}', values: 0+100x20}
      - {series: 'chartgate_call_seconds_bucket{instance="good",le="10.0"}', values: 0+99x20}
      - {series: 'chartgate_call_seconds_bucket{instance="good",le="20.0"}', values: 0+100x20}
      - {series: 'chartgate_call_seconds_bucket{instance="good",le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - alertname: ChartgateSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: One call in twenty takes over 10 s.

  - name: ChartgateOtherPatientsRecords
    interval: 1m
    input_series:
      - {series: 'chartgate_denials_total{instance="bad",gate="record",reason="other_patient"}', values: 0x17 1 1 1}
      - {series: 'chartgate_denials_total{instance="good",gate="record",reason="other_patient"}', values: 0x20}
      - {series: 'chartgate_denials_total{instance="good",gate="record",reason="security_label"}', values: 0+9x20}
    alert_rule_test:
      - alertname: ChartgateOtherPatientsRecords
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Another patient's record was withheld. The server ignores the patient filter, or an agent guesses ids.

  - name: ChartgateAsksForOtherPatients
    interval: 1m
    input_series:
      - {series: 'chartgate_denials_total{instance="bad",gate="query",reason="other_patient"}', values: 0+2x20}
      - {series: 'chartgate_denials_total{instance="good",gate="query",reason="other_patient"}', values: 0x17 1 2 3}
      - {series: 'chartgate_denials_total{instance="good",gate="query",reason="param_not_listed"}', values: 0+9x20}
    alert_rule_test:
      - alertname: ChartgateAsksForOtherPatients
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: An agent keeps asking for charts that it may not read. The audit log says which agent.

  - name: ChartgateRequestsTurnedAway
    interval: 1m
    input_series:
      - {series: 'chartgate_http_refusals_total{instance="bad",status="401"}', values: 0+10x20}
      - {series: 'chartgate_http_refusals_total{instance="good",status="401"}', values: 0+1x20}
    alert_rule_test:
      - alertname: ChartgateRequestsTurnedAway
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Requests keep coming with a wrong token, Origin or Host.
