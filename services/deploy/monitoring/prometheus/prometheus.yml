global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: chartgate
    static_configs:
      - targets: ["gateway:9090"]

  - job_name: chartgate-policy
    static_configs:
      - targets: ["policy:8282"]
