apiVersion: 1

providers:
  - name: chartgate
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
