global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - prometheus-rules.yml

scrape_configs:
  - job_name: stream-dre
    authorization:
      credentials_file: token
    static_configs:
      - targets: ["sidecar:9464"]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
